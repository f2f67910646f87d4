// The batch route: all matrices of a job are one group. Compiled once for each operation.
#include <utility>

#include "cuda/batch/kernels.hpp"
#include "frame/reuse.hpp"
#include LACLI_OPERATION_HEADER

namespace lacli::cuda {
namespace {

using Operation = operations::LACLI_OPERATION;

// Gives everything that is taken an array of its own, with that many bytes for each matrix.
void extend(Arena& arena, std::size_t bytes) {
  Session& session = Session::current();
  arena.next = session.allocate(bytes * session.count);
  arena.end = arena.next + bytes;
  Recorder::current().add_array(arena.next, bytes);
}

template <class S>
class BatchGroup : public GroupBase<S> {
 public:
  using R = Real<S>;

  BatchKernels<S> kernels{*this};
  // Loading finds the largest binade on the way, which saves the screen a pass.
  R loaded_binade;

  BatchGroup(const Job& job, Arena& arena) : GroupBase<S>(job, arena, 0) {}

  template <class Entry>
  Matrix<Entry> matrix(int rows, int cols) {
    return kernels.libraries ? dense<Entry>(cols, rows).transposed() : dense<Entry>(rows, cols);
  }

  bool prefers_results() const { return !kernels.libraries; }

  Matrix<S> result(int slot, int rows, int cols) {
    const Output& output = this->job.outputs[slot];
    // cuSOLVER factors faster by columns, while cuBLAS solves faster on a B in rows.
    if (kernels.libraries && this->rows(1) == 0) return matrix<S>(rows, cols);
    if (!output.wanted) return dense<S>(rows, cols);
    Recorder::current().add_array(output.data, output.item_bytes);
    return dense(reinterpret_cast<S*>(output.data), rows, cols);
  }

  template <class Entry>
  void load(int position, Matrix<Entry> a) {
    loaded_binade = measured<S>(EntriesOf<Entry>::load, this->job.inputs[position], a);
    loaded_ = a.data, loaded_entries_ = Stride(a.rows) * a.cols;
    loaded_at_ = Session::current().launches;
  }

  template <class Entry>
  bool was_just_loaded(Matrix<Entry> a) const {
    Session& session = Session::current();
    return a.data == loaded_ && Stride(a.rows) * a.cols == loaded_entries_ &&
           session.launches == loaded_at_ && !session.deferred;
  }

  template <class Entry>
  void store(int slot, Matrix<Entry> a) {
    if (!this->wants(slot)) return;
    if (a.rows == 1 && a.cols == 1 && !Recorder::current().step_at(a.data)) {
      // A number that is in a register.
      const Matrix<Entry> held = std::exchange(a, dense<Entry>(1, 1));
      a.entry(0, 0) = held.entry(0, 0);
    }
    EntriesOf<Entry>::store(a, this->job.outputs[slot], this->poison);
  }

  void store_indices(int slot, Vector<R> x) {
    if (this->wants(slot)) Verdicts<Element<S>>::store_indices(x, this->job.outputs[slot]);
  }

  template <class Entry>
  void save(Stride offset, Matrix<Entry> a) {
    Output record = this->job.outputs[Job::saved_factors];
    record.data += offset;
    EntriesOf<Entry>::store(a, record, {});
  }

  template <class Entry>
  void recall(Stride offset, Matrix<Entry> a) {
    Input record = this->job.inputs[Job::recalled_factors];
    record.data += offset;
    EntriesOf<Entry>::load(record, a, {});
  }

  template <class Operation>
  Counters finish() {
    const R codes = this->template final_info<Operation>();
    Verdicts<Element<S>>::finish(this->job, codes, this->contradicted.truth);
    const Counters counters = Session::current().fetch_counters();
    if (counters.some_failed) {
      Verdicts<Element<S>>::fill_failures(this->job, Operation::valid_when_singular);
      LACLI_CHECKED(cudaStreamSynchronize, Session::current().stream());
    }
    return counters;
  }

 private:
  template <class Entry>
  static Matrix<Entry> dense(Entry* data, int rows, int cols) {
    return {data, rows, cols, Stride(cols * sizeof(Entry)), sizeof(Entry)};
  }
  template <class Entry>
  Matrix<Entry> dense(int rows, int cols) {
    return dense(this->arena.template take<Entry>(std::size_t(rows) * cols), rows, cols);
  }

  const void* loaded_ = nullptr;
  Stride loaded_entries_ = 0;
  unsigned loaded_at_ = 0;
};

Counters run(const Job& job) {
  return with_scalar<Lanes>(job.dtype, [&]<class S>() {
    static_assert(Reusing<BatchGroup<S>>);
    Recorder recorder(std::is_same_v<Element<S>, float>);
    Arena arena{nullptr, nullptr, extend};
    BatchGroup<S> group(job, arena);
    Operation::run(group, options_of<Operation>(job));
    return group.template finish<Operation>();
  });
}

GpuFrame& frame = GpuFrame::of(LACLI_NAME_OF(LACLI_OPERATION));
[[maybe_unused]] const auto registered =
    (frame.description = Description::of<Operation>(), frame.in_batch = run);

}  // namespace
}  // namespace lacli::cuda
