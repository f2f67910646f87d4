#pragma once

#include "algorithms/tridiagonal_solve.hpp"
#include "frame/systems.hpp"

namespace lacli::operations {

struct tridiagonal_solve : Frame<2> {
  LACLI_SLOTS(x_slot)

  template <Group G, class S = typename G::Scalar, class R = Real<S>>
  LACLI_FN static void run(G& group, const Options&) {
    const int n = group.cols();
    const Matrix<S> bands = group.arena.template row_major<S>(3, n);
    const Matrix<S> b = group.result(x_slot, n, group.cols(1));
    group.load(0, bands);
    bands.entry(0, 0) = bands.entry(2, n - 1) = constant<S>(0);  // These lie outside A.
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
