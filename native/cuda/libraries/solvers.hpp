// Large matrices, one after another, by cuSOLVER and cuBLAS. These can be wrong and report success,
// so each wrapper tests what is known to go wrong, and marks such a matrix for another attempt.
#pragma once

#include "cuda/kernels/stack.hpp"

namespace lacli::cuda {

// The contracts are those of algorithms/. The last stack of each starts as zeros.
template <class S>
struct Solvers {
  using R = Real<S>;
  using C = Complex<R>;

  static void lu(Stack<S> a, Stack<R> pivots, Stack<R> extreme);
  static void cholesky(Stack<S> a, Stack<R> failure);
  // False, with nothing done, if some diagonal entry is too extreme for cuBLAS.
  static bool solve_triangular(Stack<S> t, bool lower, bool unit_diagonal, Stack<S> b);
  static void qr(Stack<S> a, Stack<S> tau, Stack<R> doubtful);
  static void form_q(Stack<S> v, Stack<S> tau, Stack<S> q);
  static void tridiagonalize(Stack<S> a, Stack<R> d, Stack<R> e, Stack<S> tau, Stack<R> doubtful);
  // V is square, or absent.
  static void eigh(Stack<S> a, bool descending, Stack<R> w, Stack<S> v, Stack<R> doubtful);
  static void svd(Stack<S> a, Stack<S> u, Stack<R> s, Stack<S> vh, bool rank, Stack<R> doubtful);
  static void eig(Stack<S> a, Stack<C> w, Stack<C> right, Stack<R> doubtful);
};

}  // namespace lacli::cuda
