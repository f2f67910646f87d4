// Factoring a broadcast A once. The host runs such a frame twice: over the items of A, to save
// their factors in a record each, and then over all matrices, to recall them. Both stages do the
// arithmetic of an ordinary run, so the bits are the same.
#pragma once

#include <stdexcept>

#include "frame/group.hpp"

namespace lacli {

// `save` copies a view to so many bytes into the record of its A. `recall` fills the view from
// there, or points it there. A GPU thread is quicker to factor its small A again.
template <class G>
concept Reusing = Group<G> && requires(G group, Stride offset, Matrix<typename G::Scalar> view) {
  group.save(offset, view);
  group.recall(offset, view);
};

// A frame's `record_bytes`. Beside the entries, a record holds the info code and some padding.
template <template <class> class Factors>
std::size_t record_bytes_of(int m, int n, int entry_bytes) {
  return Factors<double>::entries(m, n) * entry_bytes / 64 * 64 + 192;
}

[[noreturn]] LACLI_FN void refuse_overfull_record() {
#if defined(__CUDA_ARCH__)
  __trap();
  __builtin_unreachable();
#else
  throw std::logic_error("the factors are larger than their record");
#endif
}

// Gets `factors` ready, and returns false if that was all there was to do. Factors have
// compute(group); each(group, visit), which shows every view that holds them; and entries(m, n),
// the most numbers that those views have together.
template <Group G, class Factors>
LACLI_INLINE bool obtain_factors(G& group, Factors& factors) {
  using R = Real<typename G::Scalar>;
  if constexpr (Reusing<G>) {
    const Output& saved = group.job.outputs[Job::saved_factors];
    const bool saves = saved.wanted;
    // A later attempt factors differently, so it starts from A.
    const bool recalls = group.job.inputs[Job::recalled_factors].data && group.attempt == 0;
    if (!recalls) factors.compute(group);
    if (!saves && !recalls) return true;

    Stride offset = 0;
    const auto move = [&]<class Entry>(Matrix<Entry>& view) LACLI_LAMBDA {
      constexpr Stride entry_bytes = sizeof(Element<R>) * (is_complex<Entry> ? 2 : 1);
      const Stride bytes = entry_bytes * view.rows * view.cols;
      if (saves && offset + bytes > saved.item_bytes) refuse_overfull_record();
      saves ? group.save(offset, view) : group.recall(offset, view);
      offset += (bytes + 15) / 16 * 16;
    };
    Matrix<R> verdict = as_row(group.template vector<R>(2));
    put(verdict.entry(0, 0), group.info);
    put(verdict.entry(0, 1), select(group.contradicted, R(1), R(0)));
    move(verdict);
    factors.each(group, move);
    // What went wrong with A is charged to the matrices that use it.
    group.info = saves ? R(0) : verdict.entry(0, 0);
    group.contradicted = saves ? no_lanes<R>() : verdict.entry(0, 1) != R(0);
    return recalls;
  } else {
    factors.compute(group);
    return true;
  }
}

}  // namespace lacli
