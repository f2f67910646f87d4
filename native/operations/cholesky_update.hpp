#pragma once

#include "algorithms/cholesky_update.hpp"
#include "frame/screen.hpp"

namespace lacli::operations {

struct cholesky_update : Frame<2> {
  LACLI_SLOTS(factor_slot)
  struct Options {
    Optional<Uplo> uplo;
    bool downdate;
    LACLI_FIELDS(uplo, downdate)
  };
  static constexpr bool has_wide_lanes = false;

  template <Group G, class S = typename G::Scalar, class R = Real<S>>
  LACLI_FN static void run(G& group, const Options& options) {
    using L = LimitsOf<S>;
    const Matrix<S> a = group.result(factor_slot, group.rows(), group.rows());
    const Vector<S> v = group.template vector<S>(a.rows);
    group.load(0, a);
    group.load(1, as_row(v));
    // Uᵀ is the lower factor of the conjugate of A.
    const Matrix<S> lower = options.uplo == Uplo::upper ? a.transposed() : a;
    if (options.uplo == Uplo::upper) conjugate(as_row(v));
    screen_triangular(group, lower, Scaling::none, !options.uplo.given);
    screen(group, as_row(v), Scaling::none);
    // Each step scales itself. Only after an overflow are the factor and v lowered together.
    const Scale<R> lowered{R(L::drop * L::drop), group.attempt > 0, R(0)};
    if (lowered.applied) scale(a, lowered.factor), scale(as_row(v), lowered.factor);

    const R failure = options.downdate ? lacli::cholesky_update<true>(group.arena, lower, v)
                                       : lacli::cholesky_update<false>(group.arena, lower, v);
    group.retry_or_fail_with(select(largest_binade(as_row(v)) > R(L::max), failure, R(0)));
    group.fail_with(failure);
    lowered.undo(a);
    group.store(factor_slot, a);
  }
};

}  // namespace lacli::operations
