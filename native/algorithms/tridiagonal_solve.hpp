// A X = B for tridiagonal A, by elimination with partial pivoting, as gtsv does it.
#pragma once

#include "core/matrix.hpp"

namespace lacli {

// x / y for any finite y. Dividing by zero gives zero.
template <class S>
LACLI_INLINE S quotient(S x, S y) {
  if constexpr (is_complex<S>) {
    return Divisor<S>::of(y).divide(x);
  } else {
    return select(is_zero(y), S(0), x / y);
  }
}

// One step of the elimination, which has left (p, q) of row k. Row k + 1 is (l, d, u).
template <class S>
struct BandStep {
  Mask<S> exchanged;
  // Row k of U.
  S pivot, next, beyond;
  S multiplier;

  LACLI_INLINE BandStep(S& p, S& q, S l, S d, S u)
      : exchanged(abs1(l) > abs1(p)),
        pivot(select(exchanged, l, p)),
        next(select(exchanged, d, q)),
        beyond(select(exchanged, u, constant<S>(0))),
        multiplier(quotient(select(exchanged, p, l), pivot)) {
    p = mul_sub(multiplier, next, select(exchanged, q, d));
    q = select(exchanged, -(multiplier * u), u);
  }

  // To rows k and k + 1 of a column of B.
  LACLI_INLINE void apply(S& upper, S& lower) const {
    const S first = upper, second = lower, kept = select(exchanged, second, first);
    upper = kept, lower = mul_sub(multiplier, kept, select(exchanged, first, second));
  }
};

// Column j of `bands` holds A(j-1, j), A(j, j) and A(j+1, j). Overwrites B with X, and the middle
// row of `bands` with the pivots.
template <class S>
LACLI_KERNEL void tridiagonal_solve(Matrix<S> bands, Matrix<S> b) {
  const int n = bands.cols;
  const Vector<S> above = bands.row(0), diagonal = bands.row(1), below = bands.row(2);
  const S zero = constant<S>(0);
  // Row k of U goes to diagonal[k], above[k + 1] and, for the entry that an exchange brings in,
  // below[k].
  S p = diagonal[0], q = n > 1 ? above[1] : zero;
  for (int k = 0; k + 1 < n; ++k) {
    const BandStep<S> step(p, q, below[k], diagonal[k + 1], k + 2 < n ? above[k + 2] : zero);
    diagonal[k] = step.pivot, above[k + 1] = step.next, below[k] = step.beyond;
    for (int j = 0; j < b.cols; ++j) step.apply(b(k, j), b(k + 1, j));
  }
  diagonal[n - 1] = p;

  for (int k = n - 1; k >= 0; --k) {
    const Divisor<S> pivot = Divisor<S>::of(diagonal[k]);
    for (int j = 0; j < b.cols; ++j) {
      S x = b(k, j);
      if (k + 2 < n) x = mul_sub(below[k], b(k + 2, j), x);
      if (k + 1 < n) x = mul_sub(above[k + 1], b(k + 1, j), x);
      b(k, j) = pivot.divide(x);
    }
  }
}

}  // namespace lacli
