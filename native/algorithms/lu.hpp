// P A = L U with partial pivoting, left-looking, a strip of columns at a time.
#pragma once

#include "algorithms/permute.hpp"
#include "algorithms/triangular.hpp"

namespace lacli {

// A number that orders entries by |re| + |im|. Halving keeps the sum from overflowing; subnormal
// sums, which it would round, move below zero instead.
template <class S>
LACLI_INLINE Real<S> pivot_size(S x) {
  using R = Real<S>;
  if constexpr (is_complex<S>) {
    const R sum = abs1(x), floor(2 * LimitsOf<S>::min);
    return select(sum < floor, sum - floor, abs1(x * R(0.5)));
  } else {
    return abs1(x);
  }
}

// Pivots and eliminates the `Cols` columns from k on, which are up to date.
template <int Cols, class S>
LACLI_INLINE void factor_panel(Matrix<S> a, int k, Vector<Real<S>> pivots) {
  using R = Real<S>;
  if (k >= a.rows) return;
  // Carrying the pivot along lets its division overlap with the exchange of the rows.
  S pivot = a(k, k);
  R best = pivot_size(pivot), row(k), index(k);
  for (int i = k + 1; i < a.rows; ++i) {
    const R candidate = pivot_size(a(i, k));
    const Mask<S> better = candidate > best;
    index = index + R(1);
    row = select(better, index, row), pivot = select(better, a(i, k), pivot);
    best = larger(candidate, best);
  }
  pivots[k] = row;
  if (k + 1 == a.rows) return;
  const Divisor<S> divisor = Divisor<S>::of(pivot);
  exchange_rows(a, k, pivots[k]);
  Tile<S, 1, Cols> above;
  above.load(a.from(k, k));
  for (int i = k + 1; i < a.rows; ++i) {
    const S multiplier = divisor.divide(a(i, k));
    above.each([&](S& u, int, int j) LACLI_LAMBDA {
      a(i, k + j) = j == 0 ? multiplier : mul_sub(multiplier, u, a(i, k + j));
    });
  }
  if constexpr (Cols > 1) factor_panel<Cols - 1>(a, k + 1, pivots);
}

// Overwrites A with L and U, as getrf does; pivots count from 0. A zero pivot is passed over.
template <class S>
LACLI_KERNEL void lu(Matrix<S> a, Vector<Real<S>> pivots) {
  // Where A outgrows the cache, a strip gets the earlier row exchanges only when its turn comes.
  const bool lazy = lane_count<S> > 1 && std::size_t(a.rows) * a.cols * sizeof(S) > 300'000;
  const auto unit_diagonal = [](int, S x) LACLI_LAMBDA { return x; };
  for_strips<strip_width<S>>(0, a.cols, [&](auto width, int left) LACLI_LAMBDA {
    constexpr int size = decltype(width)::value;
    const int done = least(left, a.rows);
    const Matrix<S> strip = a.from(0, left);
    if (done > 0) {
      if (lazy) apply_pivots(strip.columns(0, size), pivots.slice(0, done));
      substitute_strip<size>(a, done, strip, unit_diagonal, Subtract{});
      subtract_strip<size>(a.from(done, 0), strip, done, strip.from(done, 0), Subtract{});
    }
    factor_panel<size>(lazy ? a.columns(0, left + size) : a, left, pivots);
  });
}

}  // namespace lacli
