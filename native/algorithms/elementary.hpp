// Elementary functions over a lane type. Each is right to a few units in the last place of its
// argument, and gives the same bits in any lane.
#pragma once

#include "algorithms/determinant.hpp"

namespace lacli {

constexpr double pi = 3.141592653589793, ln_2 = 0.6931471805599453;

// The nearest whole number. From 1 / eps on there are no others.
template <class R>
LACLI_INLINE R nearest_whole(R x) {
  const R edge(1 / LimitsOf<R>::eps), size = magnitude(x);
  return select(size < edge, times_sign((size + edge) - edge, x), x);
}

// NaN becomes `bound`.
template <class R>
LACLI_INLINE R clamped(R x, Element<R> bound) {
  return larger(smaller(x, R(bound)), R(-bound));
}

// log₂ x for x ≥ 0, too low by up to 0.09, and never below that of the smallest normal number.
template <class R>
LACLI_INLINE R rough_log2(R x) {
  x = larger(x, R(LimitsOf<R>::min));
  return exponent_of(binade(x)) + (x / binade(x) - R(1));
}

// mantissa · 2^exponent, for a mantissa near 1 and any whole exponent, as two normal factors.
template <class R>
struct SplitFactor {
  R first, second;

  LACLI_INLINE static SplitFactor of(R mantissa, R exponent) {
    exponent = clamped(exponent, 2 * (LimitsOf<R>::largest_exponent - 3));
    const R half = nearest_whole(exponent * R(0.5));
    return {mantissa * power_of_two(half), power_of_two(exponent - half)};
  }

  LACLI_INLINE R value() const { return first * second; }
};

// eˣ · 2^exponent, by a Taylor series in what is left of x beside a multiple of ln 2.
template <class R>
LACLI_INLINE SplitFactor<R> exponential(R x, R exponent) {
  using T = Element<R>;
  x = clamped(x, 2000);
  const R k = nearest_whole(x * R(T(1 / ln_2)));
  // The first part of ln 2 has so few bits that its product is exact.
  const R r = mul_add(k, R(T(2.1219444005469058e-4)), mul_sub(k, R(T(0.693359375)), x));
  R series(1);
  LACLI_UNROLL
  for (int j = sizeof(T) == 8 ? 13 : 7; j > 0; --j) series = mul_add(series, r * R(T(1) / j), R(1));
  return SplitFactor<R>::of(series, k + exponent);
}

// cos πy + i sin πy. It is exact at multiples of a right angle.
template <class R>
LACLI_INLINE Complex<R> half_turns(R y) {
  using T = Element<R>;
  y = y - R(2) * nearest_whole(y * R(0.5));
  const R quarters = nearest_whole(y + y), angle = mul_sub(quarters, R(0.5), y) * R(T(pi));
  const R square = angle * angle;
  R c(1), s(1);
  LACLI_UNROLL
  for (int j = sizeof(T) == 8 ? 16 : 10; j > 0; j -= 2) {
    c = mul_sub(c, square * R(T(1) / (j * (j - 1))), R(1));
    s = mul_sub(s, square * R(T(1) / (j * (j + 1))), R(1));
  }
  s = s * angle;
  const Complex<R> z = select(magnitude(quarters) == R(1), Complex<R>(-s, c), Complex<R>(c, s));
  return select(quarters < R(0) || quarters > R(1), -z, z);
}

// |x| · 2^exponent, with a mantissa within √2 of 1. x may be subnormal.
template <class S>
LACLI_INLINE Unbounded<Real<S>> unbounded_size(S x, Real<S> exponent) {
  using R = Real<S>;
  const R lift = unit_scale(binade(x)),
          size = is_complex<S> ? root(abs2(x * lift)) : abs1(x * lift);
  const R power = select(size == R(0), R(1), binade(size * R(Element<S>(1.4142135623730951))));
  return {size / power, exponent + exponent_of(power) - exponent_of(lift)};
}

// 2^(p k) · eˣ for a whole k. The product p k is not rounded, which would cost a large result its
// last digits.
template <class R>
LACLI_INLINE SplitFactor<R> binary_power(double p, R k, R x) {
  using T = Element<R>;
  // The first 11 bits of p. Their product with an exponent is exact even in single precision.
  const double unit = binade(p) * 0x1p-10, head = unit > 0 ? nearest_whole(p / unit) * unit : 0;
  const R product = k * R(T(head)), whole = nearest_whole(product);
  return exponential(mul_add(mul_add(k, R(T(p - head)), product - whole), R(T(ln_2)), x), whole);
}

// xᵖ for a positive x from `unbounded_size`.
template <class R>
LACLI_INLINE R real_power(Unbounded<R> x, double p) {
  p = clamped(p, 0x1p100);
  const R logarithm = Unbounded<R>{x.mantissa, R(0)}.log_of_size();
  return binary_power(p, x.exponent, logarithm * R(Element<R>(p))).value();
}

// The square root in the right half-plane. That of a negative number is on the positive axis.
template <class R>
LACLI_INLINE Complex<R> principal_root(Complex<R> z) {
  const R large = root((modulus(z) + magnitude(z.re)) * R(0.5));
  const R small = z.im / select(large == R(0), R(1), large + large);
  return select(z.re < R(0), Complex<R>(magnitude(small), times_sign(large, z.im)),
                Complex<R>(large, small));
}

}  // namespace lacli
