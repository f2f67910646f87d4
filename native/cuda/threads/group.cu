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

template <class S>
class ThreadGroup : public GroupBase<S> {
 public:
  using R = Real<S>;

  OwnKernels<S> kernels;

  __device__ ThreadGroup(const Job& job, Arena& arena, Place place)
      : GroupBase<S>(job, arena, 0), kernels{arena}, place_(place) {}

  template <class Entry>
  LACLI_INLINE Matrix<Entry> matrix(int rows, int cols) {
    return this->arena.template row_major<Entry>(rows, cols);
  }
  LACLI_INLINE Matrix<S> result(int, int rows, int cols) { return matrix<S>(rows, cols); }

  template <class Entry>
  __device__ __forceinline__ void load(int position, Matrix<Entry> a) {
    load_matrix(this->job.inputs[position], position, place_, a);
  }

  template <class Entry>
  __device__ __forceinline__ void store(int slot, Matrix<Entry> a) {
    if (!this->wants(slot)) return;
    if (!store_matrix<Entry>(this->job.outputs[slot], slot, place_, a)) this->poison = R(NAN);
  }

  __device__ __forceinline__ void store_indices(int slot, Vector<R> x) {
    if (!this->wants(slot)) return;
    const Output& output = this->job.outputs[slot];
    if (output.integer) {
      store_matrix<std::int32_t>(output, slot, place_, as_row(x));
    } else {
      store_matrix<R>(output, slot, place_, as_row(x));
    }
  }

 private:
  Place place_;
};

template <class S>
struct Kernel : WholeJob {
  __device__ void operator()(char* shared) const {
    const int matrix = (blockIdx.x * blockDim.y + threadIdx.y) * warp_size + threadIdx.x;
    if (matrix >= job.count) return;
    char* const start = shared + (threadIdx.y * warp_size + threadIdx.x) * arena_bytes;
    Arena arena = arena_at<is_owner>(start);
    ThreadGroup<S> group(job, arena, {matrix, start, arena_bytes});
    Operation::run(group, options_of<Operation>(job));
    const int code = int(group.template final_info<Operation>());
    report(matrix, code, group.contradicted);
    if (is_failure<Operation>(code)) fill_failure<Real<S>>(job, matrix);
  }
};

void run(const Job& job, int arena_bytes, Mailbox* mailbox) {
  const int warps = warps_in_block(warp_size * arena_bytes), threads = warps * warp_size;
  with_scalar(job.dtype, [&]<class S>() {
    launch<4 * warp_size>(LACLI_NAME_OF(LACLI_OPERATION), divide_up(job.count, threads),
                          dim3(warp_size, warps), threads * arena_bytes,
                          Kernel<S>{{job, arena_bytes, mailbox, Session::current().contradicted}});
  });
}

[[maybe_unused]] const auto entry = GpuFrame::of(LACLI_NAME_OF(LACLI_OPERATION)).in_threads = run;

}  // namespace LACLI_ENTRY
}  // namespace lacli::cuda
