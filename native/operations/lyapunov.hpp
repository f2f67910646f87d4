#pragma once

#include "frame/equations.hpp"

namespace lacli::operations {

struct lyapunov : Frame<2> {
  LACLI_SLOTS(x_slot)
  struct Options {
    bool discrete;
    LACLI_FIELDS(discrete)
  };

  template <Group G, class S = typename G::Scalar, class R = Real<S>>
  LACLI_FN static void run(G& group, const Options& options) {
    const int n = group.rows();
    const TriangularForm<S> a(group, 0);
    const Matrix<S> x = group.template matrix<S>(n, n), mirrored = group.template matrix<S>(n, n);
    group.load(1, x);
    const R of_q = screen(group, x, Scaling::unit).factor;
    set_adjoint(x, mirrored);
    combine(views(x, mirrored), {{1, -1}}, views(mirrored));
    const Mask<S> hermitian = largest_binade(mirrored) == R(0);

    // The discrete equation does not scale with A. A small A stays as it is, and the factor of a
    // large one goes to the other term: factor² X - T X Tᴴ = factor² Q.
    const R of_a = a.schur.scaled.factor, factor = options.discrete ? smaller(of_a, R(1)) : of_a;
    if (any_lane(factor != of_a)) scale(a.t, factor / of_a);
    const Matrix<Complex<R>> adjoint = group.template matrix<Complex<R>>(n, n);
    set_adjoint(a.t, adjoint);
    solve_in_bases(group, options.discrete ? Equation::discrete : Equation::continuous, a, a,
                   adjoint, true, factor * factor, x);

    // Xᴴ is then a solution too. Their mean keeps the residual small, which one triangle need not.
    if (any_lane(hermitian)) {
      set_adjoint(x, mirrored);
      combine(views(x, mirrored), {{0.5, 0.5}}, views(mirrored));
      copy_lanes(mirrored, hermitian, x);
    }
    const R exponent = exponent_of(factor) * R(options.discrete ? 2 : 1) - exponent_of(of_q);
    scale_in_two_steps(x, SplitFactor<R>::of(R(1), exponent));
    group.store(x_slot, x);
  }

 private:
  template <class S>
  LACLI_INLINE static void set_adjoint(Matrix<S> from, Matrix<S> to) {
    copy(from.transposed(), to);
    conjugate(to);
  }
};

}  // namespace lacli::operations
