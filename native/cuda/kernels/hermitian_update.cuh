// The update of a Hermitian matrix of which both triangles are kept.
#pragma once

#include "core/scalar.hpp"

namespace lacli::cuda {

// Entry (i, j) of A - v wᴴ - w vᴴ. It is rounded as entry (j, i) is, which fused operations would
// not do. If the triangles drifted apart, a graded matrix would lose the digits of its small
// eigenvalues.
template <class S>
__device__ inline S hermitian_update(S entry, S vi, S wi, S vj, S wj) {
  const auto times_conjugate = [](S a, S b) -> S {
    if constexpr (is_complex<S>) {
      return {mul_add(a.im, b.im, a.re * b.re), a.im * b.re - a.re * b.im};
    } else {
      return a * b;
    }
  };
  return entry - (times_conjugate(vi, wj) + times_conjugate(wi, vj));
}

}  // namespace lacli::cuda
