// A = Q T Qᴴ for Hermitian A, with T real and tridiagonal.
#pragma once

#include "algorithms/householder.hpp"
#include "core/arena.hpp"

namespace lacli {

// p = A v, from the lower triangle.
template <class S>
LACLI_KERNEL void hermitian_product(Matrix<S> a, const S* v, S* p) {
  for_strips<strip_width<S>>(0, a.rows, [&](auto height, int top) LACLI_LAMBDA {
    constexpr int size = decltype(height)::value;
    const Matrix<S> strip = a.from(top, 0);
    Tile<S, size, 1> sums, own;
    own.each([&](S& x, int i, int) LACLI_LAMBDA { x = v[top + i]; });
    sums.each([&](S& sum, int i, int) LACLI_LAMBDA {
      sum = own.x[i][0] * real(strip(i, top + i));
      LACLI_UNROLL
      for (int j = 0; j < size; ++j) {
        if (j < i) sum = mul_add(strip(i, top + j), own.x[j][0], sum);
        if (j > i) sum = conj_mul_add(strip(j, top + i), own.x[j][0], sum);
      }
    });
    for (int j = 0; j < top; ++j) {
      const S vj = v[j];
      S mirrored = p[j];
      sums.each([&](S& sum, int i, int) LACLI_LAMBDA {
        const S entry = strip(i, j);
        sum = mul_add(entry, vj, sum);
        mirrored = conj_mul_add(entry, own.x[i][0], mirrored);
      });
      p[j] = mirrored;
    }
    sums.each([&](S& sum, int i, int) LACLI_LAMBDA { p[top + i] = sum; });
  });
}

// A -= v wᴴ + w vᴴ, on the lower triangle.
template <class S>
LACLI_KERNEL void subtract_rank_two(Matrix<S> a, const S* v, const S* w) {
  for_strips<strip_width<S>>(0, a.rows, [&](auto height, int top) LACLI_LAMBDA {
    constexpr int size = decltype(height)::value;
    Tile<S, size, 1> own_v, own_w;
    own_v.each([&](S& x, int i, int) LACLI_LAMBDA { x = v[top + i], own_w.x[i][0] = w[top + i]; });
    const auto update = [&](int i, int j, S vj, S wj) LACLI_LAMBDA {
      S& entry = a(top + i, j);
      entry = conj_mul_sub(vj, own_w.x[i][0], conj_mul_sub(wj, own_v.x[i][0], entry));
    };
    for (int j = 0; j < top; ++j) {
      const S vj = v[j], wj = w[j];
      LACLI_UNROLL
      for (int i = 0; i < size; ++i) update(i, j, vj, wj);
    }
    own_v.each([&](S&, int i, int) LACLI_LAMBDA {
      LACLI_UNROLL
      for (int j = 0; j <= i; ++j) update(i, top + j, own_v.x[j][0], own_w.x[j][0]);
    });
  });
}

// Overwrites the lower triangle with the reflectors, as sytrd and hetrd do; T is (d, e).
template <class S>
LACLI_FN void tridiagonalize(Arena& arena, Matrix<S> a, Vector<Real<S>> d, Vector<Real<S>> e,
                             Vector<S> tau) {
  using R = Real<S>;
  const int n = a.rows;
  S* const v = arena.take<S>(n);
  S* const w = arena.take<S>(n);
  for (int k = 0; k + 1 < n; ++k) {
    const Vector<S> column = a.col(k).from(k + 1);
    const S t = tau[k] = make_reflector(column);
    e[k] = real(column[0]);
    if (column.size == 1) break;  // A change of phase leaves one diagonal entry as it is.
    v[0] = constant<S>(1);
    for (int i = 1; i < column.size; ++i) v[i] = column[i];
    // Hᴴ A H = A - v wᴴ - w vᴴ, with w = τ A v - |τ|² (vᴴ A v) v / 2.
    const Matrix<S> rest = a.from(k + 1, k + 1);
    hermitian_product(rest, v, w);
    S form = constant<S>(0);
    for (int i = 0; i < column.size; ++i) form = conj_mul_add(v[i], w[i], form);
    const R correction = abs2(t) * real(form) * R(0.5);
    for (int i = 0; i < column.size; ++i) w[i] = mul_sub(correction, v[i], w[i] * t);
    subtract_rank_two(rest, v, w);
  }
  for (int k = 0; k < n; ++k) {
    d[k] = real(a(k, k));
    a(k, k) = S(d[k]);
  }
}

}  // namespace lacli
