// The Hermitian eigenproblem: reduction to tridiagonal form, then implicit QR with Wilkinson's
// shift.
#pragma once

#include "algorithms/givens.hpp"
#include "algorithms/permute.hpp"
#include "algorithms/tridiagonal.hpp"
#include "algorithms/window.hpp"

namespace lacli {

// Chases the bulge from the top of each window to its bottom. e has a spare last entry.
template <class R, class Log>
LACLI_INLINE void tridiagonal_sweep(R* d, R* e, Window<R> window, int last, R shift, Log& log) {
  const int first = window.first_row();
  log.begin_sweep(first);
  // (f, g) is the subdiagonal entry above the step, and the bulge below it.
  R f(0), g(0), diagonal = d[first], coupling = e[first], row(first);
  for (int k = first; k < last; ++k, row = row + R(1)) {
    const Mask<R> active = window.covers(row), starts = row == window.low;
    R r;
    const Rotation<R> turn =
        make_rotation(active, select(starts, diagonal - shift, f), select(starts, coupling, g), r);
    log.add(turn);
    if (k > first) e[k - 1] = select(active && !starts, r, f);
    const R next = d[k + 1], below = e[k + 1];
    const R t = mul_add(turn.s, next - diagonal, turn.c * (coupling + coupling));
    d[k] = mul_add(turn.s, t, diagonal);
    diagonal = mul_sub(turn.s, t, next);
    f = mul_add(turn.c, t, -coupling);
    g = turn.s * below;
    coupling = turn.c * below;
  }
  d[last] = diagonal;
  e[last - 1] = f;
}

// Overwrites d with the eigenvalues of T = (d, e), and z with its eigenvectors. Returns the lanes
// that did not converge.
template <class R, class Log = RotationLog<R>>
LACLI_KERNEL Mask<R> tridiagonal_qr(Arena& arena, int n, R* d, R* e, typename Log::Target z) {
  using L = LimitsOf<R>;
  Log log(arena, z);
  e[n - 1] = R(0);
  // As large as its squares allow, so that those of the small entries do not underflow.
  constexpr Element<R> lift = L::large * 0x1p-12f;
  for (int i = 0; i < n; ++i) d[i] = d[i] * R(lift), e[i] = e[i] * R(lift);
  for (int sweep = 0, last = n - 1;; ++sweep) {
    R a(0), b(1), c(0);  // The last 2×2 block of the window.
    const Window<R> window = find_window<R>(
        last, 2,
        // Beside the geometric mean, so that the smaller neighbour keeps its digits too.
        [&](int i) LACLI_LAMBDA {
          const R bound =
              mul_add(magnitude(d[i - 1] * d[i]), R(L::eps * L::eps), R(L::small_square));
          return keep_if(e[i - 1] * e[i - 1] > bound, e[i - 1]);
        },
        [&](int i, Mask<R> lanes) LACLI_LAMBDA {
          a = select(lanes, d[i - 1], a), b = select(lanes, e[i - 1], b),
          c = select(lanes, d[i], c);
        });
    last = window.last_row(last);
    if (last == 0 || sweep == sweep_limit(n)) {
      log.flush();
      for (int i = 0; i < n; ++i) d[i] = d[i] * R(1 / lift);
      return window.is_open();
    }
    tridiagonal_sweep(d, e, window, last, wilkinson_shift(a, b, c), log);
  }
}

// The sorted eigenvalues of a matrix of about unit size, given by its lower triangle, and the first
// `vectors` eigenvectors in v. Returns 1 in the lanes that did not converge.
template <class S>
LACLI_FN Real<S> eigh(Arena& arena, Matrix<S> a, bool descending, int vectors, Vector<Real<S>> w,
                      Matrix<S>& v) {
  using R = Real<S>;
  const int n = a.rows;
  const Vector<R> d = arena.vector<R>(n), e = arena.vector<R>(n);
  const Vector<S> tau = arena.vector<S>(n - 1);
  tridiagonalize(arena, a, d, e, tau);
  // The rotations are real, so they act on a real matrix; the reflectors follow at the end.
  v = vectors ? arena.row_major<S>(n, n) : Matrix<S>{};
  const Matrix<R> z = unsorted_twin(arena, v);
  const Mask<S> stuck = tridiagonal_qr(arena, n, d.data, e.data, z);
  const Vector<R> places = sort_values(arena, d, descending, w);
  if (vectors) {
    sort_twin(arena, z, places, v);
    v = v.columns(0, vectors);
    const int reflectors = is_complex<S> ? n - 1 : n - 2;
    if (reflectors > 0) apply_q(a.from(1, 0), tau.slice(0, reflectors), v.from(1, 0));
  }
  return select(stuck, R(1), R(0));
}

}  // namespace lacli
