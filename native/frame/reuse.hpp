// Factoring a broadcast A once. The host runs such an operation twice: over the items of A, to keep
// their factors, and then over all matrices, to recall them. Both stages do the arithmetic of an
// ordinary run, so the bits are the same. A group takes part by offering
//
//   keep(offset, view)     copies a view to this many bytes into the record of its A
//   recall(offset, view)   fills the view from there, or points it there
#pragma once

#include "frame/group.hpp"

namespace lacli {

// Gets `factors` ready, and returns false if that was all there was to do. Factors have
// compute(group), and each(group, visit), which shows every view that holds them.
template <class Group, class Factors>
LACLI_INLINE bool obtain_factors(Group& group, Factors& factors) {
  using R = Real<typename Group::Scalar>;
  if constexpr (requires(Matrix<R> view) { group.keep(0, view); }) {
    const bool keeps = group.wants(Job::kept_factors);
    // A later attempt factors differently, so it starts from A.
    const bool recalls = group.job.inputs[Job::recalled_factors].data && group.attempt == 0;
    if (!recalls) factors.compute(group);
    if (!keeps && !recalls) return true;

    Stride offset = 0;
    const auto move = [&]<class Entry>(Matrix<Entry>& view) LACLI_LAMBDA {
      keeps ? group.keep(offset, view) : group.recall(offset, view);
      constexpr Stride entry_bytes = sizeof(Element<R>) * (is_complex<Entry> ? 2 : 1);
      const Stride bytes = entry_bytes * view.rows * view.cols;
      offset += (bytes + 15) / 16 * 16;
    };
    Matrix<R> verdict = as_row(group.template vector<R>(2));
    verdict(0, 0) = group.info, verdict(0, 1) = select(group.contradicted, R(1), R(0));
    move(verdict);
    factors.each(group, move);
    // What went wrong with A is charged to the matrices that use it.
    group.info = keeps ? R(0) : verdict(0, 0);
    group.contradicted = keeps ? no_lanes<R>() : verdict(0, 1) != R(0);
    return recalls;
  } else {
    factors.compute(group);
    return true;
  }
}

}  // namespace lacli
