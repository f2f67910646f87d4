// The instructions behind Pack on any 128-bit vector unit (SSE2, NEON), as the compiler picks them.
#pragma once

#include "core/lane.hpp"

namespace lacli::simd {

constexpr int vector_bytes = 16, vector_registers = 16;

template <class T>
struct Instructions {
  typedef T V __attribute__((vector_size(16)));
  typedef std::uint64_t M __attribute__((vector_size(16)));

  template <class Make>
  LACLI_INLINE static V each(Make make) {
    if constexpr (sizeof(T) == 8) {
      return V{make(0), make(1)};
    } else {
      return V{make(0), make(1), make(2), make(3)};
    }
  }

  LACLI_INLINE static V splat(T x) {
    return each([&](int) LACLI_LAMBDA { return x; });
  }
  LACLI_INLINE static V mul_add(V a, V b, V c) {
#if LACLI_HAS_FMA
    return each([&](int i) LACLI_LAMBDA { return lacli::mul_add<T>(a[i], b[i], c[i]); });
#else
    return a * b + c;
#endif
  }
  LACLI_INLINE static V mul_sub(V a, V b, V c) { return mul_add(-a, b, c); }
  LACLI_INLINE static V root(V x) {
    return each([&](int i) LACLI_LAMBDA { return lacli::root<T>(x[i]); });
  }
  LACLI_INLINE static V inverse_root(V x) { return splat(1) / root(x); }
  LACLI_INLINE static V larger(V a, V b) { return a > b ? a : b; }
  LACLI_INLINE static V smaller(V a, V b) { return a < b ? a : b; }
  LACLI_INLINE static M less(V a, V b) { return M(a < b); }
  LACLI_INLINE static M at_most(V a, V b) { return M(a <= b); }
  LACLI_INLINE static M equal(V a, V b) { return M(a == b); }
  LACLI_INLINE static M unequal(V a, V b) { return M(a != b); }
  LACLI_INLINE static M both(M a, M b) { return a & b; }
  LACLI_INLINE static M either(M a, M b) { return a | b; }
  LACLI_INLINE static M invert(M a) { return ~a; }
  LACLI_INLINE static bool any(M a) { return (a[0] | a[1]) != 0; }
  LACLI_INLINE static V select(M m, V yes, V no) { return V((m & M(yes)) | (~m & M(no))); }
  LACLI_INLINE static V low_pairs(V a, V b) {
    return each([&](int i) LACLI_LAMBDA { return i % 2 ? T(b[i / 2]) : T(a[i / 2]); });
  }
  LACLI_INLINE static V high_pairs(V a, V b) {
    constexpr int half = 8 / sizeof(T);
    return each([&](int i)
                    LACLI_LAMBDA { return i % 2 ? T(b[half + i / 2]) : T(a[half + i / 2]); });
  }
  LACLI_INLINE static V load_pieces(const T* const* from, int, long offset) {
    V x;
    memcpy(&x, from[0] + offset, sizeof x);
    return x;
  }
  LACLI_INLINE static void store_pieces(V x, T* const* to, int, long offset) {
    memcpy(to[0] + offset, &x, sizeof x);
  }
};

}  // namespace lacli::simd
