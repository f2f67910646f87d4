// The squad route: the threads of a squad run the frame together, on a matrix in shared memory, so
// the data cross the GPU's memory once.
#pragma once

#include "cuda/kernels/whole_job.cuh"
#include "cuda/squads/kernels.cuh"
#include "frame/reuse.hpp"
#include LACLI_OPERATION_HEADER

namespace lacli::cuda {
namespace LACLI_SQUADS::LACLI_ENTRY {

using Operation = operations::LACLI_OPERATION;

template <class S>
class SquadGroup : public GroupBase<S> {
 public:
  using R = Real<S>;
  using T = Element<S>;

  SquadKernels<S> kernels;

  // A squad past the end of the job keeps its neighbours company, and stores nothing.
  __device__ SquadGroup(const Job& job, Arena& arena, int matrix)
      : GroupBase<S>(job, arena, 0),
        kernels{arena},
        matrix_(least(matrix, int(job.count) - 1)),
        present_(matrix < job.count) {}

  template <class Entry>
  __device__ Matrix<Entry> matrix(int rows, int cols) {
    return this->arena.template row_major<Entry>(rows, cols);
  }
  __device__ Matrix<S> result(int, int rows, int cols) { return matrix<S>(rows, cols); }

  template <class Entry>
  __device__ void load(int position, Matrix<Entry> a) {
    read(this->job.inputs[position].item(matrix_), sheet(a));
  }

  template <class Entry>
  __device__ void store(int slot, Matrix<Entry> a) {
    if (this->wants(slot)) note(write<PlainOf<Entry>>(sheet(a), item(slot)));
  }

  template <class N>
  __device__ void store_number(int slot, N x) {
    if (present_ && squad::is_leader()) *reinterpret_cast<N*>(item(slot)) = x + constant<N>(0);
    note(squad::binade_word(x));
  }

  __device__ void store_indices(int slot, Vector<R> x) {
    if (!this->wants(slot)) return;
    squad::share(present_ ? x.size : 0, [&](int k) {
      if (this->job.outputs[slot].integer) {
        reinterpret_cast<std::int32_t*>(item(slot))[k] = std::int32_t(sheet(x)(0, k));
      } else {
        reinterpret_cast<T*>(item(slot))[k] = sheet(x)(0, k);
      }
    });
  }

  template <class Entry>
  __device__ void save(Stride offset, Matrix<Entry> a) {
    write<PlainOf<Entry>>(sheet(a), item(Job::saved_factors) + offset);
  }
  template <class Entry>
  __device__ void recall(Stride offset, Matrix<Entry> a) {
    read(this->job.inputs[Job::recalled_factors].item(matrix_) + offset, sheet(a));
  }

  __device__ void finish(const WholeJob& whole) {
    this->poison = R(squad::any(this->poison.value != 0) ? NAN : 0);
    const int code = int(this->template final_info<Operation>().value);
    squad::sync();
    if (!present_) return;
    if (squad::is_leader()) whole.report(matrix_, code, this->contradicted.truth);
    if (is_failure<Operation>(code))
      fill_failure<T>(this->job, matrix_, squad::rank(), squad::size());
  }

 private:
  __device__ char* item(int slot) const { return this->job.outputs[slot].item(matrix_); }

  // Until `finish`, each thread has a poison of its own.
  __device__ void note(unsigned binade_word) {
    if (binade_word > squad::binade_word(Limits<T>::max)) this->poison = R(NAN);
  }

  template <class N>
  __device__ static void read(const char* from, squad::Sheet<N> a) {
    squad::sync();
    squad::pair_with(
        a, reinterpret_cast<const N*>(from), [](N& x) { return &x; },
        [](const N& entry, N* x) { start_copy(*x, entry); });
    finish_copies();
    squad::sync();
  }

  // Returns the largest binade that this thread has seen.
  template <class N>
  __device__ unsigned write(squad::Sheet<N> a, char* to) const {
    unsigned largest = 0;
    if (!present_) a.cols = 0;
    squad::pair_with(
        a, static_cast<N*>(global_pointer(to)), [](N x) { return x; },
        [&](N& entry, N x) {
          entry = x + constant<N>(0);  // This turns -0 into 0, as on the CPU.
          largest = max(largest, squad::binade_word(x));
        });
    return largest;
  }

  int matrix_;
  bool present_;
};

template <class S>
struct Kernel : WholeJob {
  __device__ void operator()(char* shared) const {
    Arena arena =
        arena_at<squad::is_leader>(shared + squad_exchange_bytes + threadIdx.y * arena_bytes);
    SquadGroup<S> group(job, arena, blockIdx.x * blockDim.y + threadIdx.y);
    Operation::run(group, options_of<Operation>(job));
    group.finish(*this);
  }
};

// A thread for each row or column. A banded matrix has work for only one, and the others help to
// load and screen it.
int size_for(const Job& job) {
  int side = 1;
  for (int k = 0; k < Job::max_inputs && !is_banded<Operation>; ++k) {
    side = std::max({side, job.inputs[k].rows, job.inputs[k].cols});
  }
  return side <= 8 ? 8 : side <= 16 ? 16 : divide_up(side, warp_size) * warp_size;
}

// To save registers, the compiler may wait for each load of `accumulate` in turn, and a wide squad
// has too few neighbours to hide that. Most frames gain nothing by this hint, so they ask for it.
constexpr int min_blocks = squad::spans_warps && wants_registers<Operation>;

void run(const Job& job, int arena_bytes, Mailbox* mailbox) {
  const int size = size_for(job), in_warp = std::max(warp_size / size, 1);
  const int warps = size > warp_size ? 1 : warps_in_block(in_warp * arena_bytes);
  const int squads = warps * in_warp;
  with_scalar<Uniform>(job.dtype, [&]<class S>() {
    // The bound leaves a thread 80 or 128 registers.
    launch<(sizeof(S) == 16 ? 2 : 3) * squad::most_threads, min_blocks>(
        LACLI_NAME_OF(LACLI_OPERATION), divide_up(job.count, squads), dim3(size, squads),
        squad_exchange_bytes + squads * arena_bytes,
        Kernel<S>{{job, arena_bytes, mailbox, Session::current().contradicted}});
  });
}

GpuFrame& frame = GpuFrame::of(LACLI_NAME_OF(LACLI_OPERATION));
[[maybe_unused]] const auto registered =
    (frame.squad_size = size_for,
     (squad::spans_warps ? frame.in_wide_squads : frame.in_squads) = run);

}  // namespace LACLI_SQUADS::LACLI_ENTRY
}  // namespace lacli::cuda
