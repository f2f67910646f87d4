// The factors of a product come to shared memory in panels. For that both count as matrices with
// the inner index down: B, and the transpose of A.
#pragma once

#include "cuda/kernels/batch.hpp"

namespace lacli::cuda {

// So many steps of the inner index make a panel.
constexpr int panel_depth = 16;

struct FactorLayout {
  Stride down, right;
  bool by_rows, conjugated;
  // Whether its lines are contiguous, and begin at multiples of 16 bytes.
  bool aligned;

  template <class S>
  FactorLayout(Batch<S> factor, bool conjugated)
      : down(factor.down),
        right(factor.right),
        by_rows(factor[0].runs_along_rows()),
        conjugated(conjugated) {
    const Stride bits =
        reinterpret_cast<Stride>(factor.data) | factor.step | (by_rows ? down : right);
    aligned = bits % 16 == 0 && (by_rows ? right : down) == Stride(sizeof(S));
  }

  // What a stored entry stands for.
  template <class S>
  __device__ S operator()(S x) const {
    return conjugated ? conj(x) : x;
  }
};

}  // namespace lacli::cuda
