// The lane types of the CPU. Pack is one native vector; Pair is two of anything, which keeps more
// independent work in flight where chains of square roots and divisions set the pace.
//
// Their functions take references, as those of Complex do. Each copy of an argument would be one
// more call for the compiler to inline, and those were a tenth of the build.
#pragma once

#include "core/lane.hpp"

#if defined(LACLI_ISA_avx512)
#include "simd/avx512.hpp"
#elif defined(LACLI_ISA_avx2)
#include "simd/avx2.hpp"
#else
#include "simd/baseline.hpp"
#endif

#if defined(LACLI_SANITIZE)
#define LACLI_FRIEND friend
#else
#define LACLI_FRIEND [[gnu::always_inline]] friend inline
#endif

namespace lacli::simd {

template <class T>
struct Pack {
  using Element = T;
  using Native = Pack;
  using I = Instructions<T>;
  using V = typename I::V;
  static constexpr int width = vector_bytes / sizeof(T);
  static constexpr int registers = vector_registers;
  // Matrices are interleaved in pieces of 16 bytes.
  static constexpr int piece = 16 / sizeof(T);

  struct Mask {
    typename I::M bits;

    LACLI_FRIEND Mask operator&&(const Mask& a, const Mask& b) { return {I::both(a.bits, b.bits)}; }
    LACLI_FRIEND Mask operator||(const Mask& a, const Mask& b) {
      return {I::either(a.bits, b.bits)};
    }
    LACLI_FRIEND Mask operator!(const Mask& a) { return {I::invert(a.bits)}; }
    LACLI_FRIEND bool any_lane(const Mask& a) { return I::any(a.bits); }
  };

  V v;

  Pack() = default;
  LACLI_INLINE explicit Pack(T x) : v(I::splat(x)) {}
  LACLI_INLINE Pack(V vector) : v(vector) {}
  // Written out, because GCC copies plain structs in 16-byte moves, which stall the next wide load.
  LACLI_INLINE Pack(const Pack& other) : v(other.v) {}
  LACLI_INLINE Pack& operator=(const Pack& other) { return v = other.v, *this; }

  LACLI_FRIEND Pack operator-(const Pack& a) { return -a.v; }
  LACLI_FRIEND Pack operator+(const Pack& a, const Pack& b) { return a.v + b.v; }
  LACLI_FRIEND Pack operator-(const Pack& a, const Pack& b) { return a.v - b.v; }
  LACLI_FRIEND Pack operator*(const Pack& a, const Pack& b) { return a.v * b.v; }
  LACLI_FRIEND Pack operator/(const Pack& a, const Pack& b) { return a.v / b.v; }
  LACLI_FRIEND Mask operator<(const Pack& a, const Pack& b) { return {I::less(a.v, b.v)}; }
  LACLI_FRIEND Mask operator>(const Pack& a, const Pack& b) { return {I::less(b.v, a.v)}; }
  LACLI_FRIEND Mask operator<=(const Pack& a, const Pack& b) { return {I::at_most(a.v, b.v)}; }
  LACLI_FRIEND Mask operator>=(const Pack& a, const Pack& b) { return {I::at_most(b.v, a.v)}; }
  LACLI_FRIEND Mask operator==(const Pack& a, const Pack& b) { return {I::equal(a.v, b.v)}; }
  LACLI_FRIEND Mask operator!=(const Pack& a, const Pack& b) { return {I::unequal(a.v, b.v)}; }
  LACLI_FRIEND Pack select(const Mask& m, const Pack& yes, const Pack& no) {
    return I::select(m.bits, yes.v, no.v);
  }
  LACLI_FRIEND Pack mul_add(const Pack& a, const Pack& b, const Pack& c) {
    return I::mul_add(a.v, b.v, c.v);
  }
  LACLI_FRIEND Pack mul_sub(const Pack& a, const Pack& b, const Pack& c) {
    return I::mul_sub(a.v, b.v, c.v);
  }
  LACLI_FRIEND Pack root(const Pack& a) { return I::root(a.v); }
  LACLI_FRIEND Pack inverse_root(const Pack& a) { return I::inverse_root(a.v); }
  LACLI_FRIEND Pack larger(const Pack& a, const Pack& b) { return I::larger(a.v, b.v); }
  LACLI_FRIEND Pack smaller(const Pack& a, const Pack& b) { return I::smaller(a.v, b.v); }
  LACLI_FRIEND Pack magnitude(const Pack& a) { return a.keep_bits(~Bits(0) >> 1); }
  LACLI_FRIEND Pack binade(const Pack& a) { return a.keep_bits(Limits<T>::exponent_bits); }
  // The exponent's bits, moved to the end of the number 1 / eps, add their own value to it.
  LACLI_FRIEND Pack exponent_of(const Pack& power) {
    typedef typename Limits<T>::Bits Integers __attribute__((vector_size(vector_bytes)));
    const Pack base(1 / Limits<T>::eps);
    return V(Integers(power.v) >> fraction_bits | Integers(base.v)) - (base.v + T(bias));
  }
  LACLI_FRIEND Pack inverse_power(const Pack& power) {
    typedef typename Limits<T>::Bits Integers __attribute__((vector_size(vector_bytes)));
    return V((Bits(2 * bias) << fraction_bits) - Integers(power.v));
  }
  LACLI_FRIEND Pack power_of_two(const Pack& exponent) {
    typedef typename Limits<T>::Bits Integers __attribute__((vector_size(vector_bytes)));
    return V(Integers(exponent.v + (1 / Limits<T>::eps + bias)) << fraction_bits);
  }

  LACLI_INLINE static Mask only_lane(int index) {
    alignas(V) static constexpr T numbers[16] = {0, 1, 2,  3,  4,  5,  6,  7,
                                                 8, 9, 10, 11, 12, 13, 14, 15};
    return *reinterpret_cast<const Pack*>(numbers) == Pack(numbers[index]);
  }

  // Transposes the 2×2 or 4×4 block that lies in each 16 bytes of `piece` vectors.
  LACLI_INLINE static void transpose_pieces(Pack* x) {
    if constexpr (piece == 2) {
      const V low = I::low_pairs(x[0].v, x[1].v), high = I::high_pairs(x[0].v, x[1].v);
      x[0] = low, x[1] = high;
    } else {
      const V a = I::low_pairs(x[0].v, x[2].v), b = I::high_pairs(x[0].v, x[2].v);
      const V c = I::low_pairs(x[1].v, x[3].v), d = I::high_pairs(x[1].v, x[3].v);
      x[0] = I::low_pairs(a, c), x[1] = I::high_pairs(a, c);
      x[2] = I::low_pairs(b, d), x[3] = I::high_pairs(b, d);
    }
  }

  // x[k] = number offset + k of each of `width` arrays, for k < piece.
  LACLI_INLINE static void load(const T* const* from, long offset, Pack (&x)[piece]) {
    LACLI_UNROLL
    for (int k = 0; k < piece; ++k) x[k] = I::load_pieces(from + k, piece, offset);
    transpose_pieces(x);
  }

  LACLI_INLINE static void store(Pack (&x)[piece], T* const* to, long offset) {
    transpose_pieces(x);
    LACLI_UNROLL
    for (int k = 0; k < piece; ++k) I::store_pieces(x[k].v, to + k, piece, offset);
  }

  LACLI_INLINE void store_integers(std::int32_t* to) const {
    typedef std::int32_t Half __attribute__((vector_size(vector_bytes / 2)));
    typedef std::int32_t Whole __attribute__((vector_size(vector_bytes)));
    if constexpr (sizeof(T) == 8) {
      const Half integers = __builtin_convertvector(v, Half);
      memcpy(to, &integers, sizeof integers);
    } else {
      const Whole integers = __builtin_convertvector(v, Whole);
      memcpy(to, &integers, sizeof integers);
    }
  }

 private:
  using Bits = typename Limits<T>::Bits;
  static constexpr int fraction_bits = Limits<T>::fraction_bits, bias = Limits<T>::largest_exponent;

  LACLI_INLINE Pack keep_bits(Bits bits) const {
    typedef Bits Integers __attribute__((vector_size(vector_bytes)));
    return V(Integers(v) & bits);
  }
};

template <class Half>
struct Pair {
  using Element = typename Half::Element;
  using Native = typename Half::Native;
  static constexpr int width = 2 * Half::width;
  static constexpr int registers = Half::registers / 2;

  struct Mask {
    typename Half::Mask lo, hi;

    LACLI_FRIEND Mask operator&&(const Mask& a, const Mask& b) {
      return {a.lo && b.lo, a.hi && b.hi};
    }
    LACLI_FRIEND Mask operator||(const Mask& a, const Mask& b) {
      return {a.lo || b.lo, a.hi || b.hi};
    }
    LACLI_FRIEND Mask operator!(const Mask& a) { return {!a.lo, !a.hi}; }
    LACLI_FRIEND bool any_lane(const Mask& a) { return any_lane(a.lo || a.hi); }
  };

  Half lo, hi;

  Pair() = default;
  LACLI_INLINE explicit Pair(Element x) : lo(x), hi(x) {}
  LACLI_INLINE Pair(const Half& low, const Half& high) : lo(low), hi(high) {}

#define LACLI_UNARY(NAME) \
  LACLI_FRIEND Pair NAME(const Pair& a) { return {NAME(a.lo), NAME(a.hi)}; }
#define LACLI_BINARY(NAME)                               \
  LACLI_FRIEND Pair NAME(const Pair& a, const Pair& b) { \
    return {NAME(a.lo, b.lo), NAME(a.hi, b.hi)};         \
  }
#define LACLI_INFIX(RESULT, OP)                                   \
  LACLI_FRIEND RESULT operator OP(const Pair& a, const Pair& b) { \
    return {a.lo OP b.lo, a.hi OP b.hi};                          \
  }
#define LACLI_TERNARY(NAME, FIRST)                                       \
  LACLI_FRIEND Pair NAME(const FIRST& a, const Pair& b, const Pair& c) { \
    return {NAME(a.lo, b.lo, c.lo), NAME(a.hi, b.hi, c.hi)};             \
  }
  LACLI_FRIEND Pair operator-(const Pair& a) { return {-a.lo, -a.hi}; }
  LACLI_UNARY(root)
  LACLI_UNARY(inverse_root)
  LACLI_UNARY(magnitude)
  LACLI_UNARY(binade)
  LACLI_UNARY(exponent_of)
  LACLI_UNARY(power_of_two)
  LACLI_UNARY(inverse_power)
  LACLI_BINARY(larger)
  LACLI_BINARY(smaller)
  LACLI_INFIX(Pair, +)
  LACLI_INFIX(Pair, -)
  LACLI_INFIX(Pair, *)
  LACLI_INFIX(Pair, /)
  LACLI_INFIX(Mask, <)
  LACLI_INFIX(Mask, >)
  LACLI_INFIX(Mask, <=)
  LACLI_INFIX(Mask, >=)
  LACLI_INFIX(Mask, ==)
  LACLI_INFIX(Mask, !=)
  LACLI_TERNARY(select, Mask)
  LACLI_TERNARY(mul_add, Pair)
  LACLI_TERNARY(mul_sub, Pair)
#undef LACLI_UNARY
#undef LACLI_BINARY
#undef LACLI_INFIX
#undef LACLI_TERNARY
};

}  // namespace lacli::simd
