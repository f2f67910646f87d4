// The SVD of a tiny matrix by Jacobi's method, however graded or singular it is.
#pragma once

#include "algorithms/tiny/jacobi.hpp"
#include "algorithms/tiny/pivoted.hpp"

namespace lacli {

// Compiled once, for the frames and for their shortcuts.
template <class S, int N>
LACLI_KERNEL Mask<S> call_jacobi_svd(Fixed<S, N>& a, bool vectors, Fixed<Real<S>, 1, N>& s,
                                     Fixed<S, N>& v) {
  Fixed<Real<S>, 1, N> own_s;
  Fixed<S, N> own_a = a, own_v;
  const Mask<S> stuck = jacobi_svd(own_a, vectors, own_s, own_v);
  s = own_s;
  if (vectors) a = own_a, v = own_v;
  return stuck;
}

// The `hard` lanes turn the columns of Rᴴ, so their two factors come out in each other's place.
template <class S, int N>
LACLI_KERNEL Mask<S> preconditioned_svd(Fixed<S, N>& a, const Mask<S>& hard, bool vectors,
                                        Fixed<Real<S>, 1, N>& s, Fixed<S, N>& v) {
  PivotedRows<S, N> rows(a);
  for (int i = 0; i < N; ++i) {
    LACLI_FOR (j, 0, N) a(i, j) = select(hard, conj(rows.r(j, i)), a(i, j));
  }
  const Mask<S> stuck = call_jacobi_svd(a, vectors, s, v);
  Fixed<Real<S>, 1, N> weighed = s;
  rows.weigh(weighed);
  LACLI_FOR (j, 0, N) s[j] = select(hard, weighed[j], s[j]);
  if (!vectors) return stuck;
  Fixed<S, N> u = v;
  rows.restore(u);
  for (int i = 0; i < N; ++i) {
    LACLI_FOR (j, 0, N) {
      v(i, j) = select(hard, a(i, j), v(i, j)), a(i, j) = select(hard, u(i, j), a(i, j));
    }
  }
  return stuck;
}

// A = U diag(s) Vᴴ for A of about unit size, which U overwrites. Returns the lanes that did not
// converge.
template <class S, int N>
LACLI_INLINE Mask<S> fixed_svd(Fixed<S, N>& a, bool vectors, Fixed<Real<S>, 1, N>& s,
                               Fixed<S, N>& v) {
  const Mask<S> hard = !suits_jacobi_svd(a);
  return any_lane(hard) ? preconditioned_svd(a, hard, vectors, s, v)
                        : call_jacobi_svd(a, vectors, s, v);
}

// The contract of `bidiagonal_svd`.
template <int N, class S, class R>
LACLI_INLINE Mask<R> tiny_bidiagonal_svd(Vector<R> d, Vector<R> e, Matrix<S> u, Vector<R> s,
                                         Matrix<S> v) {
  Fixed<R, N> left, right;
  Fixed<R, 1, N> values;
  left.each([&](R& x, int i, int j) LACLI_LAMBDA { x = j == i ? d[i] : j == i + 1 ? e[i] : R(0); });
  const Mask<R> stuck = fixed_svd(left, bool(u) || bool(v), values, right);
  values.store(as_row(s));
  if (u) copy(left.view(), u);
  if (v) copy(right.view(), v);
  return stuck;
}

}  // namespace lacli
