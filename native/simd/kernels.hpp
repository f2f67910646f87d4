// The kernels of the lane route. The cheapest ones fetch their output while they compute it, or the
// memory would rest for that time.
#pragma once

#include "algorithms/kernels.hpp"
#include "simd/prefetch.hpp"

namespace lacli::simd {

template <class S>
struct LaneKernels : OwnKernels<S> {
  Prefetcher output;

  LACLI_INLINE Real<S> cholesky(Matrix<S> a) {
    return lacli::cholesky(this->arena, a, Fetch<2 * sizeof(S)>{output});
  }
  LACLI_INLINE void solve_triangular(Matrix<S> t, bool lower, bool unit_diagonal, Matrix<S> b) {
    lacli::solve_triangular(this->arena, t, lower, unit_diagonal, b, Fetch<sizeof(S)>{output});
  }

 private:
  // So many bytes for each entry that is finished.
  template <int Bytes>
  struct Fetch : Prefetcher {
    template <int Entries>
    LACLI_INLINE void operator()(Size<Entries>) {
      fetch<Entries * Bytes>();
    }
  };
};

}  // namespace lacli::simd
