#pragma once

#include "frame/equations.hpp"
#include "frame/systems.hpp"

namespace lacli::operations {

struct sylvester : Frame<3> {
  LACLI_SLOTS(x_slot)

  template <Group G, class S = typename G::Scalar, class R = Real<S>>
  LACLI_FN static void run(G& group, const Options&) {
    const TriangularForm<S> a(group, 0);
    if (group.rows(1) == 0) return;
    const TriangularForm<S> b(group, 1);
    const Matrix<S> x = group.template matrix<S>(group.rows(2), group.cols(2));
    group.load(2, x);
    const R of_c = screen(group, x, Scaling::unit).factor;

    // A and B share the scale of the larger.
    const R of_a = a.schur.scaled.factor, of_b = b.schur.scaled.factor;
    const R common = smaller(of_a, of_b);
    scale_by_quotient(a.t, common, of_a), scale_by_quotient(b.t, common, of_b);
    solve_in_bases(group, Equation::continuous, a, b, b.t, false, R(0), x);
    scale_by_quotient(x, common, of_c);
    group.store(x_slot, x);
  }
};

}  // namespace lacli::operations
