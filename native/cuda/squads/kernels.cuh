// The factorizations of a squad, as the Kernels of core/kernels.hpp.
#pragma once

#include "cuda/squads/direct.cuh"
#include "cuda/squads/spectral.cuh"
#include "cuda/squads/system_twins.cuh"

namespace lacli::cuda {

template <class S>
struct SquadKernels {
  using R = Real<S>;
  using C = Complex<R>;
  using N = PlainOf<S>;

  Arena& arena;

  template <class A, class X, GemmUpdate Update = Assign>
  __device__ void gemm(Matrix<A> a, Matrix<X> b, Matrix<X> c, Update = {}, Pattern = {}) {
    squad::multiply<Update>(sheet(a), sheet(b), sheet(c), packets(a.cols));
  }

  __device__ Mask<S> lu(Matrix<S> a, Vector<R> pivots) {
    squad::lu(sheet(a), sheet(pivots), packets(greatest(a.cols, squad::panel)));
    return no_lanes<S>();
  }

  __device__ R cholesky(Matrix<S> a) { return R(squad::cholesky(sheet(a), packets(a.rows))); }

  __device__ void solve_triangular(Matrix<S> t, bool lower, bool unit_diagonal, Matrix<S> b) {
    if (!lower) t = t.reversed(), b = b.rows_reversed();
    if (squad::has_few_columns(b.rows, b.cols)) {
      squad::solve_by_rows(sheet(t), unit_diagonal, sheet(b));
    } else {
      squad::solve_by_columns(sheet(t), unit_diagonal, sheet(b), packets(t.rows));
    }
  }

  __device__ void invert_upper(Matrix<S> t, Matrix<S> x) {
    set_identity(x);
    solve_triangular(t, false, false, x);
  }

  __device__ R inverse_norm(Matrix<S> factors, bool positive) {
    const Matrix<S> x = arena.template row_major<S>(factors.rows, factors.rows);
    set_identity(x);
    solve_triangular(factors, true, !positive, x);
    if (positive) conjugate(factors);
    solve_triangular(positive ? factors.transposed() : factors, false, false, x);
    return scaled_norm(arena, x, R(1), false);
  }

  __device__ void qr(Matrix<S> a, Vector<S> tau) { squad::qr(arena, sheet(a), sheet(tau)); }

  __device__ void form_q(Matrix<S> v, Vector<S> tau, Matrix<S> q) {
    set_identity(q);
    squad::apply_q(sheet(v), sheet(tau), false, sheet(q));
  }

  static constexpr int reflector_block = 1;
  __device__ void blocked_qr(Matrix<S> a, Matrix<S> t) { qr(a, t.row(0)); }
  __device__ void apply_q(Matrix<S> v, Matrix<S> t, bool adjoint, Matrix<S> x) {
    squad::apply_q(sheet(v), sheet(t), adjoint, sheet(x));
  }

  __device__ R eigh(Matrix<S> a, bool descending, int vectors, Vector<R> w, Matrix<S>& v) {
    v = arena.template row_major<S>(vectors ? a.rows : 0, a.rows);
    mirror_lower(a);
    const bool converged = squad::eigh(arena, sheet(a), descending, sheet(w), sheet(v));
    v.cols = vectors;
    return R(converged ? 0 : 1);
  }

  __device__ R svd(Matrix<S> a, int, Matrix<S> u, Vector<R> s, Matrix<S> vh, bool rank) {
    // The frames that ask for a rank do so in several places, and seldom get there.
    const bool converged =
        rank ? svd_apart(arena, sheet(a), sheet(u), sheet(s), sheet(vh.transposed()))
             : squad::svd(arena, sheet(a), sheet(u), sheet(s), sheet(vh.transposed()));
    return R(converged ? 0 : 1);
  }

  // The frames that need these do not run in squads.
  void tridiagonalize(Matrix<S>, Vector<R>, Vector<R>, Vector<S>);
  void hessenberg(Matrix<S>, int, int, Vector<S>);
  R schur(Matrix<S>, bool, Matrix<S>);
  Mask<S> balance(Matrix<S>, Vector<R>);
  R eig(Matrix<S>, Vector<C>, Matrix<C>, Matrix<C>);

 private:
  __device__ __noinline__ static bool svd_apart(Arena arena, squad::Sheet<N> a, squad::Sheet<N> u,
                                                squad::Sheet<Real<N>> s, squad::Sheet<N> v) {
    return squad::svd(arena, a, u, s, v);
  }

  // Until the next kernel.
  __device__ squad::Strip<squad::Packet<N>> packets(int count) const {
    Arena scratch = arena;
    return squad::Strip<squad::Packet<N>>::take(scratch, count);
  }
};

}  // namespace lacli::cuda
