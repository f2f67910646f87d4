// Reflectors H = I - τ v vᴴ with v = (1, tail), stored as LAPACK stores them.
#pragma once

#include "algorithms/tiles.hpp"

namespace lacli {

template <class S>
LACLI_INLINE Real<S> sum_of_squares(Vector<S> x) {
  using R = Real<S>;
  R even(0), odd(0);
  int i = 0;
  for (; i + 1 < x.size; i += 2) even = add_abs2(x[i], even), odd = add_abs2(x[i + 1], odd);
  if (i < x.size) even = add_abs2(x[i], even);
  return even + odd;
}

struct PlainSum {
  template <class S>
  LACLI_INLINE static Real<S> of_squares(Vector<S> x) {
    return sum_of_squares(x);
  }
};

// Scales the given lanes of x to about unit size, and returns the factor.
template <class S>
LACLI_RARE Real<S> rescale(Vector<S> x, Mask<S> lanes) {
  using R = Real<S>;
  R largest(0);
  for (int i = 0; i < x.size; ++i) largest = larger(largest, binade(x[i]));
  const R factor = select(lanes, unit_scale(largest), R(1));
  for (int i = 0; i < x.size; ++i) x[i] = x[i] * factor;
  return factor;
}

// The numbers of the reflector for x = (α, rest), from the squared lengths of the rest and of x.
template <class S>
struct Reflection {
  using R = Real<S>;

  R beta;
  // The tail of v is the rest of x times `factor`.
  S factor, tau;

  LACLI_INLINE Reflection(S alpha, R tail_square, R square) {
    const S zero = constant<S>(0);
    Mask<S> trivial = tail_square == R(0);
    if constexpr (is_complex<S>) trivial = trivial && alpha.im == R(0);
    // β has the sign that keeps α - β from cancelling.
    beta = -times_sign(root(square), real(alpha));
    const S gap = alpha - S(beta);
    factor = select(trivial, zero, reciprocal(gap));
    if constexpr (is_complex<S>) {
      tau = select(trivial, zero, gap * (R(-1) / beta));
    } else {
      tau = select(trivial, zero, -gap / beta);
    }
    beta = select(trivial, real(alpha), beta);
  }
};

// Finds H with Hᴴ x = (β, 0, ...) and β real. Overwrites x with (β, tail) and returns τ.
template <class Sum = PlainSum, class S>
LACLI_INLINE S make_reflector(Vector<S> x) {
  using R = Real<S>;
  using L = LimitsOf<S>;
  if (!is_complex<S> && x.size == 1) return constant<S>(0);
  const Vector<S> tail = x.from(1);
  R tail_square = Sum::of_squares(tail), square = add_abs2(x[0], tail_square), unscale(1);
  const Mask<S> extreme = square < R(L::small_square) || square > R(L::large_square);
  if (any_lane(extreme)) [[unlikely]] {
    unscale = R(1) / rescale(x, extreme);
    tail_square = Sum::of_squares(tail), square = add_abs2(x[0], tail_square);
  }
  const Reflection<S> found(x[0], tail_square, square);
  for (int i = 0; i < tail.size; ++i) tail[i] = tail[i] * found.factor;
  x[0] = S(found.beta * unscale);
  return found.tau;
}

// X = H X. The first entry of v is not read.
template <class S>
LACLI_KERNEL void reflect(Vector<S> v, const S& tau, Matrix<S> x) {
  for_strips<strip_width<S>>(0, x.cols, [&](auto width, int left) LACLI_LAMBDA {
    const Matrix<S> strip = x.from(0, left);
    Tile<S, 1, decltype(width)::value> w;
    w.load(strip);
    for (int i = 1; i < v.size; ++i) {
      const S vi = v[i];
      w.each([&](S& sum, int, int j) LACLI_LAMBDA { sum = conj_mul_add(vi, strip(i, j), sum); });
    }
    w.each([&](S& sum, int, int j) LACLI_LAMBDA {
      sum = sum * tau;
      strip(0, j) = strip(0, j) - sum;
    });
    for (int i = 1; i < v.size; ++i) {
      const S vi = v[i];
      w.each([&](S& sum, int, int j) LACLI_LAMBDA { strip(i, j) = mul_sub(vi, sum, strip(i, j)); });
    }
  });
}

// With Q = H₀ H₁ ... H_{count-1} from the columns of v: X = Qᴴ X (Adjoint) or X = Q X, for the
// first `Cols` columns. One pass over X applies a reflector and takes the products with the next.
template <bool Adjoint, int Cols, class S>
LACLI_KERNEL void reflect_strip(Matrix<S> v, Vector<S> tau, int count, Matrix<S> x) {
  if (count <= 0) return;
  constexpr int step = Adjoint ? 1 : -1;
  const int last = Adjoint ? count - 1 : 0;
  int k = Adjoint ? 0 : count - 1;
  Tile<S, 1, Cols> w, next;
  next.load(x.from(k, 0));
  for (int i = k + 1; i < x.rows; ++i) {
    const S vi = v(i, k);
    next.each([&](S& sum, int, int j) LACLI_LAMBDA { sum = conj_mul_add(vi, x(i, j), sum); });
  }
  for (;; k += step) {
    const S factor = Adjoint ? conj(tau[k]) : tau[k];
    w.each([&](S& sum, int, int j) LACLI_LAMBDA {
      sum = next.x[0][j] * factor;
      x(k, j) = x(k, j) - sum;
    });
    if (k == last) break;
    next.each([&](S& sum, int, int j) LACLI_LAMBDA {
      if constexpr (Adjoint) {
        sum = x(k + 1, j) = mul_sub(v(k + 1, k), w.x[0][j], x(k + 1, j));
      } else {
        sum = conj_mul_add(v(k, k - 1), x(k, j), x(k - 1, j));
      }
    });
    for (int i = Adjoint ? k + 2 : k + 1; i < x.rows; ++i) {
      const S vi = v(i, k), following = v(i, k + step);
      next.each([&](S& sum, int, int j) LACLI_LAMBDA {
        const S updated = mul_sub(vi, w.x[0][j], x(i, j));
        x(i, j) = updated;
        sum = conj_mul_add(following, updated, sum);
      });
    }
  }
  for (int i = k + 1; i < x.rows; ++i) {
    const S vi = v(i, k);
    w.each([&](S& sum, int, int j) LACLI_LAMBDA { x(i, j) = mul_sub(vi, sum, x(i, j)); });
  }
}

// X = Q X, or Qᴴ X.
template <bool Adjoint = false, class S>
LACLI_FN void apply_q(Matrix<S> v, Vector<S> tau, Matrix<S> x) {
  for_strips<strip_width<S>>(0, x.cols, [&](auto width, int left) LACLI_LAMBDA {
    reflect_strip<Adjoint, decltype(width)::value>(v, tau, tau.size, x.from(0, left));
  });
}

// The first columns of Q. Reflector k leaves the columns of the identity before k alone.
template <class S>
LACLI_FN void form_q(Matrix<S> v, Vector<S> tau, Matrix<S> q) {
  set_identity(q);
  for_strips<strip_width<S>>(0, q.cols, [&](auto width, int left) LACLI_LAMBDA {
    constexpr int size = decltype(width)::value;
    reflect_strip<false, size>(v, tau, least(tau.size, left + size), q.from(0, left));
  });
}

// Reduces the first column of A to (β, 0, ...) and carries the reflector to the other columns.
template <class S>
LACLI_KERNEL void reduce_column(Matrix<S> a, S& tau) {
  tau = make_reflector(a.col(0));
  if (a.cols > 1 && (is_complex<S> || a.rows > 1)) reflect(a.col(0), conj(tau), a.from(0, 1));
}

}  // namespace lacli
