// eigh and svd: a team reduces a matrix, one thread iterates on what is left and records its
// rotations, and the vectors come from playing those back on many rows at once.
#pragma once

#include "cuda/kernels/batch.hpp"

namespace lacli::cuda {

// The contracts are those of algorithms/. `stuck` becomes 1 where the iteration did not converge.
template <class S>
struct Rotations {
  using R = Real<S>;

  // V is square, or absent.
  static void eigh(Batch<S> a, bool descending, int vectors, Batch<R> w, Batch<S> v,
                   Batch<R> stuck);
  static void svd(Batch<S> a, int vectors, Batch<S> u, Batch<R> s, Batch<S> vh, Batch<R> stuck);

  // Sorts the values, or their magnitudes, into `sorted`, and says where each went.
  static Batch<R> sort(Batch<R> values, bool by_magnitude, bool descending, Batch<R> sorted);
};

}  // namespace lacli::cuda
