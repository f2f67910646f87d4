// A = Q B Pᵀ for a tall or square A, with B real and upper bidiagonal.
#pragma once

#include "algorithms/householder.hpp"
#include "core/arena.hpp"

namespace lacli {

// X -= p qᵀ, and then y = τ Xᵀ conj(v), in one pass. The first entry of v counts as 1.
template <class S>
LACLI_KERNEL void update_and_project(Matrix<S> x, Vector<S> p, Vector<S> q, Vector<S> v,
                                     const S& tau, Vector<S> y) {
  for_strips<strip_width<S>>(0, x.cols, [&](auto width, int left) LACLI_LAMBDA {
    const Matrix<S> strip = x.from(0, left);
    Tile<S, 1, width.value> own_q, sums;
    own_q.load(as_row(q.from(left)));
    sums.each([&](S& sum, int, int j)
                  LACLI_LAMBDA { sum = mul_sub(p[0], own_q.x[0][j], strip(0, j)); });
    const Tile<S, 1, width.value> first = sums;
    for (int i = 1; i < x.rows; ++i) {
      const S pi = p[i], vi = v[i];
      sums.each([&](S& sum, int, int j) LACLI_LAMBDA {
        const S entry = strip(i, j) = mul_sub(pi, own_q.x[0][j], strip(i, j));
        sum = conj_mul_add(vi, entry, sum);
      });
    }
    // The first row is needed at once, so it gets the reflector too.
    sums.each([&](S& sum, int, int j) LACLI_LAMBDA {
      y[left + j] = sum = sum * tau;
      strip(0, j) = first.x[0][j] - sum;
    });
  });
}

// Overwrites A with the reflectors; B is (d, e). Reducing a row is reducing a column of the
// transpose.
template <class S>
LACLI_FN void bidiagonalize(Arena& arena, Matrix<S> a, Vector<Real<S>> d, Vector<Real<S>> e,
                            Vector<S> tau_left, Vector<S> tau_right) {
  const int n = a.cols;
  // Each step leaves A -= p qᵀ pending, for the pass of the next one.
  Vector<S> p = arena.vector<S>(a.rows), q = p, spare = arena.vector<S>(a.rows);
  fill(p, 0);
  for (int step = 0; step < 2 * n - 1; ++step) {
    const Vector<S> v = a.col(0);
    const S tau = (step % 2 ? tau_right : tau_left)[step / 2] = make_reflector(v);
    (step % 2 ? e : d)[step / 2] = real(v[0]);
    if (a.cols > 1) update_and_project(a.from(0, 1), p, q, v, conj(tau), spare);
    a = a.from(0, 1).transposed();
    // In the transpose, the rest of A still lacks -y vᵀ.
    exchange(p, spare);
    q = v.from(1);
  }
}

}  // namespace lacli
