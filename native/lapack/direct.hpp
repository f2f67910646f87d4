// LAPACK behind the contracts of algorithms/, for the factorizations that do not iterate.
#pragma once

#include <algorithm>

#include "algorithms/lu.hpp"
#include "lapack/long_qr.hpp"
#include "lapack/panels.hpp"

namespace lacli::lapack {

template <class S>
struct DirectKernels : Routines<S> {
  using R = Real<S>;
  using Routines<S>::arena;
  using Routines<S>::blas;
  using Routines<S>::call;
  using Routines<S>::with_work;

  int attempt;

  // OpenBLAS multiplies by the reciprocals of pivots, whatever their size.
  static bool has_extreme_pivot(Matrix<S> a) {
    for (int i = 0; i < a.diagonal().size; ++i) {
      const R size = binade(a(i, i));
      const bool extreme = size < 4 * LimitsOf<S>::min || size > 0.25f / LimitsOf<S>::min;
      if (extreme && !is_zero(a(i, i))) return true;
    }
    return false;
  }

  bool lu(Matrix<S> a, Vector<R> pivots) {
    if (attempt > 0) {
      lacli::lu(a, pivots);
      return false;
    }
    const Vector<int> rows = arena.template vector<int>(pivots.size);
    lu_by_panels(*this, a, rows);
    bool skipped = false;
    for (int i = 0; i < rows.size; ++i) {
      pivots[i] = R(rows[i] - 1);
      // For a subnormal pivot getrf records the exchange, does not make it, and leaves a zero.
      skipped |= is_zero(a(i, i)) && rows[i] - 1 != i;
    }
    return skipped || has_extreme_pivot(a);
  }

  R cholesky(Matrix<S> a) {
    const int info = cholesky_by_panels(*this, a);
    // An overflow on the way to a failing pivot becomes NaN, which potrf lets through.
    for (int i = 0; i < (info ? info - 1 : a.rows); ++i) {
      if (!(real(a(i, i)) > 0)) return R(i + 1);
    }
    return R(info);
  }

  void solve_triangular(Matrix<S> t, bool lower, bool unit_diagonal, Matrix<S> b) {
    // BLAS would complain of the strides of an empty B, on standard output.
    if (b.cols == 0) return;
    // Our own kernel leads while T fits in the second-level cache, and B fills its lanes.
    if (!this->worker.in_place && t.rows <= 512 && b.cols >= 16) {
      using Panels = void (*)(Arena&, const Matrix<S>&, bool, bool, const Matrix<S>&);
      return reinterpret_cast<Panels>(this->find({"trsm_panels"}))(arena, t, lower, unit_diagonal,
                                                                   b);
    }
    if (!unit_diagonal && has_extreme_pivot(t)) {
      return lacli::solve_triangular(arena, t, lower, unit_diagonal, b);
    }
    // A row-major B stands for Bᵀ in Xᵀ Tᵀ = Bᵀ, and a row-major T for Tᵀ.
    const bool left = is_column_major(b), as_stored = is_column_major(t);
    if (!left) b = b.transposed();
    if (!as_stored) t = t.transposed();
    if (left && b.cols == 1) {
      // trsm would first pack T, which takes longer than solving for one column.
      return blas({"trsv"}, lower == as_stored ? 'L' : 'U', as_stored ? 'N' : 'T',
                  unit_diagonal ? 'U' : 'N', b.rows, t, leading(t), b, 1);
    }
    blas({"trsm"}, left ? 'L' : 'R', lower == as_stored ? 'L' : 'U', left == as_stored ? 'N' : 'T',
         unit_diagonal ? 'U' : 'N', b.rows, b.cols, constant<S>(1), t, leading(t), b, leading(b));
  }

  void invert_upper(Matrix<S> t, Matrix<S> x) {
    copy(t, x);
    call({"trtri"}, 'U', 'N', x.rows, x, leading(x));
  }

  R inverse_norm(Matrix<S> factors, bool positive) {
    const std::size_t n = factors.rows;
    S* const work = arena.template take<S>(4 * n);
    // The real routines take n integers where the complex ones take 2n reals.
    R* const more_work = arena.template take<R>(2 * n);
    R reciprocal = 0;
    const int info = call({positive ? "pocon" : "gecon"}, positive ? 'L' : '1', factors.rows,
                          factors, leading(factors), R(1), &reciprocal, work, more_work);
    return info ? R(INFINITY) : 1 / reciprocal;
  }

  void qr(Matrix<S> a, Vector<S> tau) {
    const auto [work, size] = work_for_qr(a);
    call({"geqrf"}, a.rows, a.cols, a, leading(a), tau, work, size);
  }

  void pivoted_qr(Matrix<S> a, Vector<S> tau, Vector<R> permutation) {
    const Vector<int> columns = arena.template vector<int>(a.cols);
    for (int j = 0; j < a.cols; ++j) columns[j] = 0;
    R* const norms = arena.template take<R>(2 * std::size_t(a.cols));
    const auto [work, size] = work_for_qr(a);
    call({"geqp3"}, a.rows, a.cols, a, leading(a), columns, tau, work, size,
         this->if_complex(norms));
    for (int j = 0; j < a.cols; ++j) permutation[j] = R(columns[j] - 1);
  }

  void form_q(Matrix<S> v, Vector<S> tau, Matrix<S> q) {
    copy(v.columns(0, tau.size), q.columns(0, tau.size));
    with_work([&](S* work, int size) {
      return call({"orgqr", "ungqr"}, q.rows, q.cols, tau.size, q, leading(q), tau, work, size);
    });
  }

  // Unlike ormqr, gemqrt does not write to the reflectors, which threads may share.
  static constexpr int reflector_block = 16;
  void blocked_qr(Matrix<S> a, Matrix<S> t) {
    if (a.rows > longest_plain_column) return long_qr(*this, a, t);
    S* const work = arena.template take<S>(std::size_t(t.rows) * a.cols);
    call({"geqrt"}, a.rows, a.cols, t.rows, a, leading(a), t, leading(t), work);
  }

  void apply_q(Matrix<S> v, Matrix<S> t, bool adjoint, Matrix<S> x) {
    const char trans = !adjoint ? 'N' : is_complex<S> ? 'C' : 'T';
    S* const work = arena.template take<S>(std::size_t(t.rows) * x.cols);
    call({"gemqrt"}, 'L', trans, x.rows, x.cols, v.cols, t.rows, v, leading(v), t, leading(t), x,
         leading(x), work);
  }

  void tridiagonalize(Matrix<S> a, Vector<R> d, Vector<R> e, Vector<S> tau) {
    with_work([&](S* work, int size) {
      return call({"sytrd", "hetrd"}, 'L', a.rows, a, leading(a), d, e, tau, work, size);
    });
  }

  void hessenberg(Matrix<S> a, int low, int high, Vector<S> tau) {
    // For a range of one row, gehrd rejects the workspace size that it has asked for.
    if (high - low == 1) return fill(tau, 0);
    with_work([&](S* work, int size) {
      return call({"gehrd"}, a.rows, low + 1, high, a, leading(a), tau, work, size);
    });
  }

  template <class A, class X, GemmUpdate Update = Assign>
  void gemm(Matrix<A> a, Matrix<X> b, Matrix<X> c, Update update = {}, Pattern = {}) {
    if (c.rows == 0 || c.cols == 0) return;
    Matrix<X> left = for_blas<X>(a), right = for_blas<X>(b), product = for_blas<X>(c);
    const bool subtracts = std::is_same_v<Update, Subtract>;
    if (is_column_major(product)) {
      const bool plain_left = is_column_major(left), plain_right = is_column_major(right);
      if (!plain_left) left = left.transposed();
      if (!plain_right) right = right.transposed();
      Routines<X>{this->worker, arena}.blas(
          {"gemm"}, plain_left ? 'N' : 'T', plain_right ? 'N' : 'T', c.rows, c.cols, b.rows,
          constant<X>(subtracts ? -1 : 1), left, leading(left), right, leading(right),
          constant<X>(subtracts), product, leading(product));
    } else {
      gemm(right.transposed(), left.transposed(), product.transposed(), update);
    }
    if (product.data != c.data) copy(product, c);
  }

 private:
  // The view itself if BLAS can take it or its transpose, or else a copy.
  template <class X, class A>
  Matrix<X> for_blas(Matrix<A> a) {
    if constexpr (std::is_same_v<A, X>) {
      if (is_column_major(a) || is_column_major(a.transposed())) return a;
    }
    const Matrix<X> packed = arena.template column_major<X>(a.rows, a.cols);
    copy(a, packed);
    return packed;
  }

  // geqrf and geqp3 multiply the columns by their block size in 32 bits, so their answer to a query
  // wraps from 2²⁶ columns on. A block has at most 64 reflectors, and a short matrix has none.
  std::pair<S*, int> work_for_qr(Matrix<S> a) {
    const int block = least(a.rows, a.cols) > 16 ? 64 : 1;
    const std::size_t size = (std::size_t(a.cols) + 1) * (block + 2);
    return {arena.template take<S>(size), int(std::min<std::size_t>(size, INT32_MAX))};
  }
};

}  // namespace lacli::lapack
