// The instruction of the tensor cores for double precision.
#pragma once

#include "cuda/kernels/launch.cuh"

namespace lacli::cuda {

// The whole warp adds a 16×4 by 4×8 product to 16×8 sums. Thread 4 i + k holds entries (i, k) and
// (i + 8, k) of the first factor, entry (k, i) of the second, and the sums in those two rows and in
// columns 2 k and 2 k + 1.
__device__ inline void add_patch_products(double upper, double lower, double y, double& a,
                                          double& b, double& c, double& d) {
#if __CUDA_ARCH__ >= 900
  asm volatile(
      "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
      "{%0, %1, %2, %3};"
      : "+d"(a), "+d"(b), "+d"(c), "+d"(d)
      : "d"(upper), "d"(lower), "d"(y));
#else
  add_patch_product(upper, y, a, b);
  add_patch_product(lower, y, c, d);
#endif
}

}  // namespace lacli::cuda
