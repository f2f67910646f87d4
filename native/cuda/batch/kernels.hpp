// The factorizations of a batch, as the Kernels of core/kernels.hpp: our own kernels or, for large
// matrices, NVIDIA's libraries.
#pragma once

#include "cuda/batch/function_twins.hpp"
#include "cuda/batch/twins.hpp"
#include "cuda/kernels/factorizations.hpp"
#include "cuda/libraries/solvers.hpp"

namespace lacli::cuda {

template <class S>
struct BatchKernels {
  using R = Real<S>;
  using C = Complex<R>;
  using N = Number<S>;

  GroupBase<S>& group;
  const bool libraries = Session::current().use_libraries;

  Mask<S> lu(Matrix<S> a, Vector<R> pivots) {
    if (libraries) return {measured<S>(Solvers<N>::lu, a, pivots)};
    Direct<N>::lu(a, pivots);
    return no_lanes<S>();
  }

  R cholesky(Matrix<S> a) {
    const R failure(0);
    libraries ? Solvers<N>::cholesky(a, failure) : Direct<N>::cholesky(a, failure);
    return failure;
  }

  void solve_triangular(Matrix<S> t, bool lower, bool unit_diagonal, Matrix<S> b) {
    if (libraries && Solvers<N>::solve_triangular(t, lower, unit_diagonal, b)) return;
    if (!lower) t = t.reversed(), b = b.rows_reversed();
    Direct<N>::solve_lower(t, unit_diagonal, b);
  }

  void invert_upper(Matrix<S> t, Matrix<S> x) {
    set_identity(x);
    solve_triangular(t, false, false, x);
  }

  R inverse_norm(Matrix<S> factors, bool positive) {
    const Matrix<S> x = group.arena.template row_major<S>(factors.rows, factors.rows);
    set_identity(x);
    solve_triangular(factors, true, !positive, x);
    if (positive) conjugate(factors);
    solve_triangular(positive ? factors.transposed() : factors, false, false, x);
    return scaled_norm(group.arena, x, R(1), false);
  }

  template <class A, class X, GemmUpdate Update = Assign>
  void gemm(Matrix<A> a, Matrix<X> b, Matrix<X> c, Update update = {}, Pattern pattern = {}) {
    if (c.rows == 0 || c.cols == 0) return;
    if constexpr (std::is_same_v<A, X>) {
      const ProductOptions options{.subtract = std::is_same_v<Update, Subtract>,
                                   .lower_only = pattern == Pattern::lower_half};
      Products<Number<X>>::multiply(a, b, c, options);
    } else {
      const Matrix<X> promoted = group.arena.template row_major<X>(a.rows, a.cols);
      copy(a, promoted);
      gemm(promoted, b, c, update, pattern);
    }
  }

  void qr(Matrix<S> a, Vector<S> tau) {
    if (!libraries) return Reflectors<N>::qr(a, tau);
    group.fail(measured<S>(Solvers<N>::qr, a, tau) != R(0), info::retry);
  }

  void form_q(Matrix<S> v, Vector<S> tau, Matrix<S> q) {
    if (libraries) return Solvers<N>::form_q(v, tau, q);
    Reflectors<N>::apply_q(v, tau, q, Product::on_identity);
  }

  static constexpr int reflector_block = 1;
  void blocked_qr(Matrix<S> a, Matrix<S> t) { qr(a, t.row(0)); }
  void apply_q(Matrix<S> v, Matrix<S> t, bool adjoint, Matrix<S> x) {
    Reflectors<N>::apply_q(v, t, x, adjoint ? Product::adjoint : Product::plain);
  }

  void tridiagonalize(Matrix<S> a, Vector<R> d, Vector<R> e, Vector<S> tau) {
    if (!libraries || a.rows == 1) return Reflectors<N>::tridiagonalize(a, d, e, tau);
    // sytrd squares without scaling.
    const R factor = unit_scale(largest_binade(a));
    scale(a, factor);
    group.fail(measured<S>(Solvers<N>::tridiagonalize, a, d, e, tau) != R(0), info::retry);
    scale(as_row(d), R(1) / factor), scale(as_row(e), R(1) / factor);
    copy(as_row(d), as_row(a.diagonal())), copy(as_row(e), as_row(a.from(1, 0).diagonal()));
  }

  void hessenberg(Matrix<S> a, int low, int high, Vector<S> tau) {
    Reflectors<N>::hessenberg(a, low, high, tau);
  }

  R eigh(Matrix<S> a, bool descending, int vectors, Vector<R> w, Matrix<S>& v) {
    if (vectors) v = group.arena.template row_major<S>(a.rows, a.rows);
    const R stuck = libraries ? measured<S>(Solvers<N>::eigh, a, descending, w, v)
                              : measured<S>(Rotations<N>::eigh, a, descending, vectors, w, v);
    if (vectors) v = v.columns(0, vectors);
    return stuck;
  }

  R svd(Matrix<S> a, int vectors, Matrix<S> u, Vector<R> s, Matrix<S> vh, bool rank) {
    if (libraries) return measured<S>(Solvers<N>::svd, a, u, s, vh, rank);
    return measured<S>(Rotations<N>::svd, a, vectors, u, s, vh);
  }

  // With all vectors, and for a rank.
  R svd_in_lanes(Mask<S> lanes, Matrix<S> a, Matrix<S> u, Vector<R> s, Matrix<S> vh) {
    if (libraries) return select(lanes, svd(a, a.cols, u, s, vh, true), R(0));
    return measured<S>(SomeLanes<N>::svd, lanes.truth, a, u, s, vh);
  }

  R schur(Matrix<S> a, bool whole, Matrix<S> z) {
    return measured<S>(Schur<N>::schur, a, whole, z);
  }

  Mask<S> balance(Matrix<S> a, Vector<R> d) { return {measured<S>(Schur<N>::balance, a, d)}; }

  R eig(Matrix<S> a, Vector<C> w, Matrix<C> right, Matrix<C> left) {
    if (libraries && !left) return measured<S>(Solvers<N>::eig, a, w, right);
    const bool vectors = right || left;
    const Matrix<S> z = vectors ? group.arena.template row_major<S>(a.rows, a.rows) : Matrix<S>{};
    const R stuck = schur(a, vectors, z);
    schur_eigenvalues(a, w);
    if (vectors) Eigenvectors<N>::from_schur(a, z, w, right, left);
    return stuck;
  }
};

}  // namespace lacli::cuda
