// A X = B for tridiagonal A by a squad, with the arithmetic of algorithms/tridiagonal_solve.hpp.
// Each row waits for the one before, so all that can be is taken out of that chain.
#pragma once

#include "algorithms/tridiagonal_solve.hpp"
#include "cuda/squads/sheet.cuh"

namespace lacli::cuda::squad {

// By one thread, which reads ahead and keeps the first column of B in a register.
template <class N>
__device__ inline void eliminate_bands(Sheet<N> bands, Sheet<N> b) {
  const int n = bands.cols;
  const N zero = constant<N>(0);
  N p = bands(1, 0), q = n > 1 ? bands(0, 1) : zero, carried = b.cols ? b(0, 0) : zero;
  const auto row_after = [&](int k) {
    return Run<N, 4>{{bands(2, k), bands(1, k + 1), k + 2 < n ? bands(0, k + 2) : zero,
                      b.cols ? b(k + 1, 0) : zero}};
  };
  each(0, n - 1, row_after, [&](int k, Run<N, 4> row) {
    const BandStep<N> step(p, q, row[0], row[1], row[2]);
    bands(1, k) = step.pivot, bands(0, k + 1) = step.next, bands(2, k) = step.beyond;
    step.apply(carried, row[3]);
    if (b.cols) b(k, 0) = carried;
    carried = row[3];
#pragma unroll 1
    for (int j = 1; j < b.cols; ++j) step.apply(b(k, j), b(k + 1, j));
  });
  bands(1, n - 1) = p;
  if (b.cols) b(n - 1, 0) = carried;
}

// For a squad of eight.
template <class N>
__device__ inline void tridiagonal_solve(Sheet<N> bands, Sheet<N> b) {
  const int n = bands.cols;
  const N zero = constant<N>(0);
  share_writes(1, [&](int) { eliminate_bands(bands, b); });
#pragma unroll 1
  for (int j = 0; j < b.cols; ++j) {
    // The two entries of X below the row in hand.
    N next = zero, after = zero;
    // The threads prepare a row each, from the bottom up, and then take turns.
#pragma unroll 1
    for (int k = n - 1 - rank(); k + rank() >= 0; k -= 8) {
      const int i = greatest(k, 0);
      const Divisor<N> pivot = Divisor<N>::of(bands(1, i));
      const N first = i + 1 < n ? bands(0, i + 1) : zero, second = i + 2 < n ? bands(2, i) : zero;
      const N given = k >= 0 ? b(k, j) : zero;
      LACLI_FOR (turn, 0, 8) {
        const N x = pivot.divide(mul_sub(first, next, mul_sub(second, after, given)));
        if (rank() == turn && k >= 0) b(k, j) = x;
        after = next, next = shuffle(x, turn);
      }
    }
  }
  sync();
}

}  // namespace lacli::cuda::squad
