// The pseudo-inverse of A, in factors. A tall A is Q T and a wide one T Qᵀ, with T triangular.
// Where T is provably of full rank it is solved with; only the others pay for its singular vectors.
#pragma once

#include "algorithms/householder.hpp"
#include "frame/systems.hpp"

namespace lacli {

template <class S>
LACLI_INLINE void copy_lanes(Matrix<S> from, Mask<S> lanes, Matrix<S> to) {
  for (int j = 0; j < to.cols; ++j) {
    for (int i = 0; i < to.rows; ++i) to(i, j) = select(lanes, from(i, j), to(i, j));
  }
}

template <class S>
LACLI_INLINE Real<S> upper_sum_of_squares(Matrix<S> a) {
  Real<S> sum(0);
  for (int j = 0; j < a.cols; ++j) sum = sum + sum_of_squares(a.col(j).slice(0, j + 1));
  return sum;
}

template <class S>
class LeastSquaresFactors {
 public:
  using R = Real<S>;

  template <class Group>
  LACLI_INLINE LeastSquaresFactors(Group& group, bool with_values)
      : wide_(group.rows() < group.cols()),
        with_values_(with_values),
        k_(least(group.rows(), group.cols())),
        a_(group.template matrix<S>(greatest(group.rows(), group.cols()), k_)),
        tau_(group.template matrix<S>(least(k_, decltype(group.kernels)::reflector_block), k_)),
        u_(group.template matrix<S>(k_, k_)),
        vh_(group.template matrix<S>(k_, k_)),
        numbers_(as_row(group.template vector<R>(3 + (with_values ? k_ : 0)))) {}

  // What A was multiplied by; its rank; and its singular values, if they were asked for.
  LACLI_INLINE R& factor() const { return numbers_(0, 0); }
  LACLI_INLINE Vector<R> rank() const { return numbers_.row(0).slice(1, 1); }
  LACLI_INLINE Vector<R> values() const { return numbers_.row(0).from(3); }

  template <class Visit>
  LACLI_INLINE void each(Visit visit) {
    visit(numbers_), visit(a_), visit(tau_);
    if (any_lane(by_svd())) visit(u_), visit(vh_);
  }

  template <class Group>
  LACLI_FN void compute(Group& group) {
    group.load(0, wide_ ? a_.transposed() : a_);
    factor() = screen(group, a_, Scaling::unit).factor;
    group.kernels.blocked_qr(a_, tau_);
    const double asked = group.options.rtol;
    const R rtol(asked < 0 ? a_.rows * LimitsOf<S>::eps : Element<S>(asked < 2 ? asked : 2));
    numbers_(0, 2) = select(has_full_rank(group, rtol), R(0), R(1));
    rank()[0] = R(k_);
    if (with_values_) {
      // Computed apart: whether a neighbour needs vectors must not change their bits.
      group.retry_or_fail_with(group.kernels.svd(copy_of_t(group), 0, {}, values(), {}));
      scale_by_quotient(as_row(values()), R(1), factor());
    }
    if (any_lane(by_svd())) truncate(group, rtol);
  }

  // Overwrites B, which has max(m, n) rows, with X. The factors stay as they are.
  template <class Group>
  LACLI_FN void apply(Group& group, Matrix<S> b) const {
    const Matrix<S> top = b.block(0, 0, k_, b.cols);
    if (!wide_) group.kernels.apply_q(a_, tau_, true, b);
    const Mask<S> truncated = by_svd();
    Matrix<S> x;
    if (any_lane(truncated)) {
      const Matrix<S> y = group.template matrix<S>(k_, b.cols);
      x = group.template matrix<S>(k_, b.cols);
      group.kernels.multiply_transposed(u_, top, y);
      group.kernels.multiply_transposed(vh_, y, x);
    }
    if (any_lane(!truncated)) group.kernels.solve_triangular(t(), wide_, false, top);
    if (x) copy_lanes(x, truncated, top);
    if (wide_) {
      clear_lanes(b.from(k_, 0), !no_lanes<S>());
      conjugate(b);
      group.kernels.apply_q(a_, tau_, false, b);
      conjugate(b);
    }
  }

 private:
  LACLI_INLINE Mask<S> by_svd() const { return numbers_(0, 2) != R(0); }
  LACLI_INLINE Matrix<S> r() const { return a_.block(0, 0, k_, k_); }
  LACLI_INLINE Matrix<S> t() const { return wide_ ? r().transposed() : r(); }

  template <class Group>
  LACLI_FN Matrix<S> copy_of_t(Group& group) const {
    const Matrix<S> result = group.template matrix<S>(k_, k_);
    copy(t(), result);
    zero_lower(wide_ ? result.transposed() : result);
    return result;
  }

  // The Frobenius norms of T and T⁻¹ bound the condition number from above.
  template <class Group>
  LACLI_FN Mask<S> has_full_rank(Group& group, R rtol) const {
    const Matrix<S> inverse = u_;
    group.kernels.invert_upper(r(), inverse);
    const R of_t = upper_sum_of_squares(r()), of_inverse = upper_sum_of_squares(inverse);
    const R floor = larger(rtol, R(k_ * LimitsOf<S>::eps));
    return first_zero(a_.diagonal()) == R(0) && of_t * of_inverse * floor * floor < R(0.25);
  }

  // T⁺ = V diag(s)⁺ Uᴴ. Leaves conj(U) diag(s)⁺ and conj(Vh), so that T⁺ is the product of their
  // transposes.
  template <class Group>
  LACLI_FN void truncate(Group& group, R rtol) {
    const Vector<R> s = group.template vector<R>(k_);
    const R stuck = group.kernels.svd(copy_of_t(group), k_, u_, s, vh_);
    group.retry_or_fail_with(select(by_svd(), stuck, R(0)));
    conjugate(u_), conjugate(vh_);
    R count(0);
    for (int j = 0; j < k_; ++j) {
      const Mask<S> counts = s[j] > rtol * s[0] && s[j] >= R(LimitsOf<S>::min);
      count = count + select(counts, R(1), R(0));
      scale(u_.columns(j, 1), select(counts, R(1) / s[j], R(0)));
    }
    rank()[0] = select(by_svd(), count, rank()[0]);
  }

  bool wide_, with_values_;
  int k_;
  Matrix<S> a_, tau_, u_, vh_;
  Matrix<R> numbers_;
};

}  // namespace lacli
