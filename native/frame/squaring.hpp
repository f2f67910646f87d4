// Repeated squaring, for the exponential and the powers.
#pragma once

#include "algorithms/combine.hpp"
#include "algorithms/elementary.hpp"
#include "algorithms/squaring.hpp"
#include "frame/screen.hpp"

namespace lacli {

template <class R>
struct Squared {
  // Rounding errors have been doubled so often that they may be as large as the result.
  Mask<R> spoilt;
  // Some square was far smaller than its terms. Later ones need not show that: its error grows.
  Mask<R> cancelled;
};

// X = X² in these lanes, for X = N + diag(d). Leaves the diagonal of N² in `square`, and returns
// the lanes in which the diagonal has mixed with other entries.
template <Group G, class S>
LACLI_INLINE Mask<S> square_once(G& group, Matrix<S> n, Matrix<S> square, Vector<S> d,
                                 Vector<S> offsets, Mask<S> lanes, Pattern pattern) {
  group.kernels.gemm(n, n, square, Assign{}, pattern);
  return finish_square(n, square, d, offsets, lanes);
}

// Overwrites F with (I + F)^(2^count), where each lane has its own count.
template <Group G, class S>
LACLI_FN Squared<Real<S>> square_repeatedly(G& group, Matrix<S> f, Real<S> count, Matrix<S> spare,
                                            Pattern pattern) {
  using R = Real<S>;
  const Vector<S> d = group.template vector<S>(f.rows), offsets = group.template vector<S>(f.rows);
  copy(as_row(f.diagonal()), as_row(offsets));
  fill(f.diagonal(), 0);
  fill(d, 1);
  combine(views(as_row(d), as_row(offsets)), {{1, 1}}, views(as_row(d)));

  Mask<S> spoilt = no_lanes<S>(), cancelled = no_lanes<S>();
  R amplified(0);
  for (int done = 0; any_lane(count > R(done)); ++done) {
    const Mask<S> mixed = square_once(group, f, spare, d, offsets, count > R(done), pattern);
    amplified = select(mixed || amplified > R(0), larger(amplified + amplified, R(1)), R(0));
    spoilt = spoilt || (mixed && amplified > R(1 / (64 * LimitsOf<S>::eps)));
    if (pattern != Pattern::full) continue;
    const R tolerable = largest_binade(as_row(spare.diagonal())) * R(1.0 / 32);
    // The diagonal is a first look, which nearly all matrices pass.
    const Mask<S> suspect = count > R(done) && largest_binade(as_row(d)) < tolerable;
    if (any_lane(suspect)) cancelled = cancelled || (suspect && largest_binade(f) < tolerable);
  }
  copy(as_row(d), as_row(f.diagonal()));
  return {spoilt, cancelled};
}

// Aᵖ for a whole p ≥ 1. A stays as it is, and may be the result.
template <Group G, class S>
LACLI_INLINE Matrix<S> raise(G& group, Matrix<S> a, double p, Pattern pattern) {
  const auto square = [&]() LACLI_LAMBDA {
    return group.arena.template row_major<S>(a.rows, a.rows);
  };
  Matrix<S> x = a, next = square(), after = square();
  for_power_steps(p, [&](bool squares, bool) LACLI_LAMBDA {
    group.kernels.gemm(x, squares ? x : a, next, Assign{}, pattern);
    x = next;
    exchange(next, after);
    return true;
  });
  return x;
}

// X = X · factor, where the factor itself may be out of range.
template <class S>
LACLI_INLINE void scale_in_two_steps(Matrix<S> x, const SplitFactor<Real<S>>& factor) {
  scale(x, factor.first), scale(x, factor.second);
}

}  // namespace lacli
