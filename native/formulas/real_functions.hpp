// The elementary functions of a real lane type, within 3 units in the last place and with NumPy's
// special values. Unlike the rest of the lane code, they heed the sign of a zero.
//
// Each polynomial interpolates its function at the Chebyshev points of the stated interval.
#pragma once

#include "algorithms/elementary.hpp"

namespace lacli::formulas {
namespace detail {

constexpr double log10_e = 0.4342944819032518;

constexpr bool has_fused_mul_add = LACLI_HAS_FMA;

template <class R>
constexpr bool is_double = sizeof(Element<R>) == 8;
template <class R>
constexpr int fraction_bits = Limits<Element<R>>::fraction_bits;
template <class R>
constexpr int sign_bit = is_double<R> ? 63 : 31;

// A constant that depends on the precision.
template <class R>
LACLI_INLINE R by_precision(double of_double, double of_float) {
  return constant<R>(is_double<R> ? of_double : of_float);
}

template <class R>
LACLI_INLINE auto bits_of(R x) {
  using Bits = typename LimitsOf<R>::Bits;
  if constexpr (Plain<R>) {
    Bits bits;
    memcpy(&bits, &x, sizeof x);
    return bits;
  } else {
    typedef Bits Integers __attribute__((vector_size(sizeof(R))));
    return Integers(x.v);
  }
}

template <class R, class Bits>
LACLI_INLINE R from_bits(Bits bits) {
  R x;
  memcpy(static_cast<void*>(&x), &bits, sizeof x);
  return x;
}

// -x where the sign bit of `sign` is set, and x elsewhere.
template <class R>
LACLI_INLINE R flipped(R x, R sign) {
  return from_bits<R>(bits_of(x) ^ (bits_of(sign) & bits_of(R(-0.0))));
}

template <class R>
LACLI_INLINE Mask<R> is_finite(R x) {
  return magnitude(x) < R(INFINITY);
}

template <class R>
LACLI_INLINE Mask<R> is_infinite(R x) {
  return magnitude(x) == R(INFINITY);
}

// c0 + c1 x + ..., two terms at a time, which halves the chain of dependent operations.
template <class R, class... Rest>
LACLI_INLINE R polynomial(R x, double c0, double c1, Rest... rest) {
  const R pair = mul_add(x, constant<R>(c1), constant<R>(c0));
  if constexpr (sizeof...(rest) == 0)
    return pair;
  else if constexpr (sizeof...(rest) == 1)
    return mul_add(x * x, constant<R>(rest...), pair);
  else
    return mul_add(x * x, polynomial(x, rest...), pair);
}

// Sets the `chosen` lanes of `result` to function(arguments), one at a time.
template <class R, class Function, class... Arguments>
LACLI_RARE R lane_by_lane(Mask<R> chosen, R result, Function function, Arguments... arguments) {
  const R flags = select(chosen, R(1), R(0));
  for (int i = 0; i < lane_count<R>; ++i) {
    if (lane(flags, i) != 0) lane(result, i) = function(double(lane(arguments, i))...);
  }
  return result;
}

// A number in twice the precision, as the sum of a head and a much smaller tail.
template <class R>
struct Twofold {
  R head, tail;
};

// For |a| ≥ |b|, or where a is a multiple of the last place of b.
template <class R>
LACLI_INLINE Twofold<R> exact_sum(R a, R b) {
  return {a + b, b - ((a + b) - a)};
}

// Without a fused multiply-add, the factors are cut into halves whose products fit.
template <class R>
LACLI_INLINE Twofold<R> exact_product(R a, R b) {
  if constexpr (has_fused_mul_add) return {a * b, mul_add(a, b, -(a * b))};
  constexpr int cut = fraction_bits<R> / 2 + 1;
  const R a1 = from_bits<R>(bits_of(a) >> cut << cut), a2 = a - a1;
  const R b1 = from_bits<R>(bits_of(b) >> cut << cut), b2 = b - b1;
  return {a * b, (a1 * b1 - a * b) + a1 * b2 + a2 * b1 + a2 * b2};
}

// c - a b, for a product near c.
template <class R>
LACLI_INLINE R exact_remainder(R a, R b, R c) {
  if constexpr (has_fused_mul_add) return mul_sub(a, b, c);
  const Twofold<R> product = exact_product(a, b);
  return (c - product.head) - product.tail;
}

// Adding this rounds a number to a whole one, and leaves that in the last bits of the sum.
template <class R>
LACLI_INLINE R rounder() {
  return constant<R>(1.5 / LimitsOf<R>::eps);
}

// x · 2^exponent, for a whole exponent in twice the normal range.
template <class R>
LACLI_INLINE R scaled(R x, R exponent) {
  const R half = mul_add(exponent, R(0.5), rounder<R>()) - rounder<R>();
  return x * power_of_two(half) * power_of_two(exponent - half);
}

// The head is so short that its product with any exponent is exact.
template <class R>
LACLI_INLINE Twofold<R> split_ln_2() {
  return {by_precision<R>(0x1.62e42fefa3p-1, 0x1.62e4p-1),
          by_precision<R>(2.8235290563031577e-13, 1.4286068e-06)};
}

// x = exponent · ln 2 + rest. Far beyond the range of eˣ, x is cut off; NaN stays.
template <class R>
struct ExpArgument {
  R exponent;
  Twofold<R> rest;

  LACLI_INLINE static ExpArgument of(R x) {
    const R bound = by_precision<R>(1400, 170);
    x = larger(-bound, smaller(bound, x));
    const R k = mul_add(x, constant<R>(1 / ln_2), rounder<R>()) - rounder<R>();
    return {k, {mul_sub(k, split_ln_2<R>().head, x), k * -split_ln_2<R>().tail}};
  }

  // (eʳ - 1 - r) / r² for |r| ≤ 0.347
  LACLI_INLINE static R series(R r) {
    if constexpr (is_double<R>) {
      return polynomial(r, 0.5, 0.1666666666666667, 0.04166666666666667, 0.00833333333332607,
                        0.0013888888888883703, 0.00019841269875048905, 2.480158732571076e-05,
                        2.755725511097889e-06, 2.755727343657049e-07, 2.510533724466521e-08,
                        2.091477283224809e-09);
    } else {
      return polynomial(r, 0.5, 0.16666667, 0.041666463, 0.0083333105, 0.0013933751, 0.00019891103);
    }
  }

  LACLI_INLINE R exp_of_rest_less_one() const {
    const R r = rest.head + rest.tail;
    return mul_add(r * r, series(r), r);
  }
};

// x = 2^exponent · (1 + fraction), with 1 + fraction within √2 of 1. Where the logarithm is not
// finite, the exponent is that logarithm.
template <class R>
struct LogArgument {
  R exponent, fraction;

  LACLI_INLINE static LogArgument of(R x) {
    using L = LimitsOf<R>;
    R offset(1 / L::eps + L::largest_exponent);
    if (any_lane(!(x >= R(L::min) && x <= R(L::max)))) [[unlikely]] {
      const Mask<R> subnormal = x < R(L::min);
      offset = select(subnormal, offset + R(fraction_bits<R>), offset);
      offset = select(x > R(0), select(is_finite(x), offset, -x),
                      select(x == R(0), R(INFINITY), R(NAN)));
      x = x * select(subnormal, R(1 / L::eps), R(1));
    }
    // The sum carries into the exponent's bits from √2 on.
    const auto one = bits_of(R(1)), least = bits_of(constant<R>(0.7071067811865476));
    const auto biased = (bits_of(x) + (one - least)) >> fraction_bits<R>;
    return {from_bits<R>(biased | bits_of(R(1 / L::eps))) - offset,
            from_bits<R>(bits_of(x) + one - (biased << fraction_bits<R>)) - R(1)};
  }

  // (2 atanh s - 2s - 2s³/3) / s⁵ for z = s² ≤ 0.0295
  LACLI_INLINE static R series(R z) {
    if constexpr (is_double<R>) {
      return polynomial(z, 0.4000000000000003, 0.2857142857133739, 0.2222222227161022,
                        0.18181808164729227, 0.15385580823628317, 0.1328575731452747,
                        0.12916088513173332);
    } else {
      return polynomial(z, 0.40000015, 0.28562197, 0.23049964);
    }
  }

  // log(1 + f) = 2 atanh s for s = f / (2 + f). With 2s = f - s f, the leading term is exact.
  LACLI_INLINE R log_of_mantissa() const {
    const R s = fraction / (R(2) + fraction), z = s * s;
    return mul_sub(s, mul_sub(z, mul_add(z, series(z), constant<R>(2.0 / 3)), fraction), fraction);
  }

  LACLI_INLINE R log() const {
    const Twofold<R> unit = split_ln_2<R>();
    return mul_add(exponent, unit.head, mul_add(exponent, unit.tail, log_of_mantissa()));
  }

  // With about 11 more bits: the terms in s and s³ keep their rounding errors.
  LACLI_INLINE Twofold<R> precise_log() const {
    const Twofold<R> divisor = exact_sum(R(2), fraction), unit = split_ln_2<R>();
    const R s = fraction / divisor.head, z = s * s;
    // What the division left over adds itself times 1 / (1 + s).
    const R left = mul_sub(s, divisor.tail, exact_remainder(s, divisor.head, fraction));
    const R correction = mul_sub(left, s, left) * mul_add(z, z, R(1) + z);
    const Twofold<R> cube = exact_product(z, s);
    const Twofold<R> two_thirds{constant<R>(2.0 / 3),
                                by_precision<R>(3.700743415417188e-17, -1.9868216e-08)};
    const Twofold<R> factor = exact_sum(two_thirds.head, mul_add(z, series(z), two_thirds.tail));
    const Twofold<R> term = exact_product(cube.head, factor.head);
    const R cube_tail = mul_add(exact_product(s, s).tail, s, cube.tail);
    const R term_tail = mul_add(cube_tail, factor.head, mul_add(cube.head, factor.tail, term.tail));
    const Twofold<R> inner = exact_sum(s + s, term.head);
    const Twofold<R> sum = exact_sum(exponent * unit.head, inner.head);
    return {sum.head,
            mul_add(exponent, unit.tail, sum.tail + inner.tail + (term_tail + correction))};
  }
};

// cos x + i sin x, from |x| = k π/2 + r. Three parts of π/2 keep r accurate near its zeros.
template <class R>
LACLI_INLINE Complex<R> cos_and_sin(R x) {
  const R size = magnitude(x), sum = mul_add(size, constant<R>(2 / pi), rounder<R>());
  const R k = sum - rounder<R>();
  const Twofold<R> second = exact_product(k, by_precision<R>(6.123233995736766e-17, -4.371139e-08));
  const Twofold<R> r = exact_sum(exact_remainder(k, constant<R>(pi / 2), size), -second.head);
  const R tail =
      mul_sub(k, by_precision<R>(-1.4973849048591698e-33, -1.7151245e-15), r.tail - second.tail);
  const R z = r.head * r.head;
  // (sin r - r) / r³ and (cos r - 1 + r²/2) / r⁴ for z = r² ≤ 0.66
  R odd, even;
  if constexpr (is_double<R>) {
    odd = polynomial(z, -0.16666666666666666, 0.00833333333333333, -0.00019841269841263146,
                     2.7557319217898644e-06, -2.505210574933618e-08, 1.6058457659934204e-10,
                     -7.582484699028373e-13);
    even = polynomial(z, 0.041666666666666664, -0.00138888888888868, 2.4801587297890928e-05,
                      -2.755731683364425e-07, 2.0876058082758596e-09, -1.1376493653636445e-11);
  } else {
    odd = polynomial(z, -0.16666667, 0.008333332, -0.00019839917, 2.7228548e-06);
    even = polynomial(z, 0.041666664, -0.0013888219, 2.4530298e-05);
  }
  const R s = r.head + mul_add(z, mul_add(r.head, odd, tail * R(-0.5)), tail);
  const R c = R(1) - mul_add(z, R(0.5), mul_sub(z * z, even, tail * r.head));

  // The last two bits of k name the quadrant.
  const auto quadrant = bits_of(sum) << (sign_bit<R> - 1);
  const auto next = bits_of(sum + R(1)) << (sign_bit<R> - 1);
  const Mask<R> swapped = flipped(R(1), from_bits<R>(quadrant << 1)) < R(0);
  Complex<R> point(flipped(select(swapped, s, c), from_bits<R>(next)),
                   flipped(select(swapped, c, s), from_bits<R>(quadrant ^ bits_of(x))));
  const Mask<R> far = size > by_precision<R>(0x1p26, 0x1p17);
  if (any_lane(far)) [[unlikely]] {
    point.re = lane_by_lane(far, point.re, [](double t) { return ::cos(t); }, x);
    point.im = lane_by_lane(far, point.im, [](double t) { return ::sin(t); }, x);
  }
  return point;
}

// n π/4 + t + t³ · series, for a whole n from 0 to 4.
template <class R>
LACLI_INLINE R angle_from(R n, R t, R series) {
  const R small =
      mul_add(t * t * t, series, n * by_precision<R>(3.061616997868383e-17, 1.5695824e-07));
  return mul_add(n, by_precision<R>(0x1.921fb54442d18p-1, 0x1.921fbp-1), t + small);
}

// (arctan t - t) / t³ for z = t² ≤ 1/4
template <class R>
LACLI_INLINE R arctan_series(R z) {
  if constexpr (is_double<R>) {
    return polynomial(z, -0.3333333333333333, 0.19999999999999488, -0.14285714285599188,
                      0.11111111100917376, -0.09090908620322523, 0.07692294712540285,
                      -0.06666435677235948, 0.05879578429582425, -0.05240099507994713,
                      0.04628024868570153, -0.03806653672057366, 0.025006503566489507,
                      -0.009215792047089858);
  } else {
    return polynomial(z, -0.33333334, 0.19999875, -0.142798, 0.110068806, -0.08235506, 0.04225686);
  }
}

// (arcsin t - t) / t³ for z = t² ≤ 1/4
template <class R>
LACLI_INLINE R arcsin_series(R z) {
  if constexpr (is_double<R>) {
    return polynomial(z, 0.16666666666666669, 0.07499999999998433, 0.04464285714635543,
                      0.030381944138531247, 0.02237217294214989, 0.017352392720869973,
                      0.013971212973552933, 0.011479177415184906, 0.01032281435018578,
                      0.005457506718640358, 0.01740087944269402, -0.014851887071247204,
                      0.028757851367421566);
  } else {
    return polynomial(z, 0.16666673, 0.07498855, 0.04500138, 0.026554542, 0.038085025);
  }
}

}  // namespace detail

template <RealScalar R>
LACLI_INLINE R exp_of(R x) {
  const auto argument = detail::ExpArgument<R>::of(x);
  return detail::scaled(R(1) + argument.exp_of_rest_less_one(), argument.exponent);
}

template <RealScalar R>
LACLI_INLINE R log_of(R x) {
  return detail::LogArgument<R>::of(x).log();
}

template <RealScalar R>
LACLI_INLINE R log2_of(R x) {
  const auto argument = detail::LogArgument<R>::of(x);
  return mul_add(argument.log_of_mantissa(), constant<R>(1 / ln_2), argument.exponent);
}

template <RealScalar R>
LACLI_INLINE R log10_of(R x) {
  using namespace detail;
  const auto argument = LogArgument<R>::of(x);
  // log₁₀ 2 is split like ln 2.
  const R tail = argument.exponent * by_precision<R>(1.42050232272661e-13, 4.605039e-06);
  return mul_add(argument.exponent, by_precision<R>(0x1.34413509f7p-2, 0x1.344p-2),
                 mul_add(argument.log_of_mantissa(), constant<R>(log10_e), tail));
}

template <RealScalar R>
LACLI_INLINE R sin_of(R x) {
  return detail::cos_and_sin(x).im;
}

template <RealScalar R>
LACLI_INLINE R cos_of(R x) {
  return detail::cos_and_sin(x).re;
}

template <RealScalar R>
LACLI_INLINE R tan_of(R x) {
  const Complex<R> point = detail::cos_and_sin(x);
  return point.im / point.re;
}

// π/2 - arcsin x in the middle, and 2 arcsin √((1 - |x|) / 2) away from 0 or π at the ends.
template <RealScalar R>
LACLI_INLINE R arccos_of(R x) {
  using namespace detail;
  const Mask<R> middle = magnitude(x) <= R(0.5);
  const R z = select(middle, x * x, mul_sub(magnitude(x), R(0.5), R(0.5)));
  const R t = select(middle, -x, flipped(root(z), x));
  const R n = select(middle, R(2), select(x < R(0), R(2), R(0)));
  return angle_from(n, t, arcsin_series(z)) * select(middle, R(1), R(2));
}

template <RealScalar R>
LACLI_INLINE R sign_of(R x) {
  return select(x > R(0), R(1), select(x < R(0), R(-1), magnitude(x)));
}

// The angle is measured from the nearest axis or diagonal, where its tangent t is at most 1/2.
template <RealScalar R>
LACLI_INLINE R arctan2_of(R y, R x) {
  using namespace detail;
  const R across = magnitude(x), up = magnitude(y), low = smaller(across, up),
          high = larger(across, up);
  const Mask<R> diagonal = low + low > high, steep = up > across;
  R t = select(diagonal, low - high, low) /
        select(diagonal, low + high, select(high == R(0), R(1), high));
  t = flipped(select(steep, -t, t), x);
  const R n = R(2) - flipped(select(diagonal, R(1), select(steep, R(0), R(2))), x);
  const R angle = flipped(angle_from(n, t, arctan_series(t * t)), y);
  const Mask<R> extreme = !is_finite(across + up);
  if (any_lane(extreme)) [[unlikely]] {
    return lane_by_lane(extreme, angle, [](double a, double b) { return ::atan2(a, b); }, y, x);
  }
  return angle;
}

// e^(y log |x|). Only the last addition rounds by much, so a power that is a float comes out exact.
template <RealScalar R>
LACLI_INLINE R power_of(R x, R y) {
  using namespace detail;
  const R size = magnitude(x);
  const Twofold<R> logarithm = LogArgument<R>::of(size).precise_log();
  const Twofold<R> product = exact_product(y, logarithm.head);
  const R tail =
      select(magnitude(product.head) < R(1000), mul_add(y, logarithm.tail, product.tail), R(0));
  const auto argument = ExpArgument<R>::of(product.head);
  const Twofold<R> r = exact_sum(argument.rest.head, argument.rest.tail + tail);
  const Twofold<R> linear = exact_sum(R(1), r.head);
  const R rest =
      mul_add(r.head * r.head, argument.series(r.head), mul_add(r.tail, linear.head, linear.tail));
  R power = scaled(linear.head + rest, argument.exponent);
  if (any_lane(!(x > R(0) && is_finite(product.head)))) {
    const Mask<R> whole = nearest_whole(y) == y, even = nearest_whole(y * R(0.5)) * R(2) == y;
    power = select(whole && !even, flipped(power, x), power);
    power = select(x < R(0) && is_finite(x) && !whole, R(NAN), power);
    power = select(y == R(0) || x == R(1) || (size == R(1) && even), R(1), power);
  }
  return power;
}

}  // namespace lacli::formulas
