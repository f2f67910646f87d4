// One operation, with its options, on one GPU. Several threads may run jobs at once: each gets a
// stream, so that the copies of one overlap with the kernels of another.
#pragma once

#include <atomic>
#include <optional>

#include "cuda/runtime/session.hpp"

namespace lacli::cuda {

enum class Route { threads, squads, batch, libraries };

class Runner {
 public:
  Runner(int device, const GpuFrame& frame, Route route);

  // The arrays are on the host or, if `resident`, on the device; indices are always on the host.
  // `poll` is called between chunks of the job, and may throw. `contradicted`, on the device, is
  // that of the Session.
  Tally run(const Job& job, bool resident, const std::function<void()>& poll,
            bool* contradicted = nullptr);
  void cancel() { cancelled_ = true; }

  // The most matrices at a time. A job takes fewer if they do not fit in memory.
  std::atomic<std::int64_t> chunk = 1;
  // The shared memory that a matrix usually needs in a thread or a squad; 0 until a job has shown
  // it.
  std::atomic<int> arena_bytes = 0;

 private:
  Counters run_chunk(Job job, std::int64_t first, bool resident, cudaStream_t stream,
                     bool* contradicted);
  Counters compute(const Job& job);
  std::optional<Counters> run_in_one_kernel(const Job& job, int& bytes);

  Device& device_;
  const GpuFrame frame_;
  const Route route_;
  std::atomic<bool> cancelled_ = false;
  // A troubled matrix has needed more, and the next few jobs start with that.
  std::atomic<int> more_bytes_ = 0, jobs_to_go_ = 0;
};

}  // namespace lacli::cuda
