// Our own factorizations, as the Kernels of core/kernels.hpp.
#pragma once

#include "algorithms/cholesky.hpp"
#include "algorithms/eig.hpp"
#include "algorithms/eigh.hpp"
#include "algorithms/inverse.hpp"
#include "algorithms/lu.hpp"
#include "algorithms/qr.hpp"
#include "algorithms/svd.hpp"
#include "algorithms/tiny/spectral.hpp"

namespace lacli {

template <class S>
struct OwnKernels {
  using R = Real<S>;
  using C = Complex<R>;

  Arena& arena;

  template <class A, class X, GemmUpdate Update = Assign>
  LACLI_INLINE void gemm(Matrix<A> a, Matrix<X> b, Matrix<X> c, Update = {}, Pattern pattern = {}) {
    const int subdiagonals = pattern == Pattern::upper              ? 0
                             : pattern == Pattern::hessenberg_right ? 1
                                                                    : b.rows;
    multiply<Update>(a, b, c, subdiagonals, pattern);
  }
  LACLI_INLINE Mask<S> lu(Matrix<S> a, Vector<R> pivots) {
    lacli::lu(a, pivots);
    return no_lanes<S>();
  }
  LACLI_INLINE R cholesky(Matrix<S> a) { return lacli::cholesky(arena, a); }
  LACLI_INLINE void solve_triangular(Matrix<S> t, bool lower, bool unit_diagonal, Matrix<S> b) {
    lacli::solve_triangular(arena, t, lower, unit_diagonal, b);
  }
  LACLI_INLINE void invert_upper(Matrix<S> t, Matrix<S> x) {
    invert_triangular(arena, t, false, false, x);
  }
  LACLI_INLINE R inverse_norm(Matrix<S> factors, bool positive) {
    return lacli::inverse_norm(arena, factors, positive);
  }
  LACLI_INLINE void qr(Matrix<S> a, Vector<S> tau) { lacli::qr(a, tau); }
  LACLI_INLINE void form_q(Matrix<S> v, Vector<S> tau, Matrix<S> q) { lacli::form_q(v, tau, q); }
  static constexpr int reflector_block = 1;
  LACLI_INLINE void blocked_qr(Matrix<S> a, Matrix<S> t) { lacli::qr(a, t.row(0)); }
  LACLI_INLINE void apply_q(Matrix<S> v, Matrix<S> t, bool adjoint, Matrix<S> x) {
    adjoint ? lacli::apply_q<true>(v, t.row(0), x) : lacli::apply_q<false>(v, t.row(0), x);
  }
  LACLI_INLINE void tridiagonalize(Matrix<S> a, Vector<R> d, Vector<R> e, Vector<S> tau) {
    lacli::tridiagonalize(arena, a, d, e, tau);
  }
  LACLI_INLINE void hessenberg(Matrix<S> a, int low, int high, Vector<S> tau) {
    lacli::hessenberg(arena, a, low, high, tau);
  }
  LACLI_INLINE R eigh(Matrix<S> a, bool descending, int vectors, Vector<R> w, Matrix<S>& v) {
    if constexpr (has_tiny_kernels<S>) {
      if (is_tiny(a)) return tiny_eigh(arena, a, descending, vectors, w, v);
    }
    return lacli::eigh(arena, a, descending, vectors, w, v);
  }
  LACLI_INLINE R svd(Matrix<S> a, int vectors, Matrix<S> u, Vector<R> s, Matrix<S> vh, bool) {
    if constexpr (has_tiny_kernels<S>) {
      if (is_tiny(a)) return tiny_svd(a, u, s, vh);
    }
    return lacli::svd(arena, a, vectors, u, s, vh);
  }
  LACLI_INLINE R schur(Matrix<S> a, bool whole, Matrix<S> z) {
    return lacli::schur(arena, a, whole, z);
  }
  LACLI_INLINE Mask<S> balance(Matrix<S> a, Vector<R> d) { return lacli::balance(a, d); }
  LACLI_INLINE R eig(Matrix<S> a, Vector<C> w, Matrix<C> right, Matrix<C> left) {
    if constexpr (has_tiny_kernels<S> && !is_complex<S>) {
      if (a.rows == 2) return tiny_eig(arena, a, w, right, left);
    }
    return lacli::eig(arena, a, w, right, left);
  }
};

}  // namespace lacli
