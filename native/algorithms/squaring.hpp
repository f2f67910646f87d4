// One step of repeated squaring, on X = N + diag(d) with a zero diagonal in N. A diagonal entry
// near 1 is known by its offset d - 1, so it keeps its digits however many squarings other entries
// have asked for: exp of diag(-1e-18, -1e6) has both of its entries right.
#pragma once

#include "core/matrix.hpp"

namespace lacli {

// Entry (i, j) of X², for i ≠ j, from those of N and N².
template <class S>
LACLI_INLINE S squared_entry(S entry, S of_square, S d_i, S d_j) {
  return mul_add(d_i + d_j, entry, of_square);
}

// The same on the diagonal. Returns the lanes in which this entry has not just grown or decayed,
// but turned or mixed with others. From then on each squaring doubles its error.
template <class S>
LACLI_INLINE Mask<S> square_diagonal_entry(S& d, S& offset, S of_square, Mask<S> lanes) {
  using R = Real<S>;
  const S one = constant<S>(1);
  const Mask<S> mixes = mul_add(imag(d), imag(d), abs1(of_square)) * R(64) > abs2(d);
  const S near = mul_add(offset, one + d, of_square), far = mul_add(d, d, of_square);
  const Mask<S> is_near = abs1(near) < R(0.5);
  d = select(lanes, select(is_near, one + near, far), d);
  offset = select(lanes, select(is_near, near, far - one), offset);
  return lanes && mixes;
}

// X = X² in these lanes, given N².
template <class S>
LACLI_KERNEL Mask<S> finish_square(Matrix<S> n, Matrix<S> square, Vector<S> d, Vector<S> offsets,
                                   Mask<S> lanes) {
  if (!n.runs_along_rows()) n = n.transposed(), square = square.transposed();
  for (int i = 0; i < n.rows; ++i) {
    const S d_i = d[i];
    for (int j = 0; j < n.cols; ++j) {
      n(i, j) = select(lanes, squared_entry(n(i, j), square(i, j), d_i, d[j]), n(i, j));
    }
    n(i, i) = constant<S>(0);
  }
  Mask<S> mixed = no_lanes<S>();
  for (int i = 0; i < n.rows; ++i) {
    const Mask<S> mixes = square_diagonal_entry(d[i], offsets[i], square(i, i), lanes);
    mixed = mixed || mixes;
  }
  return mixed;
}

// The steps from X = A to Aᵖ for a whole p ≥ 1: a squaring for each of its binary digits, and a
// product with A for each 1. Calls step(whether it squares, whether it is the last) while that
// returns true, and returns whether it always has.
template <class Step>
LACLI_INLINE bool for_power_steps(double p, Step step) {
  double digit = binade(p), rest = p - digit;
  for (bool owed = false; owed || digit > 1;) {
    const bool squares = !owed;
    if (squares) digit /= 2;
    owed = squares && rest >= digit;
    if (owed) rest -= digit;
    if (!step(squares, !owed && digit == 1)) return false;
  }
  return true;
}

}  // namespace lacli
