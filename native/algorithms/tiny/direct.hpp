// Elimination and reflectors on tiny matrices. Each entry gets the arithmetic of the general
// kernel, in the same order, and so the same bits. There are no guards: each function returns the
// lanes in which the general one would have needed none, and has not failed.
#pragma once

#include "algorithms/householder.hpp"
#include "algorithms/lu.hpp"
#include "algorithms/tiny/fixed.hpp"

namespace lacli {

// Whether a Divisor would not scale x, if that is not too large.
template <class S>
LACLI_INLINE Mask<S> is_plain_divisor(S x) {
  return binade(x) >= Real<S>(LimitsOf<S>::small);
}

// Overwrites the lower triangle with L, and the upper one with zeros.
template <class S, int N>
LACLI_INLINE Mask<S> tiny_cholesky(Fixed<S, N>& a) {
  using R = Real<S>;
  Mask<S> positive = !no_lanes<S>();
  LACLI_FOR (j, 0, N) {
    LACLI_FOR (i, j, N) {
      LACLI_FOR (k, 0, j) a(i, j) = conj_mul_sub(a(j, k), a(i, k), a(i, j));
    }
    positive = positive && real(a(j, j)) > R(0);
    const R pivot = root(real(a(j, j))), inverse = R(1) / pivot;
    a(j, j) = S(pivot);
    LACLI_FOR (i, j + 1, N) a(i, j) = a(i, j) * inverse, a(j, i) = constant<S>(0);
  }
  return positive;
}

// Overwrites A with L and U, and exchanges the rows of the `followers` along with its own. With
// `PassesZeros`, a zero pivot is as good as a plain one.
template <bool PassesZeros = false, class S, int N, class... Followers>
LACLI_INLINE Mask<S> tiny_lu(Fixed<S, N>& a, Fixed<Real<S>, 1, N>& pivots,
                             Followers&... followers) {
  using R = Real<S>;
  Mask<S> plain = !no_lanes<S>();
  LACLI_FOR (k, 0, N) {
    R best = pivot_size(a(k, k));
    pivots[k] = R(k);
    Mask<S> chosen[N], taken = no_lanes<S>();
    LACLI_FOR (i, k + 1, N) {
      const R candidate = pivot_size(a(i, k));
      chosen[i] = candidate > best;
      pivots[k] = select(chosen[i], R(i), pivots[k]);
      best = larger(candidate, best);
    }
    LACLI_FOR (back, 1, N - k) {
      const int i = N - back;
      const Mask<S> lanes = back == 1 ? chosen[i] : chosen[i] && !taken;
      taken = back == 1 ? lanes : taken || lanes;
      exchange_rows_if(lanes, a, k, i), (exchange_rows_if(lanes, followers, k, i), ...);
    }
    const S pivot = PassesZeros ? select(is_zero(a(k, k)), constant<S>(1), a(k, k)) : a(k, k);
    plain = plain && is_plain_divisor(pivot);
    const S inverse = reciprocal(pivot);
    LACLI_FOR (i, k + 1, N) {
      a(i, k) = a(i, k) * inverse;
      LACLI_FOR (j, k + 1, N) a(i, j) = mul_sub(a(i, k), a(k, j), a(i, j));
    }
  }
  return plain;
}

// Solves T X = B in place.
template <bool Lower, bool UnitDiagonal, class S, int N, int Cols>
LACLI_INLINE Mask<S> tiny_substitute(Fixed<S, N>& t, Fixed<S, N, Cols>& b) {
  Mask<S> plain = !no_lanes<S>();
  const auto row = [](int step) LACLI_LAMBDA { return Lower ? step : N - 1 - step; };
  LACLI_FOR (step, 0, N) {
    const int i = row(step);
    LACLI_FOR (k, 0, step) {
      LACLI_FOR (j, 0, Cols) b(i, j) = mul_sub(t(i, row(k)), b(row(k), j), b(i, j));
    }
    if constexpr (!UnitDiagonal) {
      plain = plain && is_plain_divisor(t(i, i));
      const S inverse = reciprocal(t(i, i));
      LACLI_FOR (j, 0, Cols) b(i, j) = b(i, j) * inverse;
    }
  }
  return plain;
}

// The inverse of a real 2×2 matrix by Cramer's rule, in the lanes where A is far from singular and
// from the ends of the range. With fused multiply-adds, Kahan's determinant is right to two
// roundings, and every entry to four.
template <class R>
LACLI_INLINE Mask<R> invert_by_cramer(Fixed<R, 2>& a) {
  using L = LimitsOf<R>;
  const R square = a.square(), product = a(0, 1) * a(1, 0);
  const R determinant = mul_add(a(0, 0), a(1, 1), -product) + mul_sub(a(0, 1), a(1, 0), product);
  const R inverse = R(1) / determinant, corner = a(0, 0);
  a(0, 0) = a(1, 1) * inverse, a(1, 1) = corner * inverse;
  a(0, 1) = a(0, 1) * -inverse, a(1, 0) = a(1, 0) * -inverse;
  return magnitude(determinant) > mul_add(square, R(8 * L::eps), R(L::small_square)) &&
         square < R(L::large_square);
}

// Applies I - τ v vᴴ to column j of X, where v is 1 in row k and column k of V below it.
template <class S, int N>
LACLI_INLINE void tiny_reflect(Fixed<S, N>& v, int k, S tau, Fixed<S, N>& x, int j) {
  S sum = x(k, j);
  LACLI_FOR (i, k + 1, N) sum = conj_mul_add(v(i, k), x(i, j), sum);
  sum = sum * tau;
  x(k, j) = x(k, j) - sum;
  LACLI_FOR (i, k + 1, N) x(i, j) = mul_sub(v(i, k), sum, x(i, j));
}

// A real reflector of one entry is the identity.
template <class S, int N>
constexpr int tiny_reflectors = is_complex<S> ? N : N - 1;

// Overwrites A with R and the reflectors.
template <class S, int N>
LACLI_INLINE Mask<S> tiny_qr(Fixed<S, N>& a, Fixed<S, 1, N>& tau) {
  using R = Real<S>;
  using L = LimitsOf<S>;
  const S zero = constant<S>(0);
  Mask<S> plain = !no_lanes<S>();
  tau[N - 1] = zero;
  LACLI_FOR (k, 0, (tiny_reflectors<S, N>)) {
    R sums[2] = {R(0), R(0)};
    LACLI_FOR (i, 0, N - 1 - k) sums[i % 2] = add_abs2(a(k + 1 + i, k), sums[i % 2]);
    const R tail_square = sums[0] + sums[1], square = add_abs2(a(k, k), tail_square);
    plain = plain && square >= R(L::small_square) && square <= R(L::large_square);
    const Reflection<S> found(a(k, k), tail_square, square);
    a(k, k) = S(found.beta), tau[k] = found.tau;
    LACLI_FOR (i, k + 1, N) a(i, k) = a(i, k) * found.factor;
    LACLI_FOR (j, k + 1, N) tiny_reflect(a, k, conj(tau[k]), a, j);
  }
  return plain;
}

template <class S, int N>
LACLI_INLINE Fixed<S, N> tiny_form_q(Fixed<S, N>& v, Fixed<S, 1, N>& tau) {
  Fixed<S, N> q = q.identity();
  LACLI_FOR (back, 0, (tiny_reflectors<S, N>)) {
    const int k = tiny_reflectors<S, N> - 1 - back;
    LACLI_FOR (j, k, N) tiny_reflect(v, k, tau[k], q, j);
  }
  return q;
}

}  // namespace lacli
