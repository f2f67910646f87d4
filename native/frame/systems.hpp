// What the solvers share: the factors of a square A, and the scaling of B and X.
#pragma once

#include "algorithms/permute.hpp"
#include "frame/condition.hpp"

namespace lacli {

// X = X up / down, for powers of two whose quotient may be out of range.
template <class S>
LACLI_FN void scale_by_quotient(Matrix<S> x, Real<S> up, Real<S> down) {
  using R = Real<S>;
  if (!any_lane(up != down)) return;
  const R quotient = up / down;
  const Mask<S> normal = quotient >= R(LimitsOf<S>::min) && quotient <= R(LimitsOf<S>::max);
  scale(x, select(normal, quotient, up));
  if (any_lane(!normal)) scale(x, select(normal, R(1), R(1) / down));
}

// Screens and scales B, and takes the scaling out of X again. The products in A X can exceed B by
// the condition number, so the last attempt leaves all the room there is: it brings each column
// near 1, by a factor of its own, since a common one would flush the small columns.
template <class S>
class RightHandSide {
 public:
  using R = Real<S>;

  template <class Group>
  LACLI_INLINE RightHandSide(Group& group, Matrix<S> b) {
    const bool by_column = group.attempt == last_attempt;
    common_ = screen(group, b, by_column ? Scaling::none : scaling_for_elimination(group)).factor;
    if constexpr (decltype(group.kernels)::has_rare_options) {
      if (!by_column) return;
      own_ = group.template vector<R>(b.cols).data;
      for (int j = 0; j < b.cols; ++j)
        scale(b.columns(j, 1), own_[j] = unit_scale(largest_binade(b.col(j))));
    }
  }

  // X solves the system whose A was multiplied by `a_factor`.
  LACLI_INLINE void unscale(Matrix<S> x, R a_factor) const {
    if (!own_) return scale_by_quotient(x, a_factor, common_);
    for (int j = 0; j < x.cols; ++j) scale_by_quotient(x.columns(j, 1), a_factor, own_[j]);
  }

 private:
  R common_;
  R* own_ = nullptr;
};

// Fails the lanes whose elimination overflowed or met a zero. An overflow anywhere reaches a pivot,
// and dividing by that could leave a finite, wrong X.
template <class Group, class S>
LACLI_FN void judge_pivots(Group& group, Vector<S> pivots) {
  group.overflow(largest_binade(as_row(pivots)) > Real<S>(LimitsOf<S>::max));
  group.fail_with(first_zero(pivots));
}

// The P of an LU factorization.
template <class S>
LACLI_INLINE void set_permutation(Arena& arena, Vector<Real<S>> pivots, Matrix<S> p) {
  using R = Real<S>;
  const Vector<R> columns = arena.vector<R>(p.rows), ones = arena.vector<R>(p.rows);
  for (int i = 0; i < p.rows; ++i) columns[i] = ones[i] = R(i);
  apply_pivots(as_column(ones), pivots);
  for (int i = 0; i < p.rows; ++i) {
    const R one = ones[i];
    for (int j = 0; j < p.cols; ++j) p(i, j) = S(select(columns[j] == one, R(1), R(0)));
  }
}

// P A = L U or A = L Lᴴ, of the first input times `factor()`.
template <class S>
class SquareFactors {
 public:
  using R = Real<S>;

  template <class Group>
  LACLI_INLINE SquareFactors(Group& group, bool positive, bool with_rcond)
      : a_(group.template matrix<S>(group.rows(), group.rows())),
        numbers_(as_row(group.template vector<R>(2 + (positive ? 0 : group.rows())))),
        positive_(positive),
        with_rcond_(with_rcond) {}

  LACLI_INLINE R& factor() const { return numbers_(0, 0); }
  LACLI_INLINE R& rcond() const { return numbers_(0, 1); }
  LACLI_INLINE Vector<R> pivots() const { return numbers_.row(0).from(2); }

  template <class Visit>
  LACLI_INLINE void each(Visit visit) {
    visit(numbers_), visit(a_);
  }

  template <class Group>
  LACLI_FN void compute(Group& group) {
    group.load(0, a_);
    factor() = positive_ ? screen_hermitian(group, a_, Scaling::lift).factor
                         : screen(group, a_, scaling_for_elimination(group)).factor;
    Condition<S> condition{positive_};
    if (with_rcond_) condition.measure(group.arena, a_);
    if (positive_) {
      group.fail_with(group.kernels.cholesky(a_));
    } else {
      group.fail(group.kernels.lu(a_, pivots()), info::retry);
      judge_pivots(group, a_.diagonal());
    }
    rcond() = with_rcond_ ? condition.rcond(group, a_) : R(0);
  }

  // Overwrites P B with X. The factors may be shared, so they stay as they are.
  template <class Group>
  LACLI_FN void substitute(Group& group, Matrix<S> b) const {
    group.kernels.solve_triangular(a_, true, !positive_, b);
    if (positive_) conjugate(b);
    group.kernels.solve_triangular(positive_ ? a_.transposed() : a_, false, false, b);
    if (positive_) conjugate(b);
  }

 private:
  Matrix<S> a_;
  Matrix<R> numbers_;
  bool positive_, with_rcond_;
};

}  // namespace lacli
