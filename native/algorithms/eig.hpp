// Eigenvectors from the Schur form, by back substitution.
#pragma once

#include "algorithms/schur.hpp"

namespace lacli {

// Eigenvector j of the upper triangular T, which is of about unit size.
template <class R>
LACLI_INLINE void triangular_eigenvector(Matrix<Complex<R>> t, int j, Vector<Complex<R>> column) {
  using C = Complex<R>;
  using L = LimitsOf<R>;
  const C value = t(j, j);
  // Equal eigenvalues are moved apart by less than rounding has already done.
  const R floor = larger(abs1(value) * R(L::eps), R(2 * L::small));
  for (int i = 0; i < j; ++i) column[i] = -t(i, j);
  column[j] = constant<C>(1);
  fill(column.from(j + 1), 0);
  for (int i = j - 1; i >= 0; --i) {
    const C gap = t(i, i) - value;
    C entry = column[i] * reciprocal(select(abs1(gap) < floor, C(floor), gap));
    column[i] = entry;
    const Mask<R> grown = binade(entry) > R(0x1p24);
    if (any_lane(grown)) [[unlikely]] {
      rescale(column.slice(0, j + 1), grown);
      entry = column[i];
    }
    for (int k = 0; k < i; ++k) column[k] = mul_sub(t(k, i), entry, column[k]);
  }
}

// All of them, as the columns of the upper triangular X.
template <class R>
LACLI_KERNEL void triangular_eigenvectors(Matrix<Complex<R>> t, Matrix<Complex<R>> x) {
  for (int j = 0; j < t.rows; ++j) triangular_eigenvector(t, j, x.col(j));
}

// Turns rows 0 and 1 of A by G = [c is; is c], which is symmetric, and whose inverse has -s.
template <class R>
LACLI_INLINE void turn_by_imaginary(Rotation<R> g, Matrix<Complex<R>> a) {
  for (int j = 0; j < a.cols; ++j) {
    Complex<R> x = a(0, j), y = a(1, j);
    g.apply(y.im, x.re), g.apply(x.im, y.re);
    a(0, j) = x, a(1, j) = y;
  }
}

// T = G T Gᴴ makes a real Schur form, held as complex, triangular; such a G turns each 2×2 block.
template <class R>
LACLI_KERNEL void split_blocks(Matrix<Complex<R>> t, Vector<Complex<R>> w, Rotation<R>* turns) {
  for (int k = 0; k + 1 < t.rows; ++k) {
    if (!any_lane(w[k].im > R(0))) continue;
    // (i ω, c) is the eigenvector of a + i ω in the block [a b; c a].
    R unused;
    turns[k] = make_rotation(w[k].im > R(0), w[k].im, t(k + 1, k).re, unused);
    turn_by_imaginary(turns[k], t.from(k, k));
    turn_by_imaginary(turns[k].inverse(), t.block(0, k, k + 1, 2).transposed());
  }
  for (int k = 0; k < t.rows; ++k) t(k, k) = w[k];
}

// The eigenvalues of A, of about unit size, and its right and left eigenvectors, of any length;
// either may be absent. Returns 1 in the lanes that did not converge.
template <class S>
LACLI_FN Real<S> eig(Arena& arena, Matrix<S> a, Vector<Complex<Real<S>>> w,
                     Matrix<Complex<Real<S>>> right, Matrix<Complex<Real<S>>> left) {
  using R = Real<S>;
  using C = Complex<R>;
  const int n = a.rows;
  const bool vectors = bool(right) || bool(left);
  const Matrix<S> z = vectors ? arena.column_major<S>(n, n) : Matrix<S>{};
  const R stuck = schur(arena, a, vectors, z);
  schur_eigenvalues(a, w);
  if (!vectors) return stuck;

  Matrix<C> t;
  [[maybe_unused]] Rotation<R>* turns = nullptr;
  if constexpr (is_complex<S>) {
    t = a;
  } else {
    // Nothing reads below its subdiagonal.
    t = arena.column_major<C>(n, n);
    for (int j = 0; j < n; ++j)
      copy(a.block(0, j, least(j + 2, n), 1), t.block(0, j, least(j + 2, n), 1));
    split_blocks(t, w, turns = arena.take<Rotation<R>>(n));
  }
  const Matrix<C> x = arena.column_major<C>(n, n);
  for (int side = 0; side < 2; ++side) {
    if (!(side == 0 ? right : left)) continue;
    // Left eigenvectors are the conjugates of the right ones of Tᵀ, which reversed is upper again.
    triangular_eigenvectors(side == 0 ? t : t.transposed().reversed(),
                            side == 0 ? x : x.reversed());
    if (side == 1) conjugate(x);
    if constexpr (!is_complex<S>) {
      for (int k = 0; k + 1 < n; ++k) {
        if (!any_lane(w[k].im > R(0))) continue;
        turn_by_imaginary(turns[k].inverse(), side == 0 ? x.from(k, k) : x.block(k, 0, 2, k + 2));
      }
    }
    multiply(side == 0 ? z : z.cols_reversed(), side == 0 ? x : x.reversed(),
             side == 0 ? right : left.cols_reversed(), 1);
  }
  return stuck;
}

}  // namespace lacli
