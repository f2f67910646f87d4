// The first shifts of the QR iteration at orders 3 and 4. With the usual ones it takes up to ten
// sweeps. A quadratic factor of the characteristic polynomial splits a window in one or two. Its
// errors only cost sweeps, since a sweep is stable with any shift.
#pragma once

#include "algorithms/schur_complex.hpp"
#include "algorithms/schur_real.hpp"
#include "algorithms/tiny/fixed.hpp"

namespace lacli {

// The roots of x³ + p x + q are `outer`, which is real, and -outer / 2 ± √discriminant.
template <class R>
struct CubicRoots {
  R outer, discriminant;

  // The root opposite to q in sign is simple. Halley's steps start within a factor of two of it.
  LACLI_INLINE CubicRoots(R p, R q) {
    const R size = magnitude(q), least(LimitsOf<R>::min);
    const R cube_root = power_of_two(exponent_of(binade(size + least)) * R(Element<R>(1) / 3));
    R x = larger(root(larger(-p, R(0))) * R(1.125f), cube_root * R(1.25f));
    x = select(p > R(0), smaller(x, size / p), x);
    for (int step = 0; step < 3; ++step) {
      const R square = x * x, value = mul_add(square + p, x, -size),
              slope = mul_add(square, R(3), p);
      x = x - value * slope / mul_sub(value, x * R(3), mul_add(slope, slope, least));
    }
    outer = times_sign(x, -q), discriminant = mul_sub(x * x, R(0.75f), -p);
  }
};

// The Hessenberg block of a window, less the mean of its diagonal and brought to about unit size.
template <class R, int N>
struct CenteredBlock {
  Tile<R, N, N> h;
  R mean, size;

  // entry(i, j) is that of the window.
  template <class Entry>
  LACLI_INLINE explicit CenteredBlock(Entry entry) : mean(0), size(LimitsOf<R>::min) {
    LACLI_FOR (i, 0, N) mean = mul_add(entry(i, i), R(Element<R>(1) / N), mean);
    h.each([&](R& x, int i, int j) LACLI_LAMBDA {
      x = j < i - 1 ? R(0) : i == j ? entry(i, j) - mean : entry(i, j);
      if (j >= i - 1) size = larger(size, binade(x));
    });
    const R factor = inverse_power(size);
    h.each([&](R& x, int, int) LACLI_LAMBDA { x = x * factor; });
  }

  LACLI_INLINE R d(int i) const { return h.x[i][i]; }
  // The product round the cycle i, i + 1, ..., j.
  LACLI_INLINE R cycle(int i, int j) const {
    R product = h.x[i][j];
    LACLI_FOR (k, i, j) product = product * h.x[k + 1][k];
    return product;
  }
  // The principal minors of two and three rows from i on.
  LACLI_INLINE R minor2(int i) const { return mul_add(d(i), d(i + 1), -cycle(i, i + 1)); }
  LACLI_INLINE R minor3(int i) const {
    return mul_add(d(i), minor2(i + 1), mul_sub(cycle(i, i + 1), d(i + 2), cycle(i, i + 2)));
  }
  // The coefficient of xᴺ⁻² in the characteristic polynomial.
  LACLI_INLINE R second_coefficient() const {
    R sum(0);
    LACLI_FOR (i, 0, N) sum = mul_sub(d(i) * R(0.5f), d(i), i ? sum - cycle(i - 1, i) : sum);
    return sum;
  }
};

// Puts such shifts in the place of the usual ones. Not so in a graded window: its small eigenvalues
// would lose their digits to a large shift.
template <class R>
LACLI_KERNEL void take_polynomial_shifts(Matrix<R> h, const Window<R>& window, int last,
                                         DoubleShift<R>& shift) {
  const Mask<R> lower = window.low > R(0), four = window.high - window.low == R(3);
  const auto three_rows = [&](int i, int j) LACLI_LAMBDA {
    return last == 3 ? select(lower, h(i + 1, j + 1), h(i, j)) : h(i, j);
  };
  const CenteredBlock<R, 3> small(three_rows);
  R mean = small.mean, size = small.size, p = small.second_coefficient(), q = -small.minor3(0);

  // x⁴ + a x² + b x + c = (x² + α x + β)(x² - α x + γ), where α² is the largest root of
  // z³ + 2a z² + (a² - 4c) z - b² (Descartes).
  R a(0), b(0), c(0), bottom(0);
  if (any_lane(four)) {
    const CenteredBlock<R, 4> whole([&](int i, int j) LACLI_LAMBDA { return h(i, j); });
    const R lower_minor = whole.minor3(1), pair = whole.minor2(2);
    a = whole.second_coefficient();
    b = -mul_add(whole.d(0), pair,
                 mul_add(whole.d(3), whole.minor2(0), whole.minor3(0) + lower_minor));
    c = mul_add(whole.d(0), lower_minor,
                mul_add(whole.cycle(0, 2), whole.d(3), -whole.cycle(0, 3)));
    c = mul_sub(whole.cycle(0, 1), pair, c);
    bottom = whole.d(2) + whole.d(3);
    const R third = a * R(Element<R>(1) / 3), square = third * third;
    p = select(four, mul_sub(square, R(3), c * R(-4)), p);
    q = select(four, mul_sub(b, b, third * mul_sub(square, R(2), c * R(8))), q);
    mean = select(four, whole.mean, mean), size = select(four, whole.size, size);
  }
  const CubicRoots<R> roots(p, q);
  R middle = roots.outer * R(-0.5f), discriminant = roots.discriminant;
  if (any_lane(four)) {
    const R inner =
        select(discriminant > R(0), middle + root(magnitude(discriminant)), roots.outer);
    const R z = larger(mul_sub(a, R(Element<R>(2) / 3), larger(roots.outer, inner)), R(0));
    // Of the two factors, the one nearer to the last 2×2 block.
    const R alpha = times_sign(root(z), -bottom), sum = a + z,
            square = mul_add(sum, sum, c * R(-4));
    const R gap = select(square > z * z,
                         times_sign(times_sign(root(magnitude(square)), b), -bottom), b / alpha);
    middle = select(four, alpha * R(-0.5f), middle);
    discriminant = select(four, mul_add(z, R(0.25f), (gap - sum) * R(0.5f)), discriminant);
  }

  const R re = mul_add(middle, size, mean);
  const R im = times_sign(root(magnitude(discriminant)), -discriminant) * size;
  // The last row of a block that is graded, either way, is small or its first column is.
  const R last_row = select(window.high == R(2), magnitude(h(2, 1)) + magnitude(h(2, 2)),
                            magnitude(h(last, last - 1)) + magnitude(h(last, last)));
  const R first_column = magnitude(three_rows(0, 0)) + magnitude(three_rows(1, 0));
  const Mask<R> usable = smaller(last_row, first_column) > size * R(0x1p-7f) &&
                         magnitude(middle) + magnitude(discriminant) < R(256);
  shift = {select(usable, re, shift.re), select(usable, im, shift.im)};
}

// The same for a complex matrix, in the `fresh` lanes, whose windows have three rows or four:
// Laguerre's steps take the usual shift to a root of the window's characteristic polynomial.
template <int N, class R, class C = Complex<R>>
LACLI_KERNEL void refine_shift(Matrix<Complex<R>> h, const Window<R>& window, const Mask<R>& fresh,
                               SingleShift<R>& shift) {
  const C zero = constant<C>(0);
  Mask<R> inside[N];
  LACLI_FOR (k, 0, N) inside[k] = window.low <= R(k) && window.high >= R(k);
  // The window less the shift, at about unit size, and the sizes of its first column and last row.
  Tile<C, N, N> b;
  R size(LimitsOf<R>::min), first_column(0), last_row(0);
  b.each([&](C& x, int i, int j) LACLI_LAMBDA {
    if (j < i - 1) return;
    x = select(inside[i] && inside[j], i == j ? h(i, j) - shift.value : h(i, j), zero);
    size = larger(size, binade(x));
    if (j != i - 1) return;
    first_column = select(window.low == R(j), abs1(x) + abs1(h(j, j)), first_column);
    last_row = select(window.high == R(i), abs1(x) + abs1(h(i, i)), last_row);
  });
  const Mask<R> even = fresh && smaller(last_row, first_column) > size * R(0x1p-7f);
  if (!any_lane(even)) return;
  const R factor = inverse_power(size);

  // minors[k] has the coefficients of det(x - B) for the window's rows above k.
  C minors[N + 1][N + 1];
  minors[0][0] = constant<C>(1);
  LACLI_FOR (k, 0, N) {
    C(&next)[N + 1] = minors[k + 1];
    LACLI_FOR (p, 0, k + 2)
      next[p] = select(inside[k], p ? minors[k][p - 1] : zero, p <= k ? minors[k][p] : zero);
    C below = C(factor);
    LACLI_FOR (back, 0, k + 1) {
      const int i = k - back;
      const C cycle = back ? b.x[i][k] * below : b.x[k][k] * factor;
      LACLI_FOR (p, 0, i + 1) next[p] = mul_sub(cycle, minors[i][p], next[p]);
      if (i) below = b.x[i][i - 1] * factor * below;
    }
  }

  const R less_one = window.high - window.low, degree = less_one + R(1);
  C x = zero;
  for (int step = 0; step < 4; ++step) {
    C value = minors[N][N], slope = zero, bend = zero;
    LACLI_FOR (back, 1, N + 1) {
      bend = back > 2 ? mul_add(bend, x, slope) : slope;
      slope = back > 1 ? mul_add(slope, x, value) : value;
      value = mul_add(value, x, minors[N][N - back]);
    }
    const C square = mul_sub(value * (degree + degree), bend, slope * slope * less_one) * less_one;
    x = mul_sub(value * degree, reciprocal(slope + root_towards(slope, square)), x);
  }
  shift.value = select(even && abs1(x) < R(16), mul_add(size, x, shift.value), shift.value);
}

}  // namespace lacli
