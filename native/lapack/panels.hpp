// LU and Cholesky of very wide matrices, over narrower panels.
//
// OpenBLAS's threaded getrf and syrk, which its potrf calls, pack each thread's share of the
// columns into a buffer of fixed size, and overrun it from some 10,000 columns on (OpenBLAS issue
// 2821). Its gemm and trsm have no such limit, so they do the wide work, on all threads.
#pragma once

#include "lapack/symbols.hpp"

namespace lacli::lapack {

// The most columns that getrf, potrf and syrk are given.
constexpr int panel_columns = 4096;

// getrf of a column-major A. `rows` count from 1.
template <class S>
void lu_by_panels(Routines<S>& routines, Matrix<S> a, Vector<int> rows) {
  const int lda = leading(a);
  if (a.cols <= panel_columns) {
    routines.call({"getrf"}, a.rows, a.cols, a, lda, rows);
    return;
  }
  const S one = constant<S>(1);
  for (int k = 0; k < rows.size; k += panel_columns) {
    const int width = least(panel_columns, rows.size - k), end = k + width;
    routines.call({"getrf"}, a.rows - k, width, a.at(k, k), lda, &rows[k]);
    for (int i = k; i < end; ++i) rows[i] += k;
    if (k > 0) routines.blas({"laswp"}, k, a, lda, k + 1, end, rows, 1);
    if (end == a.cols) return;
    routines.blas({"laswp"}, a.cols - end, a.at(0, end), lda, k + 1, end, rows, 1);
    routines.blas({"trsm"}, 'L', 'L', 'N', 'U', width, a.cols - end, one, a.at(k, k), lda,
                  a.at(k, end), lda);
    if (end == a.rows) return;
    routines.blas({"gemm"}, 'N', 'N', a.rows - end, a.cols - end, width, -one, a.at(end, k), lda,
                  a.at(k, end), lda, one, a.at(end, end), lda);
  }
}

// potrf of the lower triangle of A, in either layout; returns its info. A row-major lower triangle
// is the column-major upper triangle of conj(A), whose U is Lᵀ.
template <class S>
int cholesky_by_panels(Routines<S>& routines, Matrix<S> a) {
  const bool lower = is_column_major(a);
  const int n = a.rows, lda = leading(lower ? a : a.transposed());
  const char uplo = lower ? 'L' : 'U', adjoint = is_complex<S> ? 'C' : 'T';
  const S one = constant<S>(1);
  for (int k = 0; k < n; k += panel_columns) {
    const int width = least(panel_columns, n - k), end = k + width, below = n - end;
    S* const corner = a.at(k, k);
    if (k > 0) {
      routines.blas({"syrk", "herk"}, uplo, lower ? 'N' : adjoint, width, k, Real<S>(-1),
                    a.at(k, 0), lda, Real<S>(1), corner, lda);
    }
    if (const int info = routines.call({"potrf"}, uplo, width, corner, lda)) return k + info;
    if (below == 0) break;
    S *const own_rows = a.at(k, 0), *const later_rows = a.at(end, 0), *const panel = a.at(end, k);
    if (lower) {
      routines.blas({"gemm"}, 'N', adjoint, below, width, k, -one, later_rows, lda, own_rows, lda,
                    one, panel, lda);
      routines.blas({"trsm"}, 'R', uplo, adjoint, 'N', below, width, one, corner, lda, panel, lda);
    } else {
      routines.blas({"gemm"}, adjoint, 'N', width, below, k, -one, own_rows, lda, later_rows, lda,
                    one, panel, lda);
      routines.blas({"trsm"}, 'L', uplo, adjoint, 'N', width, below, one, corner, lda, panel, lda);
    }
  }
  return 0;
}

}  // namespace lacli::lapack
