// The pseudo-inverse of A, in factors. A tall A is Q T and a wide one T Qᵀ, with T triangular.
// Where T is provably of full rank it is solved with; only the others pay for its singular vectors.
//
// The sums along the long side of A leave errors of up to max(m, n)·eps in T, which would hide an
// exact dependence from a smaller `rtol`. So where T has a singular value that small, A is turned
// by the singular vectors of T and factored again. The dependence then lies in a column that is
// small already, and the errors in each column are relative to that column.
#pragma once

#include "algorithms/combine.hpp"
#include "algorithms/householder.hpp"
#include "frame/systems.hpp"

namespace lacli {

template <class S>
class LeastSquaresFactors {
 public:
  using R = Real<S>;
  using T = Element<S>;

  // A is the first input or, if that is not wide, may be its transpose.
  template <Group G>
  LACLI_INLINE LeastSquaresFactors(G& group, bool with_values, Optional<double> rtol,
                                   bool of_transpose = false)
      : wide_(group.rows() < group.cols() || of_transpose),
        with_values_(with_values),
        k_(least(group.rows(), group.cols())),
        a_(group.template matrix<S>(greatest(group.rows(), group.cols()), k_)),
        tau_(group.template matrix<S>(least(k_, decltype(group.kernels)::reflector_block), k_)),
        u_(group.template matrix<S>(k_, k_)),
        vh_(group.template matrix<S>(k_, k_)),
        numbers_(as_row(group.template vector<R>(4 + (with_values ? k_ : 0)))),
        rtol_(rtol.given ? T(smaller(rtol.value, 2.0)) : k_ * eps) {}

  static std::size_t entries(std::size_t m, std::size_t n) {
    const std::size_t k = m < n ? m : n;
    return m * n + 4 * k * k + k + 4;
  }

  // What A was multiplied by; its rank; and its singular values, if they were asked for.
  LACLI_INLINE R& factor() const { return numbers_.entry(0, 0); }
  LACLI_INLINE Vector<R> rank() const { return numbers_.row(0).slice(1, 1); }
  LACLI_INLINE Vector<R> values() const { return numbers_.row(0).from(4); }

  template <Group G, class Visit>
  LACLI_INLINE void each(G& group, Visit visit) {
    visit(numbers_), visit(a_), visit(tau_);
    if (!any_lane(by_svd() || turned())) return;
    visit(u_), visit(vh_);
    if (!any_lane(turned())) return;
    if (!turn_) turn_ = group.template matrix<S>(k_, k_);
    visit(turn_);
  }

  template <Group G>
  LACLI_FN void compute(G& group) {
    group.load(0, group.rows() < group.cols() ? a_.transposed() : a_);
    put(factor(), screen(group, a_, Scaling::unit).factor);
    group.kernels.blocked_qr(a_, tau_);
    R condition = squared_condition(group);
    put(numbers_.entry(0, 3), R(0));
    if (const T noise = a_.rows * eps; a_.rows > k_ && k_ > 1 && rtol_ < noise) {
      const Mask<S> blurred = !exceeds(condition, noise) && group.info == R(0);
      if (any_lane(blurred)) [[unlikely]] {
        turn_and_factor(group, blurred);
        condition = squared_condition(group);
      }
    }
    put(numbers_.entry(0, 2), select(exceeds(condition, rtol_), R(0), R(1)));
    put(rank().entry(0), R(k_));
    if (with_values_) {
      const Scratch<S> scratch(group.arena);
      // Computed apart: whether a neighbour needs vectors must not change their bits.
      group.retry_or_fail_with(group.kernels.svd(copy_of_t(group), 0, {}, values(), {}, true));
      scale_by_quotient(as_row(values()), R(1), factor());
    }
    if (any_lane(by_svd())) truncate(group, R(rtol_));
  }

  // Overwrites B, which has max(m, n) rows, with X. The factors stay as they are.
  template <Group G>
  LACLI_FN void apply(G& group, Matrix<S> b) const {
    const Scratch<S> scratch(group.arena);
    const Matrix<S> top = b.block(0, 0, k_, b.cols);
    wide_ ? turn(group, top) : group.kernels.apply_q(a_, tau_, true, b);
    const Mask<S> truncated = by_svd();
    Matrix<S> x;
    if (any_lane(truncated)) {
      const Matrix<S> y = group.template matrix<S>(k_, b.cols);
      x = group.template matrix<S>(k_, b.cols);
      group.kernels.gemm(u_.transposed(), top, y);
      group.kernels.gemm(vh_.transposed(), y, x);
    }
    if (any_lane(!truncated)) group.kernels.solve_triangular(t(), wide_, false, top);
    if (x) copy_lanes(x, truncated, top);
    if (wide_) {
      clear_lanes(b.from(k_, 0), !no_lanes<S>());
      conjugate(b);
      group.kernels.apply_q(a_, tau_, false, b);
      conjugate(b);
    } else {
      turn(group, top);
    }
  }

 private:
  static constexpr T eps = LimitsOf<S>::eps;

  LACLI_INLINE Mask<S> turned() const { return numbers_.entry(0, 3) != R(0); }
  LACLI_INLINE Mask<S> by_svd() const { return numbers_.entry(0, 2) != R(0); }
  LACLI_INLINE Matrix<S> r() const { return a_.block(0, 0, k_, k_); }
  LACLI_INLINE Matrix<S> t() const { return wide_ ? r().transposed() : r(); }

  template <Group G>
  LACLI_FN Matrix<S> copy_of_t(G& group) const {
    const Matrix<S> result = group.template matrix<S>(k_, k_);
    copy(t(), result);
    zero_lower(wide_ ? result.transposed() : result);
    return result;
  }

  // The Frobenius norms of T and T⁻¹ bound the condition number from above. It may be NaN.
  template <Group G>
  LACLI_FN R squared_condition(G& group) const {
    const Matrix<S> inverse = u_;
    group.kernels.invert_upper(r(), inverse);
    const R of_t = frobenius_square(r(), true), of_inverse = frobenius_square(inverse, true);
    return select(first_zero(a_.diagonal()) == R(0), of_t * of_inverse, R(INFINITY));
  }

  // Whether all singular values are certain to exceed this fraction of the largest.
  LACLI_INLINE Mask<S> exceeds(R squared_condition, T fraction) const {
    const T floor = larger(fraction, k_ * eps);
    return squared_condition * R(floor * floor) < R(0.25);
  }

  // Leaves Vh in its member. The other lanes may get anything, and a GPU spares itself their work.
  template <Group G>
  LACLI_INLINE void svd_in_lanes(G& group, Mask<S> lanes, Matrix<S> a, Matrix<S> u, Vector<R> s) {
    if constexpr (is_whole_batch<S>) {
      group.retry_or_fail_with(group.kernels.svd_in_lanes(lanes, a, u, s, vh_));
    } else {
      group.retry_or_fail_with(select(lanes, group.kernels.svd(a, k_, u, s, vh_, true), R(0)));
    }
  }

  // With Q R = Q U diag(s) Vᴴ as factored so far, factors its product with V in these lanes. The
  // others get V = I, and with it the bits that they had.
  template <Group G>
  LACLI_FN void turn_and_factor(G& group, Mask<S> lanes) {
    const auto square = [&]() LACLI_LAMBDA { return group.template matrix<S>(k_, k_); };
    turn_ = square();
    const Scratch<S> scratch(group.arena);
    const Matrix<S> triangle = square(), v = square();
    copy(r(), triangle);
    zero_lower(triangle);
    svd_in_lanes(group, lanes, triangle, {}, group.template vector<R>(k_));
    conjugate(vh_);
    set_identity(v);
    copy_lanes(vh_.transposed(), lanes, v);

    const Matrix<S> across = group.template matrix<S>(k_, a_.rows);
    group.load(0, group.rows() < group.cols() ? across : across.transposed());
    screen(group, across, Scaling::unit);
    group.kernels.gemm(across.transposed(), v, a_);
    group.kernels.blocked_qr(a_, tau_);
    copy(wide_ ? v : v.transposed(), turn_);
    put(numbers_.entry(0, 3), select(lanes, R(1), R(0)));
  }

  // A tall A has become A V, so X is V times the solution; a wide one Vᵀ A, so B becomes Vᵀ B.
  template <Group G>
  LACLI_INLINE void turn(G& group, Matrix<S> x) const {
    if (!turn_) return;
    const Scratch<S> scratch(group.arena);
    const Matrix<S> product = group.template matrix<S>(k_, x.cols);
    group.kernels.gemm(turn_.transposed(), x, product);
    copy_lanes(product, turned(), x);
  }

  // T⁺ = V diag(s)⁺ Uᴴ. Leaves conj(U) diag(s)⁺ and conj(Vh), so that T⁺ is the product of their
  // transposes.
  template <Group G>
  LACLI_FN void truncate(G& group, R rtol) {
    const Scratch<S> scratch(group.arena);
    const Vector<R> s = group.template vector<R>(k_);
    svd_in_lanes(group, by_svd(), copy_of_t(group), u_, s);
    const R threshold = rtol * s.entry(0);
    R count(0);
    for (int j = 0; j < k_; ++j) {
      const Mask<S> counts = s.entry(j) > threshold && s.entry(j) >= R(LimitsOf<S>::min);
      count = count + select(counts, R(1), R(0));
      put(s.entry(j), select(counts, R(1) / s.entry(j), R(0)));
    }
    weigh_conjugate(u_, s, u_), conjugate(vh_);
    put(rank().entry(0), select(by_svd(), count, rank().entry(0)));
  }

  bool wide_, with_values_;
  int k_;
  Matrix<S> a_, tau_, u_, vh_, turn_;
  Matrix<R> numbers_;
  T rtol_;
};

}  // namespace lacli
