#pragma once

#include "algorithms/tridiagonal_solve.hpp"
#include "frame/systems.hpp"

namespace lacli::operations {

struct tridiagonal_solve : Frame<2> {
  LACLI_SLOTS(x_slot)
  static constexpr bool is_banded = true, has_order_two = true;

  template <Group G, class S = typename G::Scalar, class R = Real<S>>
  LACLI_FN static void run(G& group, const Options&) {
    const int n = group.cols();
    const Matrix<S> bands = group.arena.template row_major<S>(3, n);
    const Matrix<S> b = group.result(x_slot, n, group.cols(1));
    group.load(0, bands);
    // These lie outside A.
    put(bands.entry(0, 0), constant<S>(0)), put(bands.entry(2, n - 1), constant<S>(0));
    const Scale<R> a_scale = screen(group, bands, scaling_for_elimination(group));
    group.load(1, b);
    const RightHandSide<S> scaled(group, b, a_scale.factor);

    lacli::tridiagonal_solve(bands, b);
    judge_pivots(group, bands.row(1));
    scaled.unscale(b);
    group.store(x_slot, b);
  }
};

}  // namespace lacli::operations
