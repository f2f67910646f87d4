// A = Q H Qᴴ by reflectors.
#pragma once

#include "algorithms/householder.hpp"
#include "core/arena.hpp"

namespace lacli {

// X = X H. The first entry of v is not read.
template <class S>
LACLI_FN void reflect_from_right(Vector<S> v, const S& tau, Matrix<S> x, Vector<S> buffer) {
  // (X H)ᵀ = (I - τ conj(v) vᵀ) Xᵀ
  for (int i = 1; i < v.size; ++i) buffer[i] = conj(v[i]);
  reflect(buffer.slice(0, v.size), tau, x.transposed());
}

// One pass over A for A -= p vᴴ + v qᵀ, and for y = A u and zᵀ = uᴴ A with the result.
template <class S>
LACLI_KERNEL void update_and_multiply(Matrix<S> a, const S* p, const S* v, const S* q, const S* u,
                                      S* y, S* z) {
  for (int j = 0; j < a.cols; ++j) z[j] = constant<S>(0);
  constexpr int rows = (strip_width<S> + 1) / 2 * (registers_for<S> >= 32 ? 2 : 1);
  for_strips<rows>(0, a.rows, [&](auto height, int top) LACLI_LAMBDA {
    const Matrix<S> strip = a.from(top, 0);
    Tile<S, decltype(height)::value, 1> sums, own_p, own_v, own_u;
    sums.each([&](S& sum, int i, int) LACLI_LAMBDA {
      sum = constant<S>(0);
      own_p.x[i][0] = p[top + i], own_v.x[i][0] = v[top + i], own_u.x[i][0] = u[top + i];
    });
    for (int j = 0; j < a.cols; ++j) {
      const S vj = v[j], qj = q[j], uj = u[j];
      S zj = z[j];
      sums.each([&](S& sum, int i, int) LACLI_LAMBDA {
        const S entry = conj_mul_sub(vj, own_p.x[i][0], mul_sub(own_v.x[i][0], qj, strip(i, j)));
        strip(i, j) = entry;
        sum = mul_add(entry, uj, sum);
        zj = conj_mul_add(own_u.x[i][0], entry, zj);
      });
      z[j] = zj;
    }
    sums.each([&](S& sum, int i, int) LACLI_LAMBDA { y[top + i] = sum; });
  });
}

// The first `steps` steps of the reduction, with one pass over the trailing matrix for each instead
// of four. Hᴴ A H = A - p vᴴ - v qᵀ is left pending until the next reflector is known.
template <class S>
LACLI_FN void hessenberg_fused(Arena& arena, Matrix<S> a, int steps, Vector<S> tau) {
  const int n = a.rows;
  const Matrix<S> vectors = arena.row_major<S>(6, n);
  for_entries(vectors, [](S& x) LACLI_LAMBDA { x = constant<S>(0); });
  S *p = vectors.at(0, 0), *v = vectors.at(1, 0), *q = vectors.at(2, 0);
  S *u = vectors.at(3, 0), *y = vectors.at(4, 0), *z = vectors.at(5, 0);
  const auto update = [&](int i, int j) LACLI_LAMBDA {
    a(i, j) = conj_mul_sub(v[j], p[i], mul_sub(v[i], q[j], a(i, j)));
  };
  constexpr int band = strip_width<S>;
  for (int k = 0;; ++k) {
    for (int i = k; i < n; ++i) update(i, k);
    for (int j = k + 1; j < n; ++j) update(k, j);
    const int next = k + 1;
    if (k < steps) {
      tau[k] = make_reflector(a.col(k).from(next));
      u[next] = constant<S>(1);
      for (int i = next + 1; i < n; ++i) u[i] = a(i, k);
    }
    update_and_multiply(a.from(next, next), p + next, v + next, q + next, u + next, y + next,
                        z + next);
    if (k == steps) break;
    S form = constant<S>(0);
    for (int i = next; i < n; ++i) form = conj_mul_add(u[i], y[i], form);
    form = form * abs2(tau[k]);
    for (int i = next; i < n; ++i) {
      p[i] = mul_sub(form, u[i], y[i] * tau[k]);
      q[i] = z[i] * conj(tau[k]);
    }
    exchange(u, v);
    // Rows above the trailing matrix are only multiplied from the right. Whole bands of them wait.
    const int top = k / band * band;
    reflect_from_right(a.col(k).from(next), tau[k], a.block(top, next, next - top, n - next),
                       Vector<S>{y, n});
  }
  for (int first = band; first < steps; first += band) {
    const Matrix<S> rows = a.block(first - band, first + 1, band, n - first - 1);
    conjugate(rows);
    reflect_strip<true, band>(a.from(first + 1, first), tau.from(first), steps - first,
                              rows.transposed());
    conjugate(rows);
  }
}

// Overwrites A with H and the reflectors, as gehrd does for rows and columns low..high.
template <class S>
LACLI_FN void hessenberg(Arena& arena, Matrix<S> a, int low, int high, Vector<S> tau) {
  fill(tau, 0);
  // The last steps are too small for the fused form to pay.
  constexpr int small_order = 12;
  if constexpr (lane_count<S> > 1) {
    if (low == 0 && high == a.rows && high > small_order + 4) {
      hessenberg_fused(arena, a, low = high - small_order, tau);
    }
  }
  const Vector<S> buffer = arena.vector<S>(a.rows);
  // A real reflector of one entry is the identity.
  for (int k = low; k < high - (is_complex<S> ? 1 : 2); ++k) {
    const int size = high - k - 1;
    reduce_column(a.block(k + 1, k, size, a.cols - k), tau[k]);
    reflect_from_right(a.col(k).slice(k + 1, size), tau[k], a.block(0, k + 1, high, size), buffer);
  }
}

// Reflectors below the subdiagonal give Q = diag(1, Q₁). This writes the first row and column.
template <class S>
LACLI_FN void border_with_identity(Matrix<S> q) {
  fill(q.row(0), 0);
  fill(q.col(0), 0);
  q.entry(0, 0) = constant<S>(1);
}

}  // namespace lacli
