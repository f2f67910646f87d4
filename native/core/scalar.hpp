// Real and complex scalars over a lane type, with one vocabulary for both.
#pragma once

#include "core/lane.hpp"

namespace lacli {

template <class R>
struct Complex {
  R re, im;

  Complex() = default;
  LACLI_INLINE Complex(const R& real, const R& imaginary) : re(real), im(imaginary) {}
  LACLI_INLINE explicit Complex(const R& real) : re(real), im(0) {}
};

template <class S>
struct ScalarTraits {
  using Real = S;
};
template <class R>
struct ScalarTraits<Complex<R>> {
  using Real = R;
};

template <class S>
using Real = typename ScalarTraits<S>::Real;
template <class S>
using Mask = typename LaneTraits<Real<S>>::Mask;
template <class S>
using Element = typename LaneTraits<Real<S>>::Element;
template <class S>
using LimitsOf = Limits<Element<S>>;
template <class S>
constexpr bool is_complex = !std::is_same_v<S, Real<S>>;
template <class S>
constexpr int lane_count = LaneTraits<Real<S>>::width;
template <class S>
constexpr int native_width = LaneTraits<typename LaneTraits<Real<S>>::Native>::width;
template <class S>
concept RealScalar = !is_complex<S>;

// clang-format off
template <RealScalar R> LACLI_INLINE R real(const R& x) { return x; }
template <RealScalar R> LACLI_INLINE R imag(R) { return R(0); }
template <RealScalar R> LACLI_INLINE R conj(const R& x) { return x; }
template <RealScalar R> LACLI_INLINE R abs1(const R& x) { return magnitude(x); }
template <RealScalar R> LACLI_INLINE R abs2(const R& x) { return x * x; }
template <RealScalar R> LACLI_INLINE R add_abs2(const R& x, const R& sum) { return mul_add(x, x, sum); }
template <RealScalar R> LACLI_INLINE Mask<R> is_zero(const R& x) { return x == R(0); }

template <class R> LACLI_INLINE R real(const Complex<R>& z) { return z.re; }
template <class R> LACLI_INLINE R imag(const Complex<R>& z) { return z.im; }
template <class R> LACLI_INLINE Complex<R> conj(const Complex<R>& z) { return {z.re, -z.im}; }
// |re| + |im|: within √2 of the modulus, and what LAPACK pivots by.
template <class R> LACLI_INLINE R abs1(const Complex<R>& z) { return magnitude(z.re) + magnitude(z.im); }
template <class R> LACLI_INLINE R abs2(const Complex<R>& z) { return mul_add(z.im, z.im, z.re * z.re); }
template <class R> LACLI_INLINE R binade(const Complex<R>& z) { return larger(binade(z.re), binade(z.im)); }
// clang-format on

template <class R>
LACLI_INLINE R add_abs2(const Complex<R>& z, const R& sum) {
  return mul_add(z.im, z.im, mul_add(z.re, z.re, sum));
}
template <class R>
LACLI_INLINE Mask<R> is_zero(const Complex<R>& z) {
  return z.re == R(0) && z.im == R(0);
}
template <class R>
LACLI_INLINE Complex<R> select(const Mask<R>& mask, const Complex<R>& yes, const Complex<R>& no) {
  return {select(mask, yes.re, no.re), select(mask, yes.im, no.im)};
}
template <class R>
LACLI_INLINE Complex<R> operator-(const Complex<R>& z) {
  return {-z.re, -z.im};
}
template <class R>
LACLI_INLINE Complex<R> operator+(const Complex<R>& a, const Complex<R>& b) {
  return {a.re + b.re, a.im + b.im};
}
template <class R>
LACLI_INLINE Complex<R> operator-(const Complex<R>& a, const Complex<R>& b) {
  return {a.re - b.re, a.im - b.im};
}
template <class R>
LACLI_INLINE Complex<R> operator*(const Complex<R>& a, const R& b) {
  return {a.re * b, a.im * b};
}
template <class R>
LACLI_INLINE Complex<R> operator*(const Complex<R>& a, const Complex<R>& b) {
  return {mul_sub(a.im, b.im, a.re * b.re), mul_add(a.im, b.re, a.re * b.im)};
}

// c + a b and c - a b
template <class R>
LACLI_INLINE Complex<R> mul_add(const R& a, const Complex<R>& b, const Complex<R>& c) {
  return {mul_add(a, b.re, c.re), mul_add(a, b.im, c.im)};
}
template <class R>
LACLI_INLINE Complex<R> mul_sub(const R& a, const Complex<R>& b, const Complex<R>& c) {
  return {mul_sub(a, b.re, c.re), mul_sub(a, b.im, c.im)};
}
template <class R>
LACLI_INLINE Complex<R> mul_add(const Complex<R>& a, const Complex<R>& b, const Complex<R>& c) {
  return {mul_sub(a.im, b.im, mul_add(a.re, b.re, c.re)),
          mul_add(a.im, b.re, mul_add(a.re, b.im, c.im))};
}
template <class R>
LACLI_INLINE Complex<R> mul_sub(const Complex<R>& a, const Complex<R>& b, const Complex<R>& c) {
  return {mul_add(a.im, b.im, mul_sub(a.re, b.re, c.re)),
          mul_sub(a.im, b.re, mul_sub(a.re, b.im, c.im))};
}

// c + conj(a) b and c - conj(a) b
template <class S>
LACLI_INLINE S conj_mul_add(const S& a, const S& b, S c) {
  c = mul_add(real(a), b, c);
  if constexpr (is_complex<S>) c = {mul_add(a.im, b.im, c.re), mul_sub(a.im, b.re, c.im)};
  return c;
}
template <class S>
LACLI_INLINE S conj_mul_sub(const S& a, const S& b, S c) {
  c = mul_sub(real(a), b, c);
  if constexpr (is_complex<S>) c = {mul_sub(a.im, b.im, c.re), mul_add(a.im, b.re, c.im)};
  return c;
}

// The real number `value` in every lane.
template <class S>
LACLI_INLINE S constant(Element<S> value) {
  return S(Real<S>(value));
}

template <class S>
LACLI_INLINE Mask<S> no_lanes() {
  return Real<S>(0) != Real<S>(0);
}

// x with the sign of `sign` applied; both zeros count as positive.
template <class R>
LACLI_INLINE R times_sign(R x, R sign) {
  return select(sign < R(0), -x, x);
}

// The power of two that brings a number of this binade near 1. Its reciprocal is normal too.
template <class R>
LACLI_INLINE R unit_scale(R of_binade) {
  using L = LimitsOf<R>;
  return R(1) / smaller(larger(of_binade, R(L::min)), R(1 / L::min));
}

// The imaginary part of a Hermitian diagonal is dropped, so it counts only if it is not finite.
template <class S>
LACLI_INLINE Real<S> diagonal_binade(S x) {
  if constexpr (is_complex<S>) x.im = x.im * Real<S>(0);
  return binade(x);
}

// |z| without overflow or underflow.
template <class S>
LACLI_INLINE Real<S> modulus(S z) {
  if constexpr (is_complex<S>) {
    const Real<S> scale = unit_scale(binade(z));
    return root(abs2(z * scale)) / scale;
  } else {
    return magnitude(z);
  }
}

// 1 / z, where |z|² is a normal number.
template <class S>
LACLI_INLINE S reciprocal(S z) {
  if constexpr (is_complex<S>) {
    return conj(z) * (Real<S>(1) / abs2(z));
  } else {
    return S(1) / z;
  }
}

// Division by one number, as multiplications. A pivot may be subnormal or near the largest float,
// where its own reciprocal is useless, so it is scaled first. Dividing by zero gives zero.
template <class S>
struct Divisor {
  Real<S> prescale;
  S inverse;

  LACLI_INLINE static Mask<S> is_extreme(S value) {
    using R = Real<S>;
    const R size = binade(value);
    return size < R(LimitsOf<S>::small) || size > R(LimitsOf<S>::large);
  }

  LACLI_INLINE static Divisor of(S value) {
    using R = Real<S>;
    const Mask<S> extreme = is_extreme(value);
    if (any_lane(extreme)) [[unlikely]] {
      const R scale = select(extreme, unit_scale(binade(value)), R(1));
      return {scale, select(is_zero(value), constant<S>(0), reciprocal(value * scale))};
    }
    return {R(1), reciprocal(value)};
  }

  LACLI_INLINE S divide(S x) const { return (x * prescale) * inverse; }
};

template <class S>
LACLI_INLINE void copy_lane(const S& from, S& to, int index) {
  if constexpr (is_complex<S>) {
    lane(to.re, index) = lane(from.re, index);
    lane(to.im, index) = lane(from.im, index);
  } else {
    lane(to, index) = lane(from, index);
  }
}

}  // namespace lacli
