// Which matrices are singular to working precision: rcond < eps. Every system is tested, so the
// test is a row of sieves, each dearer than the one before, and most matrices leave at the first.
#pragma once

#include "algorithms/determinant.hpp"
#include "algorithms/probe.hpp"
#include "frame/condition.hpp"

namespace lacli {

// B = (L U)⁻¹ B or, if `positive`, (L Lᴴ)⁻¹ B. The factors may be shared, so they stay as they are.
template <class Group, class S>
LACLI_FN void solve_factored(Group& group, Matrix<S> factors, bool positive, Matrix<S> b) {
  group.kernels.solve_triangular(factors, true, !positive, b);
  if (positive) conjugate(b);
  group.kernels.solve_triangular(positive ? factors.transposed() : factors, false, false, b);
  if (positive) conjugate(b);
}

template <class S>
class Sieves {
 public:
  using R = Real<S>;
  using T = Element<S>;

  // `size` is the largest binade of the matrix that was factored.
  LACLI_INLINE Sieves(Matrix<S> factors, bool positive, R size)
      : factors_(factors), positive_(positive), size_(size) {}

  // An estimate of rcond from above where that is near eps or below, and 1 elsewhere. load(a) gives
  // the matrix once more.
  template <class Group, class Load>
  LACLI_INLINE R rcond(Group& group, Load load) const {
    Mask<S> suspects = group.info == R(0);
    if (factors_.rows <= determinant_orders) {
      suspects = suspects && !has_large_determinant();
      if (!any_lane(suspects)) return R(1);
    }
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
  // Beyond these orders Hadamard's bound is too weak to clear an ordinary matrix.
  static constexpr int determinant_orders = sizeof(T) == 8 ? 10 : 4;
  // A singular matrix slips through only if its pivots and the probe both understate ‖A⁻¹‖ by
  // this factor, and the chance of each is about the reciprocal.
  static constexpr T margin = sizeof(T) == 8 ? 0x1p16 : 0x1p5;

  // Hadamard's bound on the cofactors gives rcond ≥ |det A| / (n² (√n max|aᵢⱼ|)ⁿ).
  LACLI_INLINE Mask<S> has_large_determinant() const {
    const int n = factors_.rows;
    const R unit = unit_scale(size_) * R(T(is_complex<S> ? 0.25 : 0.5) / ::sqrt(T(n)));
    R product(1);
    for (int i = 0; i < n; ++i) {
      const S pivot = factors_(i, i);
      product = product * (positive_ ? real(pivot) * unit * real(pivot) : abs1(pivot * unit));
    }
    return product > R(n * n * eps);
  }

  // Solves A x = e for a random e, and looks at the pivots too. The scale of e keeps x, and its
  // products with A, in range.
  template <class Group>
  LACLI_FN Mask<S> amplifies_probe(Group& group, Matrix<S> x) const {
    const R half_way = root(size_), limit(2 * factors_.rows * margin * eps);
    set_probe(x.col(0), half_way);
    solve_factored(group, factors_, positive_, x);
    const R least_pivot = positive_ ? root(size_ * limit) : size_ * limit;
    return one_norm(x) * half_way * limit > R(1) || largest_binade(x) > R(LimitsOf<S>::max) ||
           has_entry_below(as_row(factors_.diagonal()), least_pivot);
  }

  // size · ‖A⁻¹‖₁ from below, by a step of Hager's method from the solution x of the probe. It is
  // sharp where one singular value is far below the others.
  template <class Group>
  LACLI_FN R inverse_norm(Group& group, Matrix<S> x) const {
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
  template <class Group, class Load>
  LACLI_FN R norm(Group& group, Load load) const {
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
  template <class Group>
  LACLI_INLINE Solvability(Group& group, Matrix<S> a, const Scale<R>& scaled, bool positive,
                           bool precise)
      : condition_{positive},
        precise_(precise || group.options.min_rcond > 0),
        size_(scaled.applied ? largest_binade(a) : scaled.largest) {
    if (precise_) condition_.measure(group.arena, a);
  }

  template <class Group, class Load>
  LACLI_INLINE R rcond(Group& group, Matrix<S> factors, Load load) const {
    if (precise_) return condition_.rcond(group, factors);
    if (group.options.min_rcond == 0) return R(1);
    return Sieves<S>(factors, condition_.positive, size_).rcond(group, load);
  }

  // Fails what is below `min_rcond`, and casts doubt on what is singular.
  template <class Group>
  LACLI_INLINE static void judge(Group& group, R rcond) {
    const double least = group.options.min_rcond;
    if (least > 0) group.fail(rcond < R(Element<S>(least)), info::below_min_rcond);
    if (least != 0) group.doubted = rcond < R(LimitsOf<S>::eps);
  }

 private:
  Condition<S> condition_;
  bool precise_;
  R size_;
};

}  // namespace lacli
