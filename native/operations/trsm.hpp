#pragma once

#include "algorithms/triangular.hpp"
#include "frame/screen.hpp"

namespace lacli::operations {

struct trsm : OperationBase {
  enum Slot { x_slot };

  template <class Group>
  LACLI_FN static void run(Group& group) {
    using S = typename Group::Scalar;
    using R = Real<S>;
    const Options& options = group.options;
    const int n = group.rows();
    const Matrix<S> a = group.arena.template row_major<S>(n, n);
    const Matrix<S> b = group.result(x_slot, group.rows(1), group.cols(1));
    group.load(0, a);
    if (options.unit_diagonal) fill(a.diagonal(), 1);
    const Scale<R> a_scale =
        screen_triangular(group, options.upper ? a.transposed() : a, Scaling::lift);
    if (options.trans == Trans::adjoint) conjugate(a);
    group.load(1, b);
    const Scale<R> b_scale = screen(group, b, scaling_for_elimination(group));
    group.fail_with(first_zero(a.diagonal()));

    const bool has_alpha = options.alpha_re != 1 || options.alpha_im != 0;
    S late_alpha = constant<S>(1);
    if (has_alpha) late_alpha = apply_alpha_early(options, b);

    // X op(A) = B is op(A)ᵀ Xᵀ = Bᵀ. A vector arrives as a column on either side.
    const bool transpose = (options.trans != Trans::none) != options.right;
    group.kernels.solve_triangular(transpose ? a.transposed() : a, options.upper == transpose,
                                   options.unit_diagonal,
                                   options.right && b.cols == n ? b.transposed() : b);
    if (has_alpha) scale(b, late_alpha);
    if (a_scale.applied || b_scale.applied) scale(b, a_scale.factor / b_scale.factor);
    group.store(x_slot, b);
  }

 private:
  // Multiplies B by α where the product stays in range, and returns what is left for X.
  template <class S>
  LACLI_FN static S apply_alpha_early(const Options& options, Matrix<S> b) {
    using R = Real<S>;
    using L = LimitsOf<S>;
    const S one = constant<S>(1);
    S alpha = constant<S>(options.alpha_re);
    if constexpr (is_complex<S>) alpha.im = R(options.alpha_im);
    const R size = largest_binade(b) * binade(alpha);
    const Mask<S> early = (size >= R(L::faint) && size <= R(L::towering)) || is_zero(alpha);
    scale(b, select(early, alpha, one));
    return select(early, one, alpha);
  }
};

}  // namespace lacli::operations
