#pragma once

#include "frame/systems.hpp"

namespace lacli::operations {

struct trsm : Frame<2> {
  LACLI_SLOTS(x_slot)
  static constexpr bool wants_registers = true;
  struct Options {
    Side side;
    Optional<Uplo> uplo;
    Trans trans;
    bool unit_diagonal;
    Complex<double> alpha;
    LACLI_FIELDS(side, uplo, trans, unit_diagonal, alpha)
  };

  // Whether simd/row_solve.hpp may try first.
  static bool solves_by_rows(const Options& options) {
    return options.side == Side::left && options.alpha.re == 1 && options.alpha.im == 0;
  }

  template <Group G, class S = typename G::Scalar, class R = Real<S>>
  LACLI_FN static void run(G& group, const Options& options) {
    const int n = group.rows();
    const bool upper = options.uplo == Uplo::upper, right = options.side == Side::right;
    const Matrix<S> a = group.arena.template row_major<S>(n, n);
    const Matrix<S> b = group.result(x_slot, group.rows(1), group.cols(1));
    Scale<R> a_scale;
    if (!options.uplo.given || options.unit_diagonal ||
        !load_triangle(group, a, upper ? Part::upper : Part::lower, a_scale)) {
      group.load(0, a);
      if (options.unit_diagonal) fill(a.diagonal(), 1);
      a_scale =
          screen_triangular(group, upper ? a.transposed() : a, Scaling::lift, !options.uplo.given);
    }
    if (options.trans == Trans::c) conjugate(a);
    group.load(1, b);
    const bool has_alpha = options.alpha.re != 1 || options.alpha.im != 0;
    R whole(1), applied(1);
    if (has_alpha) apply_alpha(options, group.attempt, b, whole, applied);

    // X op(A) = B is op(A)ᵀ Xᵀ = Bᵀ. A vector arrives as a column on either side.
    const Matrix<S> columns = right && b.cols == n ? b.transposed() : b;
    const bool transpose = (options.trans != Trans::n) != right;
    const RightHandSide<S> scaled(group, columns, a_scale.factor);
    group.fail_with(first_zero(a.diagonal()));
    announce_result(group, x_slot);
    group.kernels.solve_triangular(transpose ? a.transposed() : a, upper == transpose,
                                   options.unit_diagonal, columns);
    scaled.unscale(columns);
    if (has_alpha) scale_by_quotient(b, whole, applied);
    group.store(x_slot, b);
  }

 private:
  // Multiplies B by α, but by only as much of its power of two as keeps the product in range. The
  // last attempt leaves all the room there is for X.
  template <class S, class R>
  LACLI_FN static void apply_alpha(const Options& options, int attempt, Matrix<S> b, R& whole,
                                   R& applied) {
    using L = LimitsOf<S>;
    S alpha = constant<S>(options.alpha.re);
    if constexpr (is_complex<S>) alpha.im = R(options.alpha.im);
    whole = select(is_zero(alpha), R(1), binade(alpha));
    const R size = larger(largest_binade(b), R(L::min));
    const R floor(attempt == last_attempt ? L::min : L::faint);
    applied = smaller(larger(size * whole, floor), R(L::towering)) / size;
    scale(b, alpha * (R(1) / whole) * applied);
  }
};

}  // namespace lacli::operations
