// The instructions behind Pack on AVX2 with FMA.
#pragma once

#include <immintrin.h>

#include "core/config.hpp"

namespace lacli::simd {

constexpr int vector_bytes = 32, vector_registers = 16;

template <class T>
struct Instructions;

#define LACLI_INSTRUCTIONS(T, SUFFIX)                                                             \
  template <>                                                                                     \
  struct Instructions<T> {                                                                        \
    typedef T V __attribute__((vector_size(32)));                                                 \
    using M = V;                                                                                  \
    LACLI_INLINE static V splat(T x) { return _mm256_set1_##SUFFIX(x); }                          \
    LACLI_INLINE static V mul_add(V a, V b, V c) { return _mm256_fmadd_##SUFFIX(a, b, c); }       \
    LACLI_INLINE static V mul_sub(V a, V b, V c) { return _mm256_fnmadd_##SUFFIX(a, b, c); }      \
    LACLI_INLINE static V root(V x) { return _mm256_sqrt_##SUFFIX(x); }                           \
    LACLI_INLINE static V inverse_root(V x) { return splat(1) / root(x); }                        \
    LACLI_INLINE static V larger(V a, V b) { return _mm256_max_##SUFFIX(a, b); }                  \
    LACLI_INLINE static V smaller(V a, V b) { return _mm256_min_##SUFFIX(a, b); }                 \
    LACLI_INLINE static M less(V a, V b) { return _mm256_cmp_##SUFFIX(a, b, _CMP_LT_OQ); }        \
    LACLI_INLINE static M at_most(V a, V b) { return _mm256_cmp_##SUFFIX(a, b, _CMP_LE_OQ); }     \
    LACLI_INLINE static M equal(V a, V b) { return _mm256_cmp_##SUFFIX(a, b, _CMP_EQ_OQ); }       \
    LACLI_INLINE static M unequal(V a, V b) { return _mm256_cmp_##SUFFIX(a, b, _CMP_NEQ_UQ); }    \
    LACLI_INLINE static M both(M a, M b) { return _mm256_and_##SUFFIX(a, b); }                    \
    LACLI_INLINE static M either(M a, M b) { return _mm256_or_##SUFFIX(a, b); }                   \
    LACLI_INLINE static M invert(M a) { return _mm256_xor_##SUFFIX(a, V(_mm256_set1_epi8(-1))); } \
    LACLI_INLINE static bool any(M a) { return _mm256_movemask_##SUFFIX(a) != 0; }                \
    LACLI_INLINE static V select(M m, V yes, V no) {                                              \
      /* For the intrinsic, GCC compares the mask with zero once more. */                         \
      V x;                                                                                        \
      asm("vblendv" #SUFFIX " %3, %2, %1, %0" : "=x"(x) : "x"(no), "x"(yes), "x"(m));             \
      return x;                                                                                   \
    }                                                                                             \
    LACLI_INLINE static V low_pairs(V a, V b) { return _mm256_unpacklo_##SUFFIX(a, b); }          \
    LACLI_INLINE static V high_pairs(V a, V b) { return _mm256_unpackhi_##SUFFIX(a, b); }         \
    LACLI_INLINE static V load_pieces(const T* const* from, int step, long offset) {              \
      const V low = _mm256_cast##SUFFIX##128_##SUFFIX##256(_mm_loadu_##SUFFIX(from[0] + offset)); \
      return _mm256_insertf128_##SUFFIX(low, _mm_loadu_##SUFFIX(from[step] + offset), 1);         \
    }                                                                                             \
    LACLI_INLINE static void store_pieces(V x, T* const* to, int step, long offset) {             \
      _mm_storeu_##SUFFIX(to[0] + offset, _mm256_cast##SUFFIX##256_##SUFFIX##128(x));             \
      _mm_storeu_##SUFFIX(to[step] + offset, _mm256_extractf128_##SUFFIX(x, 1));                  \
    }                                                                                             \
  }

LACLI_INSTRUCTIONS(float, ps);
LACLI_INSTRUCTIONS(double, pd);
#undef LACLI_INSTRUCTIONS

}  // namespace lacli::simd
