// Determinants, as a mantissa and a power of two: the product of the pivots is soon out of range.
#pragma once

#include "core/arena.hpp"

namespace lacli {

// mantissa · 2^exponent. The larger part of a mantissa that is not zero is in [1, 2).
template <class S>
struct Unbounded {
  using R = Real<S>;

  S mantissa;
  R exponent;

  // For x that is zero or normal.
  LACLI_INLINE static Unbounded of(S x, R exponent) {
    const R power = select(is_zero(x), R(1), binade(x));
    return {x * (R(1) / power), exponent + exponent_of(power)};
  }

  LACLI_INLINE Unbounded times(S x) const { return of(mantissa * x, exponent); }

  LACLI_INLINE S sign() const {
    if constexpr (is_complex<S>) {
      const R size = root(abs2(mantissa));
      return {mantissa.re / size, mantissa.im / size};
    } else {
      return times_sign(R(1), mantissa);
    }
  }

  // With the size m within √2 of 1, log m = 2 atanh t = 2 (t + t³/3 + ...) for t = (m-1) / (m+1).
  LACLI_INLINE R log_of_size() const {
    using T = Element<S>;
    const R size = is_complex<S> ? root(abs2(mantissa)) : abs1(mantissa);
    const R power = binade(size * R(T(1.4142135623730951)));
    const R t = (size - power) / (size + power), square = t * t;
    R series(0);
    LACLI_UNROLL
    for (int k = sizeof(T) == 8 ? 21 : 9; k > 1; k -= 2) series = (series + R(T(2) / k)) * square;
    return mul_add(exponent + exponent_of(power), R(T(0.6931471805599453)),
                   mul_add(t, series, t + t));
  }
};

// The determinant from an LU factorization whose pivots are normal numbers.
template <class S>
LACLI_FN Unbounded<S> determinant(Vector<S> diagonal, Vector<Real<S>> pivots) {
  using R = Real<S>;
  Unbounded<S> product{constant<S>(1), R(0)};
  for (int k = 0; k < diagonal.size; ++k) {
    product = product.times(select(pivots[k] == R(k), diagonal[k], -diagonal[k]));
  }
  return product;
}

// Whether some entry that is not zero is smaller than `bound`.
template <class S>
LACLI_FN Mask<S> has_entry_below(Matrix<S> a, Real<S> bound) {
  Mask<S> found = no_lanes<S>();
  for_entries(a, [&](S& x) LACLI_LAMBDA { found = found || (!is_zero(x) && abs1(x) < bound); });
  return found;
}

// In these lanes, scales the rows by powers of two to one size, and then the columns to a mean of
// about 1. Returns the exponent by which that has raised the determinant. The rows are made large,
// so what underflows on the way is below eps √eps in the end, except in the lanes that are `lossy`.
template <class S>
LACLI_KERNEL Real<S> equilibrate(Arena& arena, Matrix<S> a, Mask<S> lanes, Mask<S>& lossy) {
  using R = Real<S>;
  using L = LimitsOf<S>;
  const Vector<R> columns = arena.vector<R>(a.cols);
  fill(columns, 0);
  R exponent(0);
  for (int i = 0; i < a.rows; ++i) {
    R largest(0);
    for (int j = 0; j < a.cols; ++j) largest = larger(largest, binade(a(i, j)));
    // The product of the two factors may be out of range.
    const R unit = unit_scale(largest), first = select(lanes, larger(unit, R(1)), R(1));
    const R second = select(lanes, smaller(unit, R(1)) * R(L::large), R(1));
    exponent = exponent + exponent_of(first) + exponent_of(second);
    for (int j = 0; j < a.cols; ++j) {
      a(i, j) = a(i, j) * first * second;
      columns[j] = columns[j] + abs1(a(i, j));
    }
  }
  lossy = no_lanes<S>();
  const R least_mean = R(L::min) / root(R(L::eps));
  for (int j = 0; j < a.cols; ++j) {
    const R mean = columns[j] / R(a.rows);
    lossy = lossy || (lanes && mean < least_mean);
    columns[j] = select(lanes, unit_scale(binade(mean)), R(1));
    exponent = exponent + exponent_of(columns[j]);
  }
  for (int i = 0; i < a.rows; ++i) {
    for (int j = 0; j < a.cols; ++j) a(i, j) = a(i, j) * columns[j];
  }
  return exponent;
}

// The same elimination with an exponent for every entry, so that nothing overflows or underflows.
// It is slow, and for one matrix. Overwrites A; returns the place of the first zero pivot, or 0.
template <class S>
LACLI_RARE int unbounded_determinant(Arena& arena, Matrix<S> a, Unbounded<S>& product) {
  using R = Real<S>;
  const int n = a.rows;
  const Matrix<int> exponents = arena.column_major<int>(n, n);
  using L = LimitsOf<S>;
  const auto shifted = [](S x, int by) {
    if (by > -L::largest_exponent && by < L::largest_exponent) return x * power_of_two(R(by));
    if constexpr (is_complex<S>) {
      return S(R(::ldexp(x.re, by)), R(::ldexp(x.im, by)));
    } else {
      return R(::ldexp(x, by));
    }
  };
  const auto set = [&](int i, int j, S x, int exponent) {
    constexpr int of_zero = -(1 << 29);
    const R size = larger(magnitude(real(x)), magnitude(imag(x)));
    const int own = size >= L::min ? int(exponent_of(size)) : size == 0 ? 0 : ::ilogb(size);
    a(i, j) = shifted(x, -own), exponents(i, j) = is_zero(x) ? of_zero : exponent + own;
  };
  for (int j = 0; j < n; ++j) {
    for (int i = 0; i < n; ++i) set(i, j, a(i, j), 0);
  }

  product = {constant<S>(1), R(0)};
  std::int64_t total = 0;
  for (int k = 0; k < n; ++k) {
    int best = k;
    for (int i = k + 1; i < n; ++i) {
      const S candidate = shifted(a(i, k), exponents(i, k) - exponents(best, k));
      if (abs1(candidate) > abs1(a(best, k))) best = i;
    }
    for (int j = k; j < n; ++j) {
      exchange(a(k, j), a(best, j)), exchange(exponents(k, j), exponents(best, j));
    }
    if (is_zero(a(k, k))) return k + 1;
    product = product.times(best == k ? a(k, k) : -a(k, k));
    total += exponents(k, k);
    const S inverse = reciprocal(a(k, k));
    for (int j = k + 1; j < n; ++j) {
      if (is_zero(a(k, j))) continue;
      for (int i = k + 1; i < n; ++i) {
        if (is_zero(a(i, k))) continue;
        const int of_term = exponents(i, k) - exponents(k, k) + exponents(k, j);
        const int common = greatest(of_term, exponents(i, j));
        const S entry = shifted(a(i, j), exponents(i, j) - common);
        set(i, j, mul_sub(a(i, k) * inverse, shifted(a(k, j), of_term - common), entry), common);
      }
    }
  }
  product.exponent += R(total);
  return 0;
}

}  // namespace lacli
