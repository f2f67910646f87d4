// The elementary functions of a complex lane type, right to a few eps of the result's modulus. The
// sign of a zero picks the side of a branch cut. Of an argument that is not finite, the result is
// finite just where NumPy's is, but may have NaN for an infinite part.
#pragma once

#include "formulas/real_functions.hpp"

namespace lacli::formulas {
namespace detail {

template <class R>
LACLI_INLINE Complex<R> scaled(Complex<R> z, R exponent) {
  return {scaled(z.re, exponent), scaled(z.im, exponent)};
}

// z = value · 2^exponent with an even exponent, such that |value|² is safely in range.
template <class R>
struct Moderate {
  Complex<R> value;
  R exponent;

  LACLI_INLINE static Moderate of(Complex<R> z) {
    const R size = abs1(z), step = by_precision<R>(590, 98);
    const R exponent = select(size < R(LimitsOf<R>::small), -step,
                              select(size > R(LimitsOf<R>::large), step, R(0)));
    return {z * power_of_two(-exponent), exponent};
  }
};

template <class R>
LACLI_INLINE Mask<R> has_infinite_part(Complex<R> z) {
  return is_infinite(z.re) || is_infinite(z.im);
}

// ±1 for each infinite part of z, and 0 for any other.
template <class R>
LACLI_INLINE Complex<R> infinite_parts(Complex<R> z) {
  return {select(is_infinite(z.re), sign_of(z.re), R(0)),
          select(is_infinite(z.im), sign_of(z.im), R(0))};
}

// What C keeps of a factor in an infinite product: its infinite parts if it has any, and never NaN.
template <class R>
LACLI_INLINE Complex<R> direction(Complex<R> z) {
  const Complex<R> numbers(select(z.re == z.re, z.re, R(0)), select(z.im == z.im, z.im, R(0)));
  return select(has_infinite_part(z), infinite_parts(z), numbers);
}

// log((a + b + tail) · 2^exponent) for a, b ≥ 0, which loses nothing where the sum is near 1.
template <class R>
LACLI_INLINE R log_of_sum(R a, R b, R tail, R exponent) {
  const R sum = a + b;
  auto argument = LogArgument<R>::of(sum);
  argument.exponent = argument.exponent + exponent;
  const R correction = (exact_sum(larger(a, b), smaller(a, b)).tail + tail) / sum;
  return argument.log() + select(is_finite(correction), correction, R(0));
}

// cosh y and sinh y in units of 2^exponent, since their products may be finite where they are not.
template <class R>
struct Hyperbolic {
  R cosh, sinh, exponent;

  // With e^|y| = 2ᵏ (1 + p), e^-|y| = 2ᵏ w (1 - q) for w = 4⁻ᵏ and q = p / (1 + p).
  LACLI_INLINE static Hyperbolic of(R y) {
    const auto argument = ExpArgument<R>::of(magnitude(y));
    const R p = argument.exp_of_rest_less_one(), q = p / (R(1) + p);
    const R w = power_of_two(smaller(argument.exponent, R(40)) * R(-2));
    return {(R(1) + w) + mul_sub(w, q, p), flipped((R(1) - w) + mul_add(w, q, p), y),
            argument.exponent - R(1)};
  }
};

// zⁿ by repeated squaring, for a whole n ≥ 0 of each lane's own.
template <class R>
LACLI_INLINE Complex<R> squared_up(Complex<R> z, R n) {
  Complex<R> power(R(1));
  for (Mask<R> started = no_lanes<R>(); any_lane(n > R(0)); z = z * z) {
    const R half = (mul_add(n, R(0.5), R(-0.25)) + rounder<R>()) - rounder<R>();
    const Mask<R> odd = half + half != n;
    power = select(odd, select(started, power * z, z), power);
    started = started || odd, n = half;
  }
  return power;
}

}  // namespace detail

template <class R>
LACLI_INLINE R abs_of(Complex<R> z) {
  using namespace detail;
  const auto moderate = Moderate<R>::of(z);
  const R size = root(abs2(moderate.value)) * power_of_two(moderate.exponent);
  return select(has_infinite_part(z), R(INFINITY), size);
}

template <class R>
LACLI_INLINE Complex<R> sign_of(Complex<R> z) {
  const Complex<R> w = detail::Moderate<R>::of(z).value, infinite = detail::infinite_parts(z);
  const R size = root(abs2(w));
  const Complex<R> sign =
      select(size == R(0), constant<Complex<R>>(0), Complex<R>(w.re / size, w.im / size));
  return select(abs1(infinite) == R(1), infinite, sign);
}

// Divides through by the larger part of b first, so a real or imaginary b costs one rounding.
template <class R>
LACLI_INLINE Complex<R> quotient_of(Complex<R> a, Complex<R> b) {
  using namespace detail;
  const auto above = Moderate<R>::of(a), below = Moderate<R>::of(b);
  const Mask<R> steep = magnitude(b.im) > magnitude(b.re);
  a = select(steep, Complex<R>(above.value.im, -above.value.re), above.value);
  b = select(steep, Complex<R>(below.value.im, -below.value.re), below.value);
  const R ratio = select(is_zero(b), R(0), b.im / b.re);
  const R divisor = select(is_zero(b), R(0), mul_add(b.im, ratio, b.re));
  const Complex<R> quotient(mul_add(a.im, ratio, a.re) / divisor,
                            mul_sub(a.re, ratio, a.im) / divisor);
  return scaled(quotient, above.exponent - below.exponent);
}

template <class R>
LACLI_INLINE Complex<R> sqrt_of(Complex<R> z) {
  using namespace detail;
  const auto moderate = Moderate<R>::of(z);
  const R mean = (root(abs2(moderate.value)) + magnitude(moderate.value.re)) * R(0.5);
  const R large = root(mean) * power_of_two(moderate.exponent * R(0.5));
  const R small = magnitude(z.im) / select(large == R(0), R(1), large + large);
  const Mask<R> left = z.re < R(0);
  return {select(left, small, large), flipped(select(left, large, small), z.im)};
}

template <class R>
LACLI_INLINE Complex<R> exp_of(Complex<R> z) {
  using namespace detail;
  const auto argument = ExpArgument<R>::of(z.re);
  // At -∞ the result is 0 whatever the angle.
  const Complex<R> point =
      cos_and_sin(select(z.re == R(-INFINITY) && !is_finite(z.im), R(0), z.im));
  return scaled(point * (R(1) + argument.exp_of_rest_less_one()), argument.exponent);
}

template <class R>
LACLI_INLINE Complex<R> log_of(Complex<R> z) {
  using namespace detail;
  const auto moderate = Moderate<R>::of(z);
  const Twofold<R> a = exact_product(moderate.value.re, moderate.value.re);
  const Twofold<R> b = exact_product(moderate.value.im, moderate.value.im);
  const R twice = log_of_sum(a.head, b.head, a.tail + b.tail, moderate.exponent * R(2));
  return {select(has_infinite_part(z), R(INFINITY), twice * R(0.5)), arctan2_of(z.im, z.re)};
}

template <class R>
LACLI_INLINE Complex<R> log2_of(Complex<R> z) {
  return log_of(z) * constant<R>(1 / ln_2);
}

template <class R>
LACLI_INLINE Complex<R> log10_of(Complex<R> z) {
  return log_of(z) * constant<R>(detail::log10_e);
}

template <class R>
LACLI_INLINE Complex<R> sin_of(Complex<R> z) {
  const Complex<R> point = detail::cos_and_sin(z.re);
  const auto y = detail::Hyperbolic<R>::of(z.im);
  return detail::scaled(Complex<R>(point.im * y.cosh, point.re * y.sinh), y.exponent);
}

template <class R>
LACLI_INLINE Complex<R> cos_of(Complex<R> z) {
  const Complex<R> point = detail::cos_and_sin(z.re);
  const auto y = detail::Hyperbolic<R>::of(z.im);
  return detail::scaled(Complex<R>(point.re * y.cosh, -point.im * y.sinh), y.exponent);
}

// (sin x cos x + i sinh y cosh y) / (cos² x + sinh² y), in which nothing cancels.
template <class R>
LACLI_INLINE Complex<R> tan_of(Complex<R> z) {
  using namespace detail;
  // At y = ±∞ the result is ±i whatever x is.
  const Complex<R> point = cos_and_sin(select(is_infinite(z.im) && !is_finite(z.re), R(0), z.re));
  const auto y = Hyperbolic<R>::of(z.im);
  const R unit = power_of_two(-smaller(y.exponent, R(LimitsOf<R>::largest_exponent - 1)));
  const R cosine = point.re * unit, divisor = mul_add(y.sinh, y.sinh, cosine * cosine);
  return {point.im * cosine / divisor * unit, y.sinh * y.cosh / divisor};
}

// Kahan's formula: 2 arctan(Re m / Re p) + i arsinh Im(m conj p), for m = √(1 - z), p = √(1 + z).
template <class R>
LACLI_INLINE Complex<R> arccos_of(Complex<R> z) {
  using namespace detail;
  const Complex<R> m = sqrt_of(Complex<R>(R(1) - z.re, -z.im)),
                   p = sqrt_of(Complex<R>(R(1) + z.re, z.im));
  // arsinh t = log(1 + t + t² / (1 + √(1 + t²))), or log 2t for a large t, of which half is finite.
  const R half = magnitude(mul_sub(p.im * R(0.5), m.re, p.re * R(0.5) * m.im)), t = half + half;
  const Mask<R> large = t > R(1 / LimitsOf<R>::eps);
  const R excess = t + t * t / (R(1) + root(mul_add(t, t, R(1))));
  const R height = log_of_sum(select(large, R(0), R(1)), select(large, half, excess), R(0),
                              select(large, R(2), R(0)));
  return {arctan2_of(m.re, p.re) * R(2), flipped(height, -z.im)};
}

// e^(b log a). As in NumPy, whole exponents below 100 multiply instead, which makes i² exactly -1.
template <class R>
LACLI_INLINE Complex<R> power_of(Complex<R> a, Complex<R> b) {
  using namespace detail;
  const Complex<R> one(R(1)), undefined(R(NAN), R(NAN));
  const R count = magnitude(b.re);
  const Mask<R> whole = b.im == R(0) && count < R(100) && nearest_whole(count) == count;
  Complex<R> power = squared_up(a, select(whole, count, R(0)));
  // A product that has left the normal range says nothing about its reciprocal.
  const Mask<R> inverted = whole && b.re < R(0);
  const Mask<R> general =
      !whole || (inverted && !(abs1(power) >= R(LimitsOf<R>::min) && is_finite(abs1(power))));
  if (any_lane(inverted)) power = select(inverted, quotient_of(one, power), power);
  if (any_lane(general)) {
    const Complex<R> logarithm = log_of(a);
    const auto factor = Moderate<R>::of(b);
    Complex<R> product = factor.value * logarithm * power_of_two(factor.exponent);
    if (any_lane(!is_finite(product.im))) [[unlikely]] {
      // The modulus may still be known to vanish, and then the angle does not matter.
      const Mask<R> lost = product.re != product.re && product.im != product.im;
      const Mask<R> infinite = is_infinite(logarithm.re) || has_infinite_part(b);
      const R bearing = (direction(b) * direction(logarithm)).re;
      product.re = select(lost, bearing * select(infinite, R(INFINITY), R(1)), product.re);
      product.im = select(is_infinite(product.im) && product.re < R(-1000), R(0), product.im);
    }
    power = select(general, exp_of(product), power);
    power = select(inverted && !(is_finite(a.re) && is_finite(a.im)), undefined, power);
  }
  return select(is_zero(a) && !is_zero(b), select(b.re > R(0), Complex<R>(R(0)), undefined), power);
}

}  // namespace lacli::formulas
