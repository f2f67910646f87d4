// The instructions behind Pack on AVX-512 (F, DQ, VL and BW).
#pragma once

#include <immintrin.h>

#include "core/config.hpp"

namespace lacli::simd {

constexpr int vector_bytes = 64, vector_registers = 32;

template <class T>
struct Instructions;

// A square root and a division take about 50 cycles of one unit; refining the 14-bit estimate takes
// a tenth of that. With e = 1 - x y², 1/√x = y (1 + e/2 + 3e²/8 + 5e³/16 + ...).
LACLI_INLINE __m512 refined_inverse_root(__m512 x) {
  const __m512 y = _mm512_rsqrt14_ps(x), e = _mm512_fnmadd_ps(x * y, y, _mm512_set1_ps(1));
  return _mm512_fmadd_ps(y * e, _mm512_fmadd_ps(e, _mm512_set1_ps(0.375f), _mm512_set1_ps(0.5f)),
                         y);
}
LACLI_INLINE __m512d refined_inverse_root(__m512d x) {
  const __m512d y = _mm512_rsqrt14_pd(x), e = _mm512_fnmadd_pd(x * y, y, _mm512_set1_pd(1));
  const __m512d head = _mm512_fmadd_pd(e, _mm512_set1_pd(0.375), _mm512_set1_pd(0.5));
  const __m512d tail = _mm512_fmadd_pd(e, _mm512_set1_pd(35.0 / 128), _mm512_set1_pd(0.3125));
  return _mm512_fmadd_pd(y * e, _mm512_fmadd_pd(e * e, tail, head), y);
}

#define LACLI_INSTRUCTIONS(T, SUFFIX, MASK, PIECE)                                                 \
  template <>                                                                                      \
  struct Instructions<T> {                                                                         \
    typedef T V __attribute__((vector_size(64)));                                                  \
    using M = __mmask##MASK;                                                                       \
    LACLI_INLINE static V splat(T x) { return _mm512_set1_##SUFFIX(x); }                           \
    LACLI_INLINE static V mul_add(V a, V b, V c) { return _mm512_fmadd_##SUFFIX(a, b, c); }        \
    LACLI_INLINE static V mul_sub(V a, V b, V c) { return _mm512_fnmadd_##SUFFIX(a, b, c); }       \
    LACLI_INLINE static V root(V x) { return _mm512_sqrt_##SUFFIX(x); }                            \
    LACLI_INLINE static V inverse_root(V x) { return refined_inverse_root(x); }                    \
    LACLI_INLINE static V larger(V a, V b) { return _mm512_max_##SUFFIX(a, b); }                   \
    LACLI_INLINE static V smaller(V a, V b) { return _mm512_min_##SUFFIX(a, b); }                  \
    LACLI_INLINE static M less(V a, V b) { return _mm512_cmp_##SUFFIX##_mask(a, b, _CMP_LT_OQ); }  \
    LACLI_INLINE static M at_most(V a, V b) {                                                      \
      return _mm512_cmp_##SUFFIX##_mask(a, b, _CMP_LE_OQ);                                         \
    }                                                                                              \
    LACLI_INLINE static M equal(V a, V b) { return _mm512_cmp_##SUFFIX##_mask(a, b, _CMP_EQ_OQ); } \
    LACLI_INLINE static M unequal(V a, V b) {                                                      \
      return _mm512_cmp_##SUFFIX##_mask(a, b, _CMP_NEQ_UQ);                                        \
    }                                                                                              \
    LACLI_INLINE static M both(M a, M b) { return _kand_mask##MASK(a, b); }                        \
    LACLI_INLINE static M either(M a, M b) { return _kor_mask##MASK(a, b); }                       \
    LACLI_INLINE static M invert(M a) { return _knot_mask##MASK(a); }                              \
    LACLI_INLINE static bool any(M a) { return a != 0; }                                           \
    LACLI_INLINE static V select(M m, V yes, V no) {                                               \
      return _mm512_mask_blend_##SUFFIX(m, no, yes);                                               \
    }                                                                                              \
    LACLI_INLINE static V low_pairs(V a, V b) { return _mm512_unpacklo_##SUFFIX(a, b); }           \
    LACLI_INLINE static V high_pairs(V a, V b) { return _mm512_unpackhi_##SUFFIX(a, b); }          \
    LACLI_INLINE static V load_pieces(const T* const* from, int step, long offset) {               \
      V x = _mm512_cast##SUFFIX##128_##SUFFIX##512(_mm_loadu_##SUFFIX(from[0] + offset));          \
      x = _mm512_insert##PIECE(x, _mm_loadu_##SUFFIX(from[step] + offset), 1);                     \
      x = _mm512_insert##PIECE(x, _mm_loadu_##SUFFIX(from[2 * step] + offset), 2);                 \
      return _mm512_insert##PIECE(x, _mm_loadu_##SUFFIX(from[3 * step] + offset), 3);              \
    }                                                                                              \
    LACLI_INLINE static void store_pieces(V x, T* const* to, int step, long offset) {              \
      _mm_storeu_##SUFFIX(to[0] + offset, _mm512_cast##SUFFIX##512_##SUFFIX##128(x));              \
      _mm_storeu_##SUFFIX(to[step] + offset, _mm512_extract##PIECE##_##SUFFIX(x, 1));              \
      _mm_storeu_##SUFFIX(to[2 * step] + offset, _mm512_extract##PIECE##_##SUFFIX(x, 2));          \
      _mm_storeu_##SUFFIX(to[3 * step] + offset, _mm512_extract##PIECE##_##SUFFIX(x, 3));          \
    }                                                                                              \
  }

LACLI_INSTRUCTIONS(float, ps, 16, f32x4);
LACLI_INSTRUCTIONS(double, pd, 8, f64x2);
#undef LACLI_INSTRUCTIONS

}  // namespace lacli::simd
