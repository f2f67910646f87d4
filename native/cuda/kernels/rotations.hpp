// eigh and svd: a team reduces a matrix, one thread iterates on what is left and records its
// rotations, and the vectors come from playing those back on many rows at once.
#pragma once

#include "cuda/kernels/stack.hpp"

namespace lacli::cuda {

// The contracts are those of algorithms/. `stuck` becomes 1 where the iteration did not converge.
template <class S>
struct Rotations {
  using R = Real<S>;

  // V is square, or absent.
  static void eigh(Stack<S> a, bool descending, int vectors, Stack<R> w, Stack<S> v,
                   Stack<R> stuck);
  static void svd(Stack<S> a, int vectors, Stack<S> u, Stack<R> s, Stack<S> vh, Stack<R> stuck);

  // Sorts the values, or their magnitudes, into `sorted`, and says where each went.
  static Stack<R> sort(Stack<R> values, bool by_magnitude, bool descending, Stack<R> sorted);
};

}  // namespace lacli::cuda
