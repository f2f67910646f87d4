// Attributes that let one body compile for the host and for a GPU.
#pragma once

#if defined(__CUDACC__)
// A call that is not inlined would move the group, and all else that it is given, to slow memory.
#define LACLI_FN __host__ __device__ __forceinline__
#define LACLI_INLINE __host__ __device__ __forceinline__
#define LACLI_KERNEL __host__ __device__ __forceinline__
#define LACLI_RARE __host__ __device__ __forceinline__
#define LACLI_LAMBDA
#define LACLI_UNROLL _Pragma("unroll")
#define LACLI_COPY_BY_FIELD(Type, fields)
#elif defined(LACLI_SANITIZE)
// Instrumenting everything after it has been inlined and unrolled would take an hour.
#define LACLI_FN inline
#define LACLI_INLINE inline
#define LACLI_KERNEL
#define LACLI_RARE
#define LACLI_LAMBDA
#define LACLI_UNROLL
#define LACLI_COPY_BY_FIELD(Type, fields)
#else
#define LACLI_FN inline
#define LACLI_INLINE [[gnu::always_inline]] inline
// A loop nest that keeps the vector registers to itself.
#define LACLI_KERNEL [[gnu::noinline]]
// Work that only extreme data needs.
#define LACLI_RARE [[gnu::noinline, gnu::cold]]
#define LACLI_LAMBDA __attribute__((always_inline))
#define LACLI_UNROLL _Pragma("GCC unroll 16")
// GCC passes a plain struct by copying it in 16-byte moves, which stall on the narrower stores that
// have just written its fields.
#define LACLI_COPY_BY_FIELD(Type, fields)          \
  LACLI_INLINE Type(const Type& other) : fields {} \
  Type& operator=(const Type&) = default;
#endif

// Whether a b + c with one rounding is an instruction. Clang does not define __FP_FAST_FMA.
#if defined(__CUDA_ARCH__) || defined(__FP_FAST_FMA) || defined(__FMA__) || \
    defined(__ARM_FEATURE_FMA)
#define LACLI_HAS_FMA 1
#else
#define LACLI_HAS_FMA 0
#endif

// A loop whose bounds are known to the compiler, which then keeps what it indexes in registers.
#define LACLI_FOR(index, begin, end) LACLI_UNROLL for (int index = begin; index < (end); ++index)

#define LACLI_EXPORT extern "C" __attribute__((visibility("default")))
