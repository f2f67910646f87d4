// The Hermitian eigenproblem: reduction to tridiagonal form, then implicit QR with Wilkinson's
// shift.
#pragma once

#include "algorithms/permute.hpp"
#include "algorithms/rotation_log.hpp"
#include "algorithms/tridiagonal.hpp"
#include "algorithms/twisted.hpp"
#include "algorithms/window.hpp"

namespace lacli {

// Chases the bulge from the top of each window to its bottom. e has a spare last entry.
template <class R, class Log>
LACLI_INLINE void tridiagonal_sweep(R* d, R* e, Window<R> window, int last, R shift, Log& log) {
  const int first = window.first_row();
  log.begin_sweep(first);
  // (f, g) is the subdiagonal entry above the step, and the bulge below it.
  R f(0), g(0), diagonal = d[first], coupling = e[first], row(first);
  // A single lane is active from its first step to its last.
  constexpr bool alone = lane_count<R> == 1;
  if (alone) f = diagonal - shift, g = coupling;
  for (int k = first; k < last; ++k, row = row + R(1)) {
    // Each step waits for the one before, so all that can be is ready before f and g are.
    const Mask<R> active = window.covers(row), starts = active && row == window.low;
    const Mask<R> continues = active && !starts;
    const R x = alone ? f : select(continues, f, select(starts, diagonal - shift, R(1)));
    const R y = alone ? g : select(continues, g, select(starts, coupling, R(0)));
    const R next = d[k + 1], below = e[k + 1];
    R r;
    const Rotation<R> turn = make_rotation(x, y, r);
    log.add(turn);
    if (k > first) e[k - 1] = alone ? r : select(continues, r, f);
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
template <class R, class Log>
LACLI_KERNEL Mask<R> tridiagonal_qr(Arena& arena, int n, R* d, R* e, typename Log::Target z) {
  using L = LimitsOf<R>;
  Log log(arena, z);
  e[n - 1] = R(0);
  // As large as its squares allow, so that those of the small entries do not underflow.
  constexpr Element<R> lift = L::large * 0x1p-12f;
  for (int i = 0; i < n; ++i) d[i] = d[i] * R(lift), e[i] = e[i] * R(lift);
  for (int sweep = 0, last = n - 1;; ++sweep) {
    R a(0), b(1), c(0);  // The last 2×2 block of the window.
    const int loose = first_loose_row<R>(last, surely_coupled<R>(n) * lift,
                                         [&](int i) LACLI_LAMBDA { return magnitude(e[i - 1]); });
    const Window<R> window = find_window<R>(
        loose, last, 2,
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

// The sorted eigenvalues of T = (d, e), and its first `vectors` eigenvectors in V, which is square
// or absent. Returns the lanes that did not converge.
template <class S, class R>
LACLI_FN Mask<R> tridiagonal_eigh(Arena& arena, Vector<R> d, Vector<R> e, bool descending,
                                  int vectors, Vector<R> w, Matrix<S> v) {
  const int n = d.size;
  if constexpr (lane_count<R> == 1) {
    const Matrix<R> z = unsorted_twin(arena, v);
    const Mask<R> stuck = tridiagonal_qr<R, RotationProduct<R>>(arena, n, d.data, e.data, z);
    const Vector<R> places = sort_values(arena, d, descending, w);
    if (v) sort_twin(arena, z, places, v);
    return stuck;
  } else {
    SweepTape<R> tape(arena, n);
    TwistedSolver<R, true> solver(arena, n);
    for (int i = 0; i < n && v; ++i) solver.d(i) = d[i], solver.e(i) = i + 1 < n ? e[i] : R(0);
    const Mask<R> stuck =
        tridiagonal_qr<R, SweepRecorder<R>>(arena, n, d.data, e.data, v ? &tape : nullptr);
    const Vector<R> places = sort_values(arena, d, descending, w);
    if (!v) return stuck;

    const R norm = larger(magnitude(w[0]), magnitude(w[n - 1]));
    const Matrix<R> x = arena.column_major<R>(n, vectors);
    const Mask<R> apart = suits_twisting<R>(n, n) ? are_apart(w, norm) : no_lanes<R>();
    const Mask<R> done = twisted_vectors<1>(arena, solver, w, norm, apart, x);
    if (any_lane(!done)) {
      const Matrix<R> z = unsorted_twin(arena, v);
      tape.multiply_out(z);
      sort_twin(arena, z, places, v);
    }
    if (any_lane(done)) copy_lanes(x, done, v.columns(0, vectors));
    return stuck;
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
  // The vectors of T are real; the reflectors follow at the end.
  v = vectors ? arena.row_major<S>(n, n) : Matrix<S>{};
  const Mask<S> stuck = tridiagonal_eigh(arena, d, e, descending, vectors, w, v);
  if (vectors) {
    v = v.columns(0, vectors);
    const int reflectors = is_complex<S> ? n - 1 : n - 2;
    if (reflectors > 0) apply_q(a.from(1, 0), tau.slice(0, reflectors), v.from(1, 0));
  }
  return select(stuck, R(1), R(0));
}

}  // namespace lacli
