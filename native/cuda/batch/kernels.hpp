// The factorizations of a batch, under the names of algorithms/kernels.hpp: our own kernels or, for
// large matrices, NVIDIA's libraries.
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
  using Library = Solvers<N>;
  static constexpr bool has_rare_options = false;

  GroupBase<S>& group;
  const bool libraries = Session::current().use_libraries;

  Mask<S> lu(Matrix<S> a, Vector<R> pivots) {
    if (!libraries) {
      Direct<N>::lu(stack(a), stack(pivots));
      return no_lanes<S>();
    }
    return {measured<S>([&](auto extreme) { Library::lu(stack(a), stack(pivots), extreme); })};
  }

  R cholesky(Matrix<S> a) {
    return measured<S>([&](auto failure) {
      libraries ? Library::cholesky(stack(a), failure) : Direct<N>::cholesky(stack(a), failure);
    });
  }

  void solve_triangular(Matrix<S> t, bool lower, bool unit_diagonal, Matrix<S> b) {
    if (libraries && Library::solve_triangular(stack(t), lower, unit_diagonal, stack(b))) return;
    if (!lower) t = t.reversed(), b = b.rows_reversed();
    Direct<N>::solve_lower(stack(t), unit_diagonal, stack(b));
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

  void multiply_transposed(Matrix<S> a, Matrix<S> b, Matrix<S> c) {
    Direct<N>::multiply(stack(a.transposed()), stack(b), stack(c));
  }

  void qr(Matrix<S> a, Vector<S> tau) {
    if (!libraries) return Reflectors<N>::qr(stack(a), stack(tau));
    retry_where([&](auto doubtful) { Library::qr(stack(a), stack(tau), doubtful); });
  }

  void form_q(Matrix<S> v, Vector<S> tau, Matrix<S> q) {
    if (libraries) return Library::form_q(stack(v), stack(tau), stack(q));
    Reflectors<N>::apply_q(stack(v), stack(tau), stack(q), Product::on_identity);
  }

  static constexpr int reflector_block = 1;
  void blocked_qr(Matrix<S> a, Matrix<S> t) { qr(a, t.row(0)); }
  void apply_q(Matrix<S> v, Matrix<S> t, bool adjoint, Matrix<S> x) {
    Reflectors<N>::apply_q(stack(v), stack(t), stack(x),
                           adjoint ? Product::adjoint : Product::plain);
  }

  void tridiagonalize(Matrix<S> a, Vector<R> d, Vector<R> e, Vector<S> tau) {
    if (!libraries || a.rows == 1)
      return Reflectors<N>::tridiagonalize(stack(a), stack(d), stack(e), stack(tau));
    // sytrd squares without scaling.
    const R factor = unit_scale(largest_binade(a));
    scale(a, factor);
    retry_where([&](auto doubtful) {
      Library::tridiagonalize(stack(a), stack(d), stack(e), stack(tau), doubtful);
    });
    scale(as_row(d), R(1) / factor), scale(as_row(e), R(1) / factor);
    copy(as_row(d), as_row(a.diagonal())), copy(as_row(e), as_row(a.from(1, 0).diagonal()));
  }

  void hessenberg(Matrix<S> a, int low, int high, Vector<S> tau) {
    Reflectors<N>::hessenberg(stack(a), low, high, stack(tau));
  }

  R eigh(Matrix<S> a, bool descending, int vectors, Vector<R> w, Matrix<S>& v) {
    if (vectors) v = group.arena.template row_major<S>(a.rows, a.rows);
    const R stuck = measured<S>([&](auto stuck) {
      if (libraries) return Library::eigh(stack(a), descending, stack(w), stack(v), stuck);
      Rotations<N>::eigh(stack(a), descending, vectors, stack(w), stack(v), stuck);
    });
    if (vectors) v = v.columns(0, vectors);
    return stuck;
  }

  R svd(Matrix<S> a, int vectors, Matrix<S> u, Vector<R> s, Matrix<S> vh, bool rank = false) {
    return measured<S>([&](auto stuck) {
      if (libraries) return Library::svd(stack(a), stack(u), stack(s), stack(vh), rank, stuck);
      Rotations<N>::svd(stack(a), vectors, stack(u), stack(s), stack(vh), stuck);
    });
  }

  R schur(Matrix<S> a, bool whole, Matrix<S> z) {
    return measured<S>([&](auto stuck) { Schur<N>::schur(stack(a), whole, stack(z), stuck); });
  }

  Mask<S> balance(Matrix<S> a, Vector<R> d) {
    return {measured<S>([&](auto changed) { Schur<N>::balance(stack(a), stack(d), changed); })};
  }

  R eig(Matrix<S> a, Vector<C> w, Matrix<C> right, Matrix<C> left) {
    if (libraries && !left) {
      return measured<S>(
          [&](auto stuck) { Library::eig(stack(a), stack(w), stack(right), stuck); });
    }
    const bool vectors = right || left;
    const Matrix<S> z = vectors ? group.arena.template row_major<S>(a.rows, a.rows) : Matrix<S>{};
    const R stuck = schur(a, vectors, z);
    schur_eigenvalues(a, w);
    if (vectors)
      Eigenvectors<N>::from_schur(stack(a), stack(z), stack(w), stack(right), stack(left));
    return stuck;
  }

  // The largest ‖A v - w v‖₁ of a column.
  R eigenvector_residual(Matrix<S> a, Matrix<C> v, Vector<C> w) {
    return measured<S>(
        [&](auto worst) { Eigenvectors<N>::residual(stack(a), stack(v), stack(w), worst); });
  }

 private:
  template <class Measure>
  void retry_where(Measure measure) {
    group.fail(measured<S>(measure) != R(0), info::retry);
  }
};

}  // namespace lacli::cuda
