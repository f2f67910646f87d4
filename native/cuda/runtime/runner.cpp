#include "cuda/runtime/runner.hpp"

#include <algorithm>
#include <memory>

#include "cuda/runtime/mailbox.hpp"

namespace lacli::cuda {

Runner::Runner(int device, const GpuFrame& frame, Route route)
    : device_(Device::get(device)), frame_(frame), route_(route) {
  if (route == Route::squads && !frame.in_squads) throw Failure("this frame has no squads");
}

Tally Runner::run(const Job& job, bool resident, const std::function<void()>& poll,
                  bool* contradicted) {
  const Device::Scope scope(device_.index);
  std::unique_lock turn(device_.library_turn, std::defer_lock);
  if (route_ == Route::libraries) turn.lock();
  // Arrays that come by DLPack have been made ready for the legacy stream.
  const cudaStream_t stream = resident ? cudaStreamLegacy : device_.borrow_stream();
  bool finished = false;
  const std::shared_ptr<void> at_exit(nullptr, [&](void*) {
    // After a failure, copies may still be using the caller's arrays.
    if (!finished) cudaStreamSynchronize(stream);
    if (!resident) device_.return_stream(stream);
  });

  Tally tally;
  for (std::int64_t first = 0, at_once = chunk; first < job.count && !cancelled_;) {
    if (first > 0) poll();
    Job some = job;
    some.count = std::min<std::int64_t>(at_once, job.count - first);
    try {
      const Counters counters = run_chunk(some, first, resident, stream, contradicted);
      tally += {counters.contradictions, counters.retries, counters.doubts};
      first += some.count;
    } catch (const OutOfMemory&) {
      if (some.count == 1) throw;
      at_once = some.count / 2;
      LACLI_CHECKED(cudaStreamSynchronize, stream);
      device_.trim();
    }
  }
  finished = true;
  return tally;
}

Counters Runner::run_chunk(Job job, std::int64_t first, bool resident, cudaStream_t stream,
                           bool* contradicted) {
  Session session(device_, stream, job.count, route_ == Route::libraries);
  if (contradicted) session.contradicted = contradicted + first;
  const auto upload = [&]<class T>(const T*& data, std::size_t bytes) {
    char* const copy = session.allocate(bytes);
    session.copy(copy, data, bytes);
    data = reinterpret_cast<const T*>(copy);
  };
  for (Input& input : job.inputs) {
    if (input.index) {
      upload(input.index += first, job.count * sizeof *input.index);
    } else if (!input.shared) {
      input.data += first * input.item_bytes;
      input.items = job.count;
    }
    if (!resident && input.item_bytes) upload(input.data, input.items * input.item_bytes);
  }
  // A job that saves factors writes nothing else; its other slots only say what will be wanted.
  const bool saves = job.outputs[Job::saved_factors].wanted;
  for (int slot = 0; slot < Job::max_outputs && saves; ++slot) job.outputs[slot].item_bytes = 0;
  for (Output& output : job.outputs) output.data = output.item(first);
  job.info += first;
  if (resident) return compute(job);

  const Job host = job;
  for (Output& output : job.outputs) {
    if (output.wanted) output.data = session.allocate(job.count * output.item_bytes);
  }
  job.info = reinterpret_cast<std::int32_t*>(session.allocate(job.count * sizeof *job.info));
  const Counters counters = compute(job);
  for (int slot = 0; slot <= Job::saved_factors; ++slot) {
    session.copy(host.outputs[slot].data, job.outputs[slot].data,
                 job.count * job.outputs[slot].item_bytes);
  }
  session.fetch(host.info, job.info, job.count * sizeof *job.info);
  return counters;
}

Counters Runner::compute(const Job& job) {
  const bool in_one_kernel = route_ == Route::threads || route_ == Route::squads;
  if (frame_.shortcut && frame_.shortcut(job, !in_one_kernel)) return {};
  if (in_one_kernel) {
    int usual = arena_bytes;
    if (usual == 0) {
      Job sample = job;
      sample.count = 1;
      if (!run_in_one_kernel(sample, usual)) return frame_.in_batch(job);
      arena_bytes = usual;
    }
    const int tried =
        jobs_to_go_ > 0 && jobs_to_go_-- > 0 ? std::max<int>(usual, more_bytes_) : usual;
    int bytes = tried;
    if (const std::optional<Counters> counters = run_in_one_kernel(job, bytes)) {
      if (bytes > tried) more_bytes_ = bytes, jobs_to_go_ = 8;
      return *counters;
    }
  }
  return frame_.in_batch(job);
}

// Raises `bytes` until every matrix has enough. Gives nothing if shared memory cannot hold that.
std::optional<Counters> Runner::run_in_one_kernel(const Job& job, int& bytes) {
  const bool alone = route_ == Route::threads;
  const int threads = alone ? 1 : frame_.squad_size(job);
  // The fewest matrices of a block. The thread route leaves a part of each warp idle if it must.
  const int in_block = alone ? 1 : std::max(32 / threads, 1);
  const GpuFrame::Kernel kernel = alone           ? frame_.in_threads
                                  : threads <= 32 ? frame_.in_squads
                                                  : frame_.in_wide_squads;
  if (!kernel) throw Failure("this frame has no squads of " + std::to_string(threads) + " threads");
  // This puts the same entry of the matrices of a warp in different banks.
  const bool single = job.dtype == Dtype::float32;
  const int period = alone ? 16 : 128, offset = alone ? 8 : single && threads == 8 ? 32 : 64;
  MailboxLoan mailbox(device_);
  for (;;) {
    bytes = (bytes - offset + period - 1) / period * period + offset;
    if (in_block * std::size_t(bytes) + squad_exchange_bytes > device_.shared_limit) return {};
    kernel(job, bytes, mailbox.lend());
    const Counters counters = mailbox.collect();
    if (counters.missing_bytes == 0) return counters;
    bytes += counters.missing_bytes;
  }
}

}  // namespace lacli::cuda
