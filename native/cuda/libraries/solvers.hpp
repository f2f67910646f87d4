// Large matrices, one after another, by cuSOLVER and cuBLAS. These can be wrong and report success,
// so each wrapper tests what is known to go wrong, and marks such a matrix for another attempt.
#pragma once

#include "cuda/kernels/batch.hpp"

namespace lacli::cuda {

// The contracts are those of algorithms/. The last batch of each starts as zeros.
template <class S>
struct Solvers {
  using R = Real<S>;
  using C = Complex<R>;

  static void lu(Batch<S> a, Batch<R> pivots, Batch<R> extreme);
  static void cholesky(Batch<S> a, Batch<R> failure);
  // False, with nothing done, if some diagonal entry is too extreme for cuBLAS.
  static bool solve_triangular(Batch<S> t, bool lower, bool unit_diagonal, Batch<S> b);
  static void qr(Batch<S> a, Batch<S> tau, Batch<R> doubtful);
  static void form_q(Batch<S> v, Batch<S> tau, Batch<S> q);
  static void tridiagonalize(Batch<S> a, Batch<R> d, Batch<R> e, Batch<S> tau, Batch<R> doubtful);
  // V is square, or absent.
  static void eigh(Batch<S> a, bool descending, Batch<R> w, Batch<S> v, Batch<R> doubtful);
  static void svd(Batch<S> a, Batch<S> u, Batch<R> s, Batch<S> vh, bool rank, Batch<R> doubtful);
  static void eig(Batch<S> a, Batch<C> w, Batch<C> right, Batch<R> doubtful);
};

}  // namespace lacli::cuda
