// Which matrices are singular to working precision: rcond < eps. Every system is tested, so the
// test is a row of sieves, each dearer than the one before, and most matrices leave at the first.
#pragma once

#include "algorithms/determinant.hpp"
#include "algorithms/householder.hpp"
#include "algorithms/probe.hpp"
#include "frame/condition.hpp"

namespace lacli {

// B = (L U)⁻¹ B or, if `positive`, (L Lᴴ)⁻¹ B. The factors may be shared, so they stay as they are.
template <Group G, class S>
LACLI_FN void solve_factored(G& group, Matrix<S> factors, bool positive, Matrix<S> b) {
  group.kernels.solve_triangular(factors, true, !positive, b);
  if (positive) conjugate(b);
  group.kernels.solve_triangular(positive ? factors.transposed() : factors, false, false, b);
  if (positive) conjugate(b);
}

// ‖A‖² in the Frobenius norm, or that of its `upper` triangle.
template <class S>
LACLI_INLINE Real<S> frobenius_square(Matrix<S> a, bool upper = false) {
  using R = Real<S>;
  R sums[4] = {R(0), R(0), R(0), R(0)};
  if (upper) {
    for (int j = 0; j < a.cols; ++j) sums[0] = sums[0] + sum_of_squares(a.col(j).slice(0, j + 1));
    return sums[0];
  }
  if (!a.runs_along_rows()) a = a.transposed();
  if (a.is_dense()) a = as_row(Vector<S>{a.data, a.rows * a.cols});
  for (int i = 0; i < a.rows; ++i) {
    int j = 0;
    for (; j + 4 <= a.cols; j += 4) {
      LACLI_UNROLL
      for (int k = 0; k < 4; ++k) sums[k] = add_abs2(a(i, j + k), sums[k]);
    }
    for (; j < a.cols; ++j) sums[0] = add_abs2(a(i, j), sums[0]);
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

// The product of all |xᵢ|² unit.
template <class S>
LACLI_INLINE Real<S> product_of_squares(Vector<S> x, Real<S> unit) {
  Real<S> product(1);
  for (int i = 0; i < x.size; ++i) product = product * (abs2(x[i]) * unit);
  return product;
}

// The first sieve. Numbers whose geometric mean is near their arithmetic one cannot lie far apart:
// if the product of n of them is q times the n-th power of their mean, the smallest is at least q/4
// of the largest. The numbers are the eigenvalues of a positive A, or else those of AᴴA. Their sum
// is a trace, and their product that of the squares on the diagonal of the factor.
template <class S>
class DeterminantSieve {
 public:
  using R = Real<S>;
  using T = Element<S>;

  // Beyond these orders the q of a random matrix, about exp(-n), is too small to tell.
  LACLI_INLINE static bool is_useful(int order, bool positive) {
    return positive || order <= (sizeof(T) == 8 ? 56 : 16);
  }

  // Before A is factored. `size` is its largest binade.
  LACLI_INLINE void measure(Matrix<S> a, bool positive, R size) {
    const T n = T(a.rows), eps = LimitsOf<S>::eps;
    if (!is_useful(a.rows, positive)) return;
    if (a.rows <= (sizeof(T) == 8 ? 8 : 3)) {
      // The smallest matrices have digits to spare for a mere bound on the trace.
      const R inverse = unit_scale(size);
      unit_ = inverse * (positive ? R(0.5) : inverse * R(1 / ((is_complex<S> ? 8 : 4) * n)));
    } else {
      const R trace = positive ? one_norm(as_column(a.diagonal())) : frobenius_square(a);
      unit_ = R(n) / (trace + R(LimitsOf<S>::small_square));
    }
    // A ratio of n eps in the 2-norm is one of at least eps in the 1-norm, and rounding in the
    // factors moves it by less than that again.
    least_ = 4 * (positive ? 2 * n * eps : (2 * n * eps) * (2 * n * eps));
  }

  // Only overflow can make q exceed 1.
  LACLI_INLINE Mask<S> clears(Matrix<S> factors) const {
    const R q = product_of_squares(factors.diagonal(), unit_);
    return q > R(least_) && q < R(2);
  }

 private:
  R unit_ = R(0);
  T least_ = 0;
};

// The later sieves, which solve with the factors.
template <class S>
class ProbeSieves {
 public:
  using R = Real<S>;
  using T = Element<S>;

  // `size` is the largest binade of the matrix that was factored.
  LACLI_INLINE ProbeSieves(Matrix<S> factors, bool positive, R size)
      : factors_(factors), positive_(positive), size_(size) {}

  // An estimate of rcond from above for the `suspects` where that is near eps or below, and 1
  // elsewhere. load(a) gives the matrix once more.
  template <Group G, class Load>
  LACLI_INLINE R rcond(G& group, Mask<S> suspects, Load load) const {
    const Matrix<S> x = group.template matrix<S>(factors_.rows, 1);
    suspects = suspects && amplifies_probe(group, x);
    if (!any_lane(suspects)) return R(1);
    const R inverse = inverse_norm(group, x);
    // ‖A‖₁ ≤ 3 n size.
    suspects = suspects && inverse * R(3 * factors_.rows * eps) > R(1);
    if (!any_lane(suspects)) return R(1);
    return select(suspects, R(1) / (inverse * norm(group, load)), R(1));
  }

 private:
  static constexpr T eps = LimitsOf<S>::eps;
  // A singular matrix slips through only if its pivots and the probe both understate ‖A⁻¹‖ by
  // this factor, and the chance of each is about the reciprocal.
  static constexpr T margin = sizeof(T) == 8 ? 0x1p16 : 0x1p5;

  // Solves A x = e for a random e, and looks at the pivots too. The scale of e keeps x, and its
  // products with A, in range.
  template <Group G>
  LACLI_FN Mask<S> amplifies_probe(G& group, Matrix<S> x) const {
    // Behind the first sieve there is time for a wider margin, which single precision needs.
    const bool widened = sizeof(T) == 4 && DeterminantSieve<S>::is_useful(factors_.rows, positive_);
    const R half_way = root(size_),
            limit(larger(2 * factors_.rows * margin * eps, T(widened) / 256));
    set_probe(x.col(0), half_way);
    solve_factored(group, factors_, positive_, x);
    const R least_pivot = positive_ ? root(size_ * limit) : size_ * limit;
    return one_norm(x) * half_way * limit > R(1) || largest_binade(x) > R(LimitsOf<S>::max) ||
           has_entry_below(as_row(factors_.diagonal()), least_pivot);
  }

  // size · ‖A⁻¹‖₁ from below, by a step of Hager's method from the solution x of the probe. It is
  // sharp where one singular value is far below the others.
  template <Group G>
  LACLI_FN R inverse_norm(G& group, Matrix<S> x) const {
    const R half_way = root(size_);
    keep_phases(x.col(0), half_way);
    if (positive_) {
      solve_factored(group, factors_, true, x);
    } else {
      conjugate(x);
      group.kernels.solve_triangular(factors_.transposed(), true, false, x);
      group.kernels.solve_triangular(factors_.transposed(), false, true, x);
    }
    const Mask<S> overflowed = largest_binade(x) > R(LimitsOf<S>::max);
    return select(overflowed, R(INFINITY),
                  scaled_norm(group.arena, x.transposed(), half_way, false));
  }

  // ‖A‖₁ / size
  template <Group G, class Load>
  LACLI_FN R norm(G& group, Load load) const {
    const Scratch<S> scratch(group.arena);
    const Matrix<S> a = group.template matrix<S>(factors_.rows, factors_.rows);
    load(a);
    return scaled_norm(group.arena, a, unit_scale(size_), positive_);
  }

  Matrix<S> factors_;
  bool positive_;
  R size_;
};

// The rcond of a matrix that is about to be inverted, as precisely as the options need it.
template <class S>
class Solvability {
 public:
  using R = Real<S>;

  // Before A, which has just been screened and scaled, is factored.
  template <Group G>
  LACLI_INLINE Solvability(G& group, Matrix<S> a, const Scale<R>& scaled, bool positive,
                           bool precise, Optional<double> min_rcond)
      : condition_{positive},
        precise_(precise || min_rcond.value_or(0) > 0),
        silent_(min_rcond == 0),
        size_(scaled.applied ? largest_binade(a) : scaled.largest) {
    if (precise_) condition_.measure(group.arena, a);
    if (!precise_ && !silent_) first_sieve_.measure(a, positive, size_);
  }

  template <Group G, class Load>
  LACLI_INLINE R rcond(G& group, Matrix<S> factors, Load load) const {
    if (precise_) return condition_.rcond(group, factors);
    if (silent_) return R(1);
    Mask<S> suspects = group.info == R(0);
    if (first_sieve_.is_useful(factors.rows, condition_.positive)) {
      suspects = suspects && !first_sieve_.clears(factors);
      if (!any_lane(suspects)) return R(1);
    }
    return ProbeSieves<S>(factors, condition_.positive, size_).rcond(group, suspects, load);
  }

  // Fails what is below `min_rcond`, and casts doubt on what is singular unless that is 0.
  template <Group G>
  LACLI_INLINE static void judge(G& group, R rcond, Optional<double> min_rcond) {
    const double least = min_rcond.value_or(0);
    if (least > 0) group.fail(rcond < R(Element<S>(least)), info::below_min_rcond);
    if (min_rcond != 0) group.doubted = rcond < R(LimitsOf<S>::eps);
  }

 private:
  Condition<S> condition_;
  DeterminantSieve<S> first_sieve_;
  bool precise_, silent_;
  R size_;
};

}  // namespace lacli
