// What the solvers share: the factors of a square A, and the scaling of B and X.
#pragma once

#include "algorithms/permute.hpp"
#include "frame/condition.hpp"

namespace lacli {

// The products in A X can exceed B by the condition number, so the last attempt leaves all the
// room there is. The first ones spare the small columns of B.
template <class Group>
LACLI_INLINE Scaling scaling_for_right_hand_side(const Group& group) {
  return group.attempt == last_attempt ? Scaling::unit : scaling_for_elimination(group);
}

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

// Fails the lanes whose elimination overflowed or met a zero. An overflow anywhere reaches a pivot,
// and dividing by that could leave a finite, wrong X.
template <class Group, class S>
LACLI_FN void judge_pivots(Group& group, Vector<S> pivots) {
  group.overflow(largest_binade(as_row(pivots)) > Real<S>(LimitsOf<S>::max));
  group.fail_with(first_zero(pivots));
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
