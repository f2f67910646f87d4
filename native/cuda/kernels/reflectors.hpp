// The factorizations by reflectors, with the contracts of their namesakes in algorithms/.
#pragma once

#include "cuda/kernels/batch.hpp"

namespace lacli::cuda {

// X = Q X, X = Qᴴ X, or X = the first columns of Q.
enum class Product { plain, adjoint, on_identity };

template <class S>
struct Reflectors {
  using R = Real<S>;

  static void qr(Batch<S> a, Batch<S> tau);
  static void hessenberg(Batch<S> a, int low, int high, Batch<S> tau);
  static void tridiagonalize(Batch<S> a, Batch<R> d, Batch<R> e, Batch<S> tau);
  // A = Q B Pᵀ for a tall or square A; the reflectors of P lie in the rows.
  static void bidiagonalize(Batch<S> a, Batch<R> d, Batch<R> e, Batch<S> tau_left,
                            Batch<S> tau_right);
  static void apply_q(Batch<S> v, Batch<S> tau, Batch<S> x, Product product = Product::plain);
};

}  // namespace lacli::cuda
