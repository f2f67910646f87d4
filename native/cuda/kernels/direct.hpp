// Products, triangular solves, Cholesky and LU. A team does a small matrix; a larger one is halved
// again and again, which leaves nearly all of its work to products.
#pragma once

#include "cuda/kernels/batch.hpp"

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

  static void multiply(Batch<S> a, Batch<S> b, Batch<S> c, ProductOptions options = {});
  // L X = B, or conj(L) X = B.
  static void solve_lower(Batch<S> l, bool unit_diagonal, Batch<S> b, bool conjugate = false);
  // A starts in row `offset` of the whole matrix. `failure` has to start as zeros.
  static void cholesky(Batch<S> a, Batch<R> failure, int offset = 0);
  static void lu(Batch<S> a, Batch<R> pivots, int offset = 0);

  static void exchange_rows(Batch<S> a, Batch<R> pivots, int offset);
  static void lu_in_registers(Batch<S> a, Batch<R> pivots, int offset);
};

}  // namespace lacli::cuda
