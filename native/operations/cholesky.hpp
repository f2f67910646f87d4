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
    // Aᵀ = L Lᴴ is A = Uᴴ U with U = Lᵀ.
    const Matrix<S> lower = options.uplo == Uplo::upper ? a.transposed() : a;
    // No entry of L exceeds √max(A), so nothing needs scaling down.
    Part part = options.uplo == Uplo::upper ? Part::upper : Part::lower;
    Scale<R> scaled;
    if (!options.uplo.given || group.wants(rcond_slot) || !load_triangle(group, a, part, scaled)) {
      group.load(0, a);
      scaled = screen_hermitian(group, lower, Scaling::lift, !options.uplo.given);
      part = Part::all;
    }
    Condition<S> condition{.positive = true};
    if (group.wants(rcond_slot)) condition.measure(group.arena, lower);
    announce_result(group, factor_slot);
    group.fail_with(group.kernels.cholesky(lower));
    if (group.wants(rcond_slot)) store_number(group, rcond_slot, condition.rcond(group, lower));
    if (scaled.applied) scale(a, R(1) / root(scaled.factor));
    store_triangle(group, factor_slot, a, part);
  }
};

}  // namespace lacli::operations
