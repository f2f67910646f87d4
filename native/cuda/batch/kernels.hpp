// The factorizations of a batch, as the Kernels of core/kernels.hpp: our own kernels or, for large
// matrices, NVIDIA's libraries.
#pragma once

#include "cuda/batch/frame.hpp"
#include "cuda/batch/systems.hpp"
#include "cuda/kernels/direct.hpp"
#include "cuda/kernels/reflectors.hpp"
#include "cuda/kernels/rotations.hpp"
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
    if (!libraries) {
      Direct<N>::lu(batch(a), batch(pivots));
      return no_lanes<S>();
    }
    return {measured<S>([&](auto extreme) { Solvers<N>::lu(batch(a), batch(pivots), extreme); })};
  }

  R cholesky(Matrix<S> a) {
    return measured<S>([&](auto failure) {
      libraries ? Solvers<N>::cholesky(batch(a), failure) : Direct<N>::cholesky(batch(a), failure);
    });
  }

  void solve_triangular(Matrix<S> t, bool lower, bool unit_diagonal, Matrix<S> b) {
    if (libraries && Solvers<N>::solve_triangular(batch(t), lower, unit_diagonal, batch(b))) return;
    if (!lower) t = t.reversed(), b = b.rows_reversed();
    Direct<N>::solve_lower(batch(t), unit_diagonal, batch(b));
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

  template <class A, class X, class Update = Assign>
  void gemm(Matrix<A> a, Matrix<X> b, Matrix<X> c, Update update = {}) {
    if (c.rows == 0 || c.cols == 0) return;
    if constexpr (std::is_same_v<A, X>) {
      const ProductOptions options{.subtract = std::is_same_v<Update, Subtract>};
      Direct<Number<X>>::multiply(batch(a), batch(b), batch(c), options);
    } else {
      const Matrix<X> promoted = group.arena.template row_major<X>(a.rows, a.cols);
      copy(a, promoted);
      gemm(promoted, b, c, update);
    }
  }

  void qr(Matrix<S> a, Vector<S> tau) {
    if (!libraries) return Reflectors<N>::qr(batch(a), batch(tau));
    retry_where([&](auto doubtful) { Solvers<N>::qr(batch(a), batch(tau), doubtful); });
  }

  void form_q(Matrix<S> v, Vector<S> tau, Matrix<S> q) {
    if (libraries) return Solvers<N>::form_q(batch(v), batch(tau), batch(q));
    Reflectors<N>::apply_q(batch(v), batch(tau), batch(q), Product::on_identity);
  }

  static constexpr int reflector_block = 1;
  void blocked_qr(Matrix<S> a, Matrix<S> t) { qr(a, t.row(0)); }
  void apply_q(Matrix<S> v, Matrix<S> t, bool adjoint, Matrix<S> x) {
    Reflectors<N>::apply_q(batch(v), batch(t), batch(x),
                           adjoint ? Product::adjoint : Product::plain);
  }

  void tridiagonalize(Matrix<S> a, Vector<R> d, Vector<R> e, Vector<S> tau) {
    if (!libraries || a.rows == 1)
      return Reflectors<N>::tridiagonalize(batch(a), batch(d), batch(e), batch(tau));
    // sytrd squares without scaling.
    const R factor = unit_scale(largest_binade(a));
    scale(a, factor);
    retry_where([&](auto doubtful) {
      Solvers<N>::tridiagonalize(batch(a), batch(d), batch(e), batch(tau), doubtful);
    });
    scale(as_row(d), R(1) / factor), scale(as_row(e), R(1) / factor);
    copy(as_row(d), as_row(a.diagonal())), copy(as_row(e), as_row(a.from(1, 0).diagonal()));
  }

  void hessenberg(Matrix<S> a, int low, int high, Vector<S> tau) {
    Reflectors<N>::hessenberg(batch(a), low, high, batch(tau));
  }

  R eigh(Matrix<S> a, bool descending, int vectors, Vector<R> w, Matrix<S>& v) {
    if (vectors) v = group.arena.template row_major<S>(a.rows, a.rows);
    const R stuck = measured<S>([&](auto stuck) {
      if (libraries) return Solvers<N>::eigh(batch(a), descending, batch(w), batch(v), stuck);
      Rotations<N>::eigh(batch(a), descending, vectors, batch(w), batch(v), stuck);
    });
    if (vectors) v = v.columns(0, vectors);
    return stuck;
  }

  R svd(Matrix<S> a, int vectors, Matrix<S> u, Vector<R> s, Matrix<S> vh, bool rank) {
    return measured<S>([&](auto stuck) {
      if (libraries) return Solvers<N>::svd(batch(a), batch(u), batch(s), batch(vh), rank, stuck);
      Rotations<N>::svd(batch(a), vectors, batch(u), batch(s), batch(vh), stuck);
    });
  }

  R schur(Matrix<S> a, bool whole, Matrix<S> z) {
    return measured<S>([&](auto stuck) { Schur<N>::schur(batch(a), whole, batch(z), stuck); });
  }

  Mask<S> balance(Matrix<S> a, Vector<R> d) {
    return {measured<S>([&](auto changed) { Schur<N>::balance(batch(a), batch(d), changed); })};
  }

  R eig(Matrix<S> a, Vector<C> w, Matrix<C> right, Matrix<C> left) {
    if (libraries && !left) {
      return measured<S>(
          [&](auto stuck) { Solvers<N>::eig(batch(a), batch(w), batch(right), stuck); });
    }
    const bool vectors = right || left;
    const Matrix<S> z = vectors ? group.arena.template row_major<S>(a.rows, a.rows) : Matrix<S>{};
    const R stuck = schur(a, vectors, z);
    schur_eigenvalues(a, w);
    if (vectors)
      Eigenvectors<N>::from_schur(batch(a), batch(z), batch(w), batch(right), batch(left));
    return stuck;
  }

 private:
  template <class Measure>
  void retry_where(Measure measure) {
    group.fail(measured<S>(measure) != R(0), info::retry);
  }
};

}  // namespace lacli::cuda
