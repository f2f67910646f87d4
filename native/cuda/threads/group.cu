// The thread route: a GPU thread is a lane of width 1, and runs the CPU's own algorithms on a
// matrix in shared memory. Compiled once for each operation.
#include "algorithms/kernels.hpp"
#include "cuda/kernels/whole_job.cuh"
#include "cuda/threads/transfer.cuh"
#include LACLI_OPERATION_HEADER

namespace lacli::cuda {
namespace LACLI_ENTRY {

using Operation = operations::LACLI_OPERATION;

__device__ inline bool is_owner() { return true; }

// With an `Order`, the compiler knows that the first input has that order. The warp's work of
// moving its matrices together would then cost more than it saves.
template <class S, int Order>
class ThreadGroup : public GroupBase<S> {
 public:
  using R = Real<S>;

  OwnKernels<S> kernels;

  __device__ ThreadGroup(const Job& job, Arena& arena, Place place)
      : GroupBase<S>(job, arena, 0), kernels{arena}, place_(place) {}

  LACLI_INLINE int rows(int input = 0) const {
    return Order && input == 0 ? Order : GroupBase<S>::rows(input);
  }
  LACLI_INLINE int cols(int input = 0) const {
    return Order && input == 0 ? Order : GroupBase<S>::cols(input);
  }

  template <class Entry>
  LACLI_INLINE Matrix<Entry> matrix(int rows, int cols) {
    return this->arena.template row_major<Entry>(rows, cols);
  }
  LACLI_INLINE Matrix<S> result(int, int rows, int cols) { return matrix<S>(rows, cols); }

  template <class Entry>
  __device__ __forceinline__ void load(int position, Matrix<Entry> a) {
    const Input& input = this->job.inputs[position];
    Order ? load_alone(input.item(place_.matrix), a) : load_matrix(input, position, place_, a);
  }

  template <class Entry>
  __device__ __forceinline__ void store(int slot, Matrix<Entry> a) {
    if (!this->wants(slot)) return;
    if (!write<Entry>(slot, a)) this->poison = R(NAN);
  }

  __device__ __forceinline__ void store_indices(int slot, Vector<R> x) {
    if (!this->wants(slot)) return;
    this->job.outputs[slot].integer ? write<std::int32_t>(slot, as_row(x))
                                    : write<R>(slot, as_row(x));
  }

 private:
  template <class To, class Entry>
  __device__ __forceinline__ bool write(int slot, Matrix<Entry> a) const {
    const Output& output = this->job.outputs[slot];
    return Order ? store_alone<To>(output.item(place_.matrix), a)
                 : store_matrix<To>(output, slot, place_, a);
  }

  Place place_;
};

template <class S, int Order>
struct Kernel : WholeJob {
  __device__ void operator()(char* shared) const {
    const int rank = threadIdx.y * warp_size + threadIdx.x;
    const int matrix = blockIdx.x * blockDim.x * blockDim.y + rank;
    if (matrix >= job.count) return;
    char* const start = shared + rank * arena_bytes;
    Arena arena = arena_at<is_owner>(start);
    ThreadGroup<S, Order> group(job, arena, {matrix, start, arena_bytes});
    Operation::run(group, options_of<Operation>(job));
    const int code = int(group.template final_info<Operation>());
    report(matrix, code, group.contradicted);
    if (is_failure<Operation>(code)) fill_failure<Real<S>>(job, matrix);
  }
};

// Large arenas get narrow warps, of which at least two fit in a multiprocessor; CUDA keeps 1 KB for
// each block. Leaving them to another route would change the rounding of a whole job because one
// troubled matrix needs more memory.
int threads_in_warp(int arena_bytes) {
  const int room = (Session::current().device.shared_limit - 1024) / 2;
  int width = warp_size;
  while (width > 1 && width * arena_bytes > room) width /= 2;
  return width;
}

void run(const Job& job, int arena_bytes, Mailbox* mailbox) {
  const int width = threads_in_warp(arena_bytes);
  const int warps = width < warp_size ? 1 : warps_in_block(width * arena_bytes);
  const int threads = warps * width;
  const WholeJob whole{job, arena_bytes, mailbox, Session::current().contradicted};
  const auto start = [&](auto kernel) {
    launch<4 * warp_size>(LACLI_NAME_OF(LACLI_OPERATION), divide_up(job.count, threads),
                          dim3(width, warps), threads * arena_bytes, kernel);
  };
  with_scalar(job.dtype, [&]<class S>() {
    if constexpr (has_order_two<Operation> && !is_complex<S>) {
      const Input& a = job.inputs[0];
      if (a.cols == 2 && (a.rows == 2 || is_banded<Operation>)) return start(Kernel<S, 2>{whole});
    }
    start(Kernel<S, 0>{whole});
  });
}

[[maybe_unused]] const auto entry = GpuFrame::of(LACLI_NAME_OF(LACLI_OPERATION)).in_threads = run;

}  // namespace LACLI_ENTRY
}  // namespace lacli::cuda
