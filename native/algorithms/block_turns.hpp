// The unitary G that makes a real Schur form triangular: Gᴴ T G. A standard block [a b; c a] gets
// G = [p iq; iq p] with p² : q² = |b| : |c|, and becomes [a + iω, b + c; 0, a - iω], ω² = -b c.
// `turns` holds p and q in the column of a block's first row, and 1 and 0 in all others.
#pragma once

#include "core/matrix.hpp"

namespace lacli {

// Which entries of a matrix may be other than zero, if T's blocks are counted to its diagonal.
enum class Extent { all, from_diagonal, to_diagonal };

template <class R>
LACLI_FN void find_turns(Matrix<R> t, Matrix<R> turns) {
  for (int k = 0; k + 1 < t.rows; ++k) {
    const R b = t(k, k + 1), c = t(k + 1, k);
    const Mask<R> is_block = c != R(0);
    turns(0, k) = R(1), turns(1, k) = R(0);
    if (!any_lane(is_block)) continue;
    const R sum = select(is_block, magnitude(b) + magnitude(c), R(1));
    turns(0, k) = select(is_block, times_sign(root(magnitude(b) / sum), b), R(1));
    turns(1, k) = root(magnitude(c) / sum);
  }
}

// X = G X, or Gᴴ X. G is symmetric, so the transpose of X gives X G or X Gᴴ.
template <class R>
LACLI_KERNEL void turn_rows(Matrix<Complex<R>> x, Matrix<R> turns, bool adjoint, Extent extent) {
  for (int k = 0; k + 1 < x.rows; ++k) {
    const R p = turns(0, k), q = adjoint ? -turns(1, k) : turns(1, k);
    if (!any_lane(q != R(0))) continue;
    const int end = extent == Extent::to_diagonal ? k + 2 : x.cols;
    for (int j = extent == Extent::from_diagonal ? k : 0; j < end; ++j) {
      const Complex<R> u = x(k, j), v = x(k + 1, j);
      x(k, j) = {mul_sub(q, v.im, p * u.re), mul_add(q, v.re, p * u.im)};
      x(k + 1, j) = {mul_sub(q, u.im, p * v.re), mul_add(q, u.re, p * v.im)};
    }
  }
}

// Writes the turned blocks of T from their formula, which has none of the errors of turning.
template <class R>
LACLI_FN void set_turned_blocks(Matrix<R> t, Matrix<Complex<R>> turned) {
  using C = Complex<R>;
  for (int k = 0; k + 1 < t.rows; ++k) {
    const R b = t(k, k + 1), c = t(k + 1, k);
    const Mask<R> is_block = c != R(0);
    if (!any_lane(is_block)) continue;
    const C eigenvalue(t(k, k), root(magnitude(b)) * root(magnitude(c)));
    turned(k, k) = select(is_block, eigenvalue, turned(k, k));
    turned(k + 1, k + 1) = select(is_block, conj(eigenvalue), turned(k + 1, k + 1));
    turned(k, k + 1) = select(is_block, C(b + c), turned(k, k + 1));
    turned(k + 1, k) = constant<C>(0);
  }
}

}  // namespace lacli
