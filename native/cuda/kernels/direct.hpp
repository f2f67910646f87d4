// Products, triangular solves, Cholesky and LU. A team does a small matrix; a larger one is halved
// again and again, which leaves nearly all of its work to products.
#pragma once

#include "cuda/kernels/stack.hpp"

namespace lacli::cuda {

struct ProductOptions {
  // C -= A B, rather than C = A B.
  bool subtract = false;
  bool conjugate_a = false, conjugate_b = false;
  // Leave the entries of C above its diagonal alone.
  bool lower_only = false;
};

template <class S>
struct Direct {
  using R = Real<S>;

  static void multiply(Stack<S> a, Stack<S> b, Stack<S> c, ProductOptions options = {});
  // L X = B, or conj(L) X = B.
  static void solve_lower(Stack<S> l, bool unit_diagonal, Stack<S> b, bool conjugate = false);
  // A starts in row `offset` of the whole matrix. `failure` has to start as zeros.
  static void cholesky(Stack<S> a, Stack<R> failure, int offset = 0);
  static void lu(Stack<S> a, Stack<R> pivots, int offset = 0);

  static void exchange_rows(Stack<S> a, Stack<R> pivots, int offset);
  static void lu_in_registers(Stack<S> a, Stack<R> pivots, int offset);
};

}  // namespace lacli::cuda
