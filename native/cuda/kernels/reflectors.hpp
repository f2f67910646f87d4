// The factorizations by reflectors, with the contracts of their namesakes in algorithms/.
#pragma once

#include "cuda/kernels/stack.hpp"

namespace lacli::cuda {

// X = Q X, X = Qᴴ X, or X = the first columns of Q.
enum class Product { plain, adjoint, on_identity };

template <class S>
struct Reflectors {
  using R = Real<S>;

  static void qr(Stack<S> a, Stack<S> tau);
  static void hessenberg(Stack<S> a, int low, int high, Stack<S> tau);
  static void tridiagonalize(Stack<S> a, Stack<R> d, Stack<R> e, Stack<S> tau);
  // A = Q B Pᵀ for a tall or square A; the reflectors of P lie in the rows.
  static void bidiagonalize(Stack<S> a, Stack<R> d, Stack<R> e, Stack<S> tau_left,
                            Stack<S> tau_right);
  static void apply_q(Stack<S> v, Stack<S> tau, Stack<S> x, Product product = Product::plain);
};

}  // namespace lacli::cuda
