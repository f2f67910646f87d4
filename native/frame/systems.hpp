// What the solvers share: the factors of a square A, and the scaling of B and X.
#pragma once

#include "algorithms/permute.hpp"
#include "frame/singularity.hpp"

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
// near 1, by a factor of its own, since a common one would flush the small columns. It lifts none
// by more than `a_factor`, the scale of A, which could make a finite X overflow.
template <class S>
class RightHandSide {
 public:
  using R = Real<S>;

  template <Group G>
  LACLI_INLINE RightHandSide(G& group, Matrix<S> b, R a_factor) : a_factor_(a_factor) {
    const bool by_column = group.attempt == last_attempt;
    common_ = screen(group, b, by_column ? Scaling::none : scaling_for_elimination(group)).factor;
    if constexpr (LastResort<G>) {
      if (!by_column) return;
      own_ = group.template vector<R>(b.cols).data;
      for (int j = 0; j < b.cols; ++j) {
        own_[j] = smaller(unit_scale(largest_binade(b.col(j))), larger(a_factor, R(1)));
        scale(b.columns(j, 1), own_[j]);
      }
    }
  }

  LACLI_INLINE void unscale(Matrix<S> x) const {
    if (!own_) return scale_by_quotient(x, a_factor_, common_);
    for (int j = 0; j < x.cols; ++j) scale_by_quotient(x.columns(j, 1), a_factor_, own_[j]);
  }

 private:
  R a_factor_, common_;
  R* own_ = nullptr;
};

// Fails the lanes whose elimination overflowed or met a zero. An overflow anywhere reaches a pivot,
// and dividing by that could leave a finite, wrong X.
template <Group G, class S>
LACLI_FN void judge_pivots(G& group, Vector<S> pivots) {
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

// P A = L U or A = L Lᴴ, of the first input times `factor()`. A frame that has made its A itself
// passes `compute` a function that fills a view with it, and screens that.
template <class S>
class SquareFactors {
 public:
  using R = Real<S>;

  template <Group G>
  LACLI_INLINE SquareFactors(G& group, bool positive, bool with_rcond, Optional<double> min_rcond)
      : a_(group.template matrix<S>(group.rows(), group.rows())),
        numbers_(as_row(group.template vector<R>(2 + (positive ? 0 : group.rows())))),
        positive_(positive),
        with_rcond_(with_rcond),
        min_rcond_(min_rcond) {}

  static std::size_t entries(std::size_t n, std::size_t) { return n * n + n + 2; }

  LACLI_INLINE R& factor() const { return numbers_.entry(0, 0); }
  LACLI_INLINE R& rcond() const { return numbers_.entry(0, 1); }
  LACLI_INLINE Vector<R> pivots() const { return numbers_.row(0).from(2); }

  template <Group G, class Visit>
  LACLI_INLINE void each(G&, Visit visit) {
    visit(numbers_), visit(a_);
  }

  template <Group G>
  LACLI_FN void compute(G& group) {
    compute(group, [&](Matrix<S> a) LACLI_LAMBDA {
      group.load(0, a);
      return positive_ ? screen_hermitian(group, a, Scaling::lift, true)
                       : screen(group, a, scaling_for_elimination(group));
    });
  }

  template <Group G, class Load>
  LACLI_INLINE void compute(G& group, Load load) {
    const Scale<R> scaled = load(a_);
    put(factor(), scaled.factor);
    const Solvability<S> solvability(group, a_, scaled, positive_, with_rcond_, min_rcond_);
    if (positive_) {
      group.fail_with(group.kernels.cholesky(a_));
    } else {
      group.fail(group.kernels.lu(a_, pivots()), info::retry);
      judge_pivots(group, a_.diagonal());
    }
    put(rcond(), solvability.rcond(group, a_, load));
  }

  // Overwrites P B with X.
  template <Group G>
  LACLI_INLINE void substitute(G& group, Matrix<S> b) const {
    solve_factored(group, a_, positive_, b);
  }

  // X = A⁻¹, from L U X = P.
  template <Group G>
  LACLI_INLINE void invert(G& group, Matrix<S> x) const {
    set_permutation(group.arena, pivots(), x);
    substitute(group, x);
    scale_by_quotient(x, factor(), R(1));
  }

 private:
  Matrix<S> a_;
  Matrix<R> numbers_;
  bool positive_, with_rcond_;
  Optional<double> min_rcond_;
};

}  // namespace lacli
