// Instructions of a GPU that C++ has no words for.
#pragma once

#include "cuda/kernels/launch.cuh"

namespace lacli::cuda {

__device__ inline char* block_memory() {
  extern __shared__ __align__(16) char shared_memory[];
  return shared_memory;
}

// The compiler knows to which memory these lead, which makes their loads and stores cheaper.
__device__ inline int shared_address(const void* pointer) {
  return int(__cvta_generic_to_shared(pointer));
}

template <class X>
__device__ inline X* shared_pointer(int address) {
  return static_cast<X*>(__cvta_shared_to_generic(unsigned(address)));
}

__device__ inline void* global_pointer(void* pointer) {
  return __cvta_global_to_generic(__cvta_generic_to_global(pointer));
}

// Consecutive entries that a thread reads at once, in loads of up to 16 bytes.
template <class X, int Count>
struct alignas(Count * sizeof(X) % 16 ? Count * sizeof(X) & -(Count * sizeof(X)) : 16) Run {
  X x[Count];

  __device__ X& operator[](int k) { return x[k]; }
  __device__ const X& operator[](int k) const { return x[k]; }
};

// As `start_copy`, but if the entry is not `present` it copies a zero, and does not use `from`.
template <class S>
__device__ inline void start_copy_or_zero(int to, const char* from, bool present) {
  constexpr int part = sizeof(Real<S>);
  LACLI_FOR (k, 0, sizeof(S) / part) {
    asm volatile(
        "{ .reg .pred absent; setp.eq.s32 absent, %3, 0; "
        "cp.async.ca.shared.global [%0], [%1], %2, absent; }" ::"r"(to + k * part),
        "l"(from + k * part), "n"(part), "r"(int(present)));
  }
}

// The same for the first `bytes` of 16, past the first-level cache. Both addresses are aligned.
__device__ inline void start_aligned_copy(int to, const char* from, int bytes) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes));
}

// 1 / x where both are far from the ends of the range: the steps of a division without its tests.
__device__ inline float quick_reciprocal(float x) {
  float guess;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(guess) : "f"(x));
  return mul_add(guess, mul_sub(x, guess, 1.0f), guess);
}
__device__ inline double quick_reciprocal(double x) {
  double guess;
  asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(x));
  const double error = mul_sub(x, guess, 1.0);
  guess = mul_add(guess, mul_add(error, error, error), guess);
  return mul_add(guess, mul_sub(x, guess, 1.0), guess);
}

// The whole warp adds a 16×8 by 8×8 product to 16×8 sums, on the tensor cores. Thread 4 i + k holds
// entries (i, k), (i + 8, k), (i, k + 4) and (i + 8, k + 4) of the first factor, (k, i) and
// (k + 4, i) of the second, and the sums in its two rows and in columns 2 k and 2 k + 1.
__device__ inline void add_patch_products(const double (&x)[4], const double (&y)[2], double& a,
                                          double& b, double& c, double& d) {
#if __CUDA_ARCH__ >= 900
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};"
      : "+d"(a), "+d"(b), "+d"(c), "+d"(d)
      : "d"(x[0]), "d"(x[1]), "d"(x[2]), "d"(x[3]), "d"(y[0]), "d"(y[1]));
#else
  const auto add = [](double left, double right, double& first, double& second) {
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+d"(first), "+d"(second)
                 : "d"(left), "d"(right));
  };
  LACLI_FOR (half, 0, 2) add(x[2 * half], y[half], a, b), add(x[2 * half + 1], y[half], c, d);
#endif
}

}  // namespace lacli::cuda
