// The lane type: one real number from each of `width` matrices. Algorithms are written over it with
// arithmetic, comparisons and the functions below. Plain float and double are the lane types of
// width 1; simd/ has the wide ones.
//
// A lane's bits must not depend on its neighbours. So `any_lane` may only guard work that leaves
// the other lanes as they are, and nothing may depend on the sign of a zero.
#pragma once

#include <math.h>

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "core/config.hpp"

namespace lacli {

template <class T>
struct Limits;

template <>
struct Limits<double> {
  using Bits = std::uint64_t;
  static constexpr Bits exponent_bits = 0x7ff0000000000000;
  static constexpr double eps = 0x1p-52, min = 0x1p-1022, max = 0x1.fffffffffffffp1023;
  static constexpr int largest_exponent = 1023, fraction_bits = 52;
  // A sum of squares between these has lost nothing to underflow, and has a finite reciprocal.
  static constexpr double small_square = 0x1p-970, large_square = 0x1p970;
  static constexpr double small = 0x1p-485, large = 0x1p485;
  // Matrices whose largest entry is beyond `faint` or `towering` are scaled by `lift` or `drop`.
  static constexpr double faint = 0x1p-900, lift = 0x1p128, towering = 0x1p1007, drop = 0x1p-16;
};

template <>
struct Limits<float> {
  using Bits = std::uint32_t;
  static constexpr Bits exponent_bits = 0x7f800000;
  static constexpr float eps = 0x1p-23f, min = 0x1p-126f, max = 0x1.fffffep127f;
  static constexpr int largest_exponent = 127, fraction_bits = 23;
  static constexpr float small_square = 0x1p-102f, large_square = 0x1p102f;
  static constexpr float small = 0x1p-51f, large = 0x1p51f;
  static constexpr float faint = 0x1p-80f, lift = 0x1p64f, towering = 0x1p111f, drop = 0x1p-16f;
};

template <class R>
struct LaneTraits {
  using Element = typename R::Element;
  using Mask = typename R::Mask;
  // One machine vector; a lane type may consist of several.
  using Native = typename R::Native;
  static constexpr int width = R::width;
  // How many values of this type a kernel may keep in registers.
  static constexpr int registers = R::registers;
};

template <class T>
concept Plain = std::is_floating_point_v<T>;

template <Plain T>
struct LaneTraits<T> {
  using Element = T;
  using Mask = bool;
  using Native = T;
  static constexpr int width = 1;
#if defined(__CUDACC__)
  static constexpr int registers = 4;  // No tiles: nvcc unrolls and schedules by itself.
#else
  static constexpr int registers = 16;
#endif
};

LACLI_INLINE bool any_lane(bool mask) { return mask; }

template <Plain T>
LACLI_INLINE T select(bool mask, T yes, T no) {
  return mask ? yes : no;
}

// a b + c, fused wherever the instruction set can.
template <Plain T>
LACLI_INLINE T mul_add(T a, T b, T c) {
#if LACLI_HAS_FMA
  return ::fma(a, b, c);
#else
  return a * b + c;
#endif
}

// c - a b
template <Plain T>
LACLI_INLINE T mul_sub(T a, T b, T c) {
  return mul_add(-a, b, c);
}

template <Plain T>
LACLI_INLINE T magnitude(T x) {
  return ::fabs(x);
}

template <Plain T>
LACLI_INLINE T root(T x) {
  return ::sqrt(x);
}

// 1 / √x for normal x, exact for x = 1.
template <Plain T>
LACLI_INLINE T inverse_root(T x) {
#if defined(__CUDA_ARCH__)
  if constexpr (sizeof(T) == 8) return ::rsqrt(x);
#endif
  return T(1) / ::sqrt(x);
}

template <Plain T>
LACLI_INLINE T larger(T a, T b) {
  return a > b ? a : b;
}

template <Plain T>
LACLI_INLINE T smaller(T a, T b) {
  return a < b ? a : b;
}

// The power of two at or below |x|; 0 for subnormal x, and infinity for infinity and NaN.
template <Plain T>
LACLI_INLINE T binade(T x) {
  typename Limits<T>::Bits bits;
  memcpy(&bits, &x, sizeof x);
  bits &= Limits<T>::exponent_bits;
  memcpy(&x, &bits, sizeof x);
  return x;
}

// The reciprocal of a power of two, if both are normal. Wide lanes need no division for it.
template <Plain T>
LACLI_INLINE T inverse_power(T power) {
  return 1 / power;
}

// The exponent of a positive normal number.
template <Plain T>
LACLI_INLINE T exponent_of(T x) {
  typename Limits<T>::Bits bits;
  memcpy(&bits, &x, sizeof x);
  return T(int(bits >> Limits<T>::fraction_bits) - Limits<T>::largest_exponent);
}

// The reverse, for a whole exponent in the normal range.
template <Plain T>
LACLI_INLINE T power_of_two(T exponent) {
  using Bits = typename Limits<T>::Bits;
  T x = exponent + (1 / Limits<T>::eps + Limits<T>::largest_exponent);
  Bits bits;
  memcpy(&bits, &x, sizeof x);
  bits = bits << Limits<T>::fraction_bits & Limits<T>::exponent_bits;
  memcpy(&x, &bits, sizeof x);
  return x;
}

// The numbers of a lane type lie side by side in memory.
template <class R>
LACLI_INLINE auto& lane(R& x, int index) {
  using Element = typename LaneTraits<std::remove_const_t<R>>::Element;
  using Qualified = std::conditional_t<std::is_const_v<R>, const Element, Element>;
  return reinterpret_cast<Qualified*>(&x)[index];
}

}  // namespace lacli
