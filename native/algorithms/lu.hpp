// P A = L U with partial pivoting, left-looking, a strip of columns at a time.
#pragma once

#include "algorithms/permute.hpp"
#include "algorithms/triangular.hpp"

namespace lacli {

// Pivots and eliminates column k, and updates the columns up to `end`.
template <class S>
LACLI_KERNEL void eliminate_column(Matrix<S> a, int k, int end, Real<S>& pivot_row) {
  using R = Real<S>;
  // Halved, |re| + |im| cannot overflow.
  const auto size = [](S x) LACLI_LAMBDA {
    if constexpr (is_complex<S>) {
      return larger(abs1(x * R(0.5)),
                    select(is_zero(x), R(0), R(LimitsOf<S>::min * LimitsOf<S>::eps)));
    } else {
      return abs1(x);
    }
  };
  R best = size(a(k, k)), row(k), index(k);
  for (int i = k + 1; i < a.rows; ++i) {
    const R candidate = size(a(i, k));
    index = index + R(1);
    row = select(candidate > best, index, row);
    best = larger(candidate, best);
  }
  pivot_row = row;
  if (k + 1 == a.rows) return;
  exchange_rows(a, k, pivot_row);
  const Divisor<S> pivot = Divisor<S>::of(a(k, k));
  for (int i = k + 1; i < a.rows; ++i) a(i, k) = pivot.divide(a(i, k));
  for (int j = k + 1; j < end; ++j) {
    const S above = a(k, j);
    for (int i = k + 1; i < a.rows; ++i) a(i, j) = mul_sub(a(i, k), above, a(i, j));
  }
}

// Overwrites A with L and U, as getrf does; pivots count from 0. A zero pivot is passed over.
template <class S>
LACLI_KERNEL void lu(Matrix<S> a, Vector<Real<S>> pivots) {
  const auto unit_diagonal = [](int, S x) LACLI_LAMBDA { return x; };
  for_strips<strip_width<S>>(0, a.cols, [&](auto width, int left) LACLI_LAMBDA {
    constexpr int size = decltype(width)::value;
    const int done = least(left, a.rows);
    const Matrix<S> strip = a.from(0, left);
    if (done > 0) {
      substitute_strip<size>(a, done, strip, unit_diagonal, Subtract{});
      subtract_strip<size>(a.from(done, 0), strip, done, strip.from(done, 0), Subtract{});
    }
    for (int k = left; k < least(left + size, a.rows); ++k) {
      eliminate_column(a, k, left + size, pivots[k]);
    }
  });
}

}  // namespace lacli
