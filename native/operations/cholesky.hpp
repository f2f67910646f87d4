#pragma once

#include "frame/condition.hpp"

namespace lacli::operations {

struct cholesky : Frame<1> {
  LACLI_SLOTS(factor_slot, rcond_slot)
  struct Options {
    Optional<Uplo> uplo;
    LACLI_FIELDS(uplo)
  };

  template <Group G, class S = typename G::Scalar, class R = Real<S>>
  LACLI_FN static void run(G& group, const Options& options) {
    const Matrix<S> a = group.result(factor_slot, group.rows(), group.rows());
    group.load(0, a);
    // Aᵀ = L Lᴴ is A = Uᴴ U with U = Lᵀ.
    const Matrix<S> lower = options.uplo == Uplo::upper ? a.transposed() : a;
    // No entry of L exceeds √max(A), so nothing needs scaling down.
    const Scale<R> scaled = screen_hermitian(group, lower, Scaling::lift, !options.uplo.given);
    Condition<S> condition{.positive = true};
    if (group.wants(rcond_slot)) condition.measure(group.arena, lower);
    group.fail_with(group.kernels.cholesky(lower));
    if (group.wants(rcond_slot)) store_number(group, rcond_slot, condition.rcond(group, lower));
    if (scaled.applied) scale(a, R(1) / root(scaled.factor));
    group.store(factor_slot, a);
  }
};

}  // namespace lacli::operations
