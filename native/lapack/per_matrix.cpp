// The LAPACK routes: one matrix at a time. Included once for each operation. Operations may share
// a translation unit, so all but the entry point is guarded.
#ifndef LACLI_PER_MATRIX_DRIVER
#define LACLI_PER_MATRIX_DRIVER

#include "frame/reuse.hpp"
#include "lapack/kernels.hpp"
#include "lapack/signs.hpp"

namespace lacli::lapack {
namespace {

// Copies between any two layouts. A transposition goes in tiles whose cache lines are all used.
template <class S>
void move_entries(Matrix<S> from, Matrix<S> to) {
  if (to.cols == 1 || (to.rows > 1 && !to.runs_along_rows()))
    from = from.transposed(), to = to.transposed();
  if (from.right == Stride(sizeof(S)) && to.right == Stride(sizeof(S))) {
    for (int i = 0; i < to.rows; ++i) memcpy(to.at(i, 0), from.at(i, 0), to.cols * sizeof(S));
    return;
  }
  constexpr int side = 64 / sizeof(S) < 8 ? 4 : 8, band = 256;
  for (int start = 0; start < to.cols; start += band) {
    for (int top = 0; top < to.rows; top += side) {
      const int end = least(start + band, to.cols);
      if (top + side <= to.rows) {
        for (int j = start; j < end; ++j) {
          LACLI_UNROLL
          for (int i = 0; i < side; ++i) to(top + i, j) = from(top + i, j);
        }
      } else {
        for (int i = top; i < to.rows; ++i) {
          for (int j = start; j < end; ++j) to(i, j) = from(i, j);
        }
      }
    }
  }
}

template <class S>
Matrix<S> dense(const char* data, int rows, int cols) {
  return {reinterpret_cast<S*>(const_cast<char*>(data)), rows, cols, cols * Stride(sizeof(S)),
          sizeof(S)};
}

template <class S>
class SingleGroup : public GroupBase<S> {
 public:
  using R = Real<S>;

  LapackKernels<S> kernels;

  SingleGroup(const Job& job, Worker& worker, Arena& arena, std::int64_t matrix, int attempt)
      : GroupBase<S>(job, arena, attempt), kernels{{{worker, arena}, attempt}}, matrix_(matrix) {}

  template <class Entry>
  Matrix<Entry> matrix(int rows, int cols) {
    return this->arena.template column_major<Entry>(rows, cols);
  }

  Matrix<S> result(int slot, int rows, int cols) {
    if (kernels.worker.in_place) return target(slot, rows, cols);
    return this->arena.template row_major<S>(rows, cols);
  }

  Matrix<S> source(int position) const {
    const Input& input = this->job.inputs[position];
    return dense<S>(input.item(matrix_), input.rows, input.cols);
  }

  Matrix<S> target(int slot, int rows, int cols) {
    if (this->wants(slot)) return dense<S>(this->job.outputs[slot].item(matrix_), rows, cols);
    return this->arena.template row_major<S>(rows, cols);
  }

  template <class Entry>
  void load(int position, Matrix<Entry> a) {
    const char* const item = this->job.inputs[position].item(matrix_);
    move_entries(dense<Entry>(item, a.rows, a.cols), a);
  }

  template <class Entry>
  void store(int slot, Matrix<Entry> a) {
    const Output& output = this->job.outputs[slot];
    if (!output.wanted) return;
    const Matrix<Entry> target = dense<Entry>(output.item(matrix_), a.rows, a.cols);
    if (target.data != a.data) move_entries(a, target);
    if (largest_binade(target) > LimitsOf<S>::max) this->poison = NAN;
  }

  void store_indices(int slot, Vector<R> x) {
    const Output& output = this->job.outputs[slot];
    if (!output.integer) return store(slot, as_row(x));
    auto* const target = reinterpret_cast<std::int32_t*>(output.item(matrix_));
    for (int i = 0; i < x.size; ++i) target[i] = std::int32_t(x[i]);
  }

  template <class Entry>
  void save(Stride offset, Matrix<Entry> a) {
    const char* const record = this->job.outputs[Job::saved_factors].item(matrix_);
    copy(a, dense<Entry>(record + offset, a.cols, a.rows).transposed());
  }

  template <class Entry>
  void recall(Stride offset, Matrix<Entry>& a) {
    const char* const record = this->job.inputs[Job::recalled_factors].item(matrix_);
    a = dense<Entry>(record + offset, a.cols, a.rows).transposed();
  }

 private:
  std::int64_t matrix_;
};

template <class Operation, class S>
void run(const Job& job, std::int64_t begin, std::int64_t end, Worker& worker) {
  static_assert(LastResort<SingleGroup<S>> && InPlace<SingleGroup<S>> && Reusing<SingleGroup<S>>);
  for (std::int64_t matrix = begin; matrix < end; ++matrix) {
    int code = info::retry;
    for (int attempt = 0; code == info::retry && attempt <= last_attempt; ++attempt) {
      SingleGroup<S> group(job, worker, worker.fresh_arena(), matrix, attempt);
      Operation::run(group, options_of<Operation>(job));
      code = int(group.template final_info<Operation>());
      if (code != info::retry && group.contradicted) worker.note_contradiction(matrix);
    }
    job.info[matrix] = code;
    worker.tally.doubts += code == info::doubtful;
    if (is_failure<Operation>(code)) fill_failure<Real<S>>(job, matrix);
  }
}

template <class Operation>
void run_job(const Job& job, std::int64_t begin, std::int64_t end, Worker& worker) {
  with_scalar(job.dtype, [&]<class S>() { run<Operation, S>(job, begin, end, worker); });
}

}  // namespace
}  // namespace lacli::lapack
#endif

#include LACLI_OPERATION_HEADER

LACLI_EXPORT void LACLI_ENTRY(lacli::CpuFrame& frame) {
  using Operation = lacli::operations::LACLI_OPERATION;
  frame = {lacli::Description::of<Operation>(), lacli::lapack::run_job<Operation>};
}
