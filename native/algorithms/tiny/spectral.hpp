// The tiny kernels behind the contracts of `eigh`, `svd` and `eig`.
#pragma once

#include "algorithms/eig.hpp"
#include "algorithms/tiny/eig.hpp"
#include "algorithms/tiny/jacobi.hpp"
#include "algorithms/tiny/svd.hpp"

namespace lacli {

// Compiled once, for the frames and for their shortcuts.
template <class S, int N>
LACLI_KERNEL Mask<S> call_jacobi_eigh(const Fixed<S, N>& a, bool descending, bool vectors,
                                      Fixed<Real<S>, 1, N>& w, Fixed<S, N>& v) {
  Fixed<Real<S>, 1, N> own_w;
  Fixed<S, N> own_v;
  // At order 4, V would only push the rest out of the registers.
  const Mask<S> stuck = jacobi_eigh(a, descending, vectors, own_w, N < 4 ? own_v : v);
  w = own_w;
  if (vectors && N < 4) v = own_v;
  return stuck;
}

template <class S>
LACLI_FN Real<S> tiny_eigh(Arena& arena, Matrix<S> a, bool descending, int vectors,
                           Vector<Real<S>> w, Matrix<S>& v) {
  using R = Real<S>;
  return with_tiny_order<largest_tiny_order<S>>(a.rows, [&]<int N>(Size<N>) {
    Fixed<S, N> lower, &all = *arena.take<Fixed<S, N>>(1);
    Fixed<R, 1, N> values;
    lower.load(a);
    const Mask<S> stuck = call_jacobi_eigh(lower, descending, vectors > 0, values, all);
    values.store(as_row(w));
    v = vectors ? all.view().columns(0, vectors) : Matrix<S>{};
    return select(stuck, R(1), R(0));
  });
}

template <class S>
LACLI_FN Real<S> tiny_svd(Matrix<S> a, Matrix<S> u, Vector<Real<S>> s, Matrix<S> vh) {
  using R = Real<S>;
  return with_tiny_order<largest_tiny_order<S>>(a.rows, [&]<int N>(Size<N>) {
    Fixed<S, N> left, right;
    Fixed<R, 1, N> values;
    left.load(a);
    const Mask<S> stuck = fixed_svd(left, bool(u) || bool(vh), values, right);
    values.store(as_row(s));
    if (u) copy(left.view(), u);
    if (vh) conjugate(right.view()), copy(right.view().transposed(), vh);
    return select(stuck, R(1), R(0));
  });
}

// For a real matrix of order 2.
template <class R, class C = Complex<R>>
LACLI_FN R tiny_eig(Arena& arena, Matrix<R> a, Vector<C> w, Matrix<C> right, Matrix<C> left) {
  Fixed<R, 2> held;
  held.load(a);
  ClosedEig<R> closed(held);
  const Mask<R> suits = closed.size > R(closed.least_size);
  const R stuck = any_lane(!suits) ? eig(arena, a, w, right, left) : R(0);
  copy_lanes(closed.values.view(), suits, as_row(w));
  if (right) copy_lanes(closed.vectors(false).view(), suits, right);
  if (left) copy_lanes(closed.vectors(true).view(), suits, left);
  return stuck;
}

}  // namespace lacli
