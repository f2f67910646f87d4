// The singular value decomposition: reduction to bidiagonal form, then implicit QR on BᵀB.
#pragma once

#include "algorithms/givens.hpp"
#include "algorithms/householder.hpp"
#include "algorithms/permute.hpp"
#include "algorithms/window.hpp"

namespace lacli {

// The upper bidiagonal matrix (d, e), and the rotations that it has had from both sides.
// e has a spare last entry.
template <class R, class Log>
struct Bidiagonal {
  R* d;
  R* e;
  Log left, right;

  LACLI_INLINE int begin_sweep(Window<R> window) {
    const int first = window.first_row();
    left.begin_sweep(first), right.begin_sweep(first);
    return first;
  }

  // Golub and Kahan's step. (f0, g0) is the direction of the first column of BᵀB - shift.
  LACLI_INLINE void shifted_sweep(Window<R> window, int last, R f0, R g0) {
    const int first = begin_sweep(window);
    R f(0), g(0), diagonal = d[first], coupling = e[first], row(first), r;
    for (int k = first; k < last; ++k, row = row + R(1)) {
      const Mask<R> active = window.covers(row), starts = row == window.low;
      const Rotation<R> columns =
          make_rotation(active, select(starts, f0, f), select(starts, g0, g), r);
      right.add(columns);
      if (k > first) e[k - 1] = select(active && !starts, r, f);
      columns.apply(diagonal, coupling);
      R next = d[k + 1] * columns.c;
      const Rotation<R> rows = make_rotation(active, diagonal, d[k + 1] * columns.s, r);
      left.add(rows);
      d[k] = select(active, r, diagonal);
      rows.apply(coupling, next);
      f = coupling, diagonal = next;
      g = e[k + 1] * rows.s, coupling = e[k + 1] * rows.c;
    }
    d[last] = diagonal;
    e[last - 1] = f;
  }

  // Demmel and Kahan's step without a shift. It subtracts nothing, and moves a zero or tiny
  // diagonal entry, which would swallow a shift, to the bottom.
  LACLI_KERNEL void zero_shift_sweep(Window<R> window, int last) {
    const int first = begin_sweep(window);
    Rotation<R> columns{R(1), R(0)}, rows = columns;
    R row(first);
    for (int k = first; k <= last; ++k, row = row + R(1)) {
      const Mask<R> active = window.covers(row), follows = window.covers(row - R(1));
      const R lead = d[k] * columns.c;
      R r, length;
      columns = make_rotation(active, lead, e[k], r);
      r = select(active, r, lead);
      if (k > first) e[k - 1] = select(follows, rows.s * r, e[k - 1]);
      r = rows.c * r;
      if (k < last) {
        rows = make_rotation(active, r, d[k + 1] * columns.s, length);
        r = select(active, length, r);
        right.add(columns), left.add(rows);
      }
      d[k] = r;
    }
  }
};

// Which lanes have a graded block: anywhere, and as their last.
template <class R>
struct Grading {
  Mask<R> anywhere, last;
};

// A bidiagonal matrix determines its small singular values to all their digits, but a shifted sweep
// and the usual test for a negligible entry lose them where entries grow on the way down. This
// finds such blocks, and makes in `lanes` only the splits that are safe for them.
//
// By Demmel and Kahan's recurrence, the least μ so far is within √n of the smallest singular value
// of a block's rows so far, and an e below eps μ changes no singular value by more than rounding.
template <class R>
LACLI_INLINE Grading<R> split_graded(Mask<R> lanes, int last, R* d, R* e) {
  using L = LimitsOf<R>;
  const R tolerance(2 * L::eps), steepest_rise(64);
  Grading<R> grading{no_lanes<R>(), no_lanes<R>()};
  Mask<R> graded = no_lanes<R>();
  R mu = magnitude(d[0]), smallest = mu, largest = mu;
  for (int k = 0; k < last; ++k) {
    const R beside = magnitude(e[k]), next = magnitude(d[k + 1]), entry = larger(beside, next);
    const R safe = larger(mu, select(e[k + 1] == R(0), next, R(0)));
    const Mask<R> couples = beside > mul_add(safe, tolerance, R(L::small_square));
    e[k] = select(couples || !lanes, e[k], R(0));
    graded = couples && (graded || entry > smallest * steepest_rise);
    mu = select(couples, next * (mu / (mu + beside)), next);
    smallest = select(couples, smaller(smallest, mu), mu);
    largest = select(couples, larger(largest, entry), mu);
    graded = graded || (couples && smallest <= largest * R(L::eps));
    grading.anywhere = grading.anywhere || graded;
    grading.last = graded || (grading.last && !couples);
  }
  return {grading.anywhere && lanes, grading.last && lanes};
}

// Overwrites d with the singular values, up to sign, of B = U diag(d) Vᵀ. Returns the lanes that
// did not converge.
template <class R, class Log = RotationLog<R>>
LACLI_KERNEL Mask<R> bidiagonal_qr(Arena& arena, int n, R* d, R* e, typename Log::Target u,
                                   typename Log::Target v) {
  using L = LimitsOf<R>;
  Bidiagonal<R, Log> b{d, e, Log(arena, u), Log(arena, v)};
  e[n - 1] = R(0);
  Grading<R> grading{!no_lanes<R>(), no_lanes<R>()};
  for (int sweep = 0, last = n - 1;; ++sweep) {
    if (any_lane(grading.anywhere)) grading = split_graded(grading.anywhere, last, d, e);
    const R tolerance = select(grading.anywhere, R(0), R(L::eps));
    const auto couples = [&](int i) LACLI_LAMBDA {
      const R size = magnitude(d[i - 1]) + magnitude(d[i]);
      return keep_if(magnitude(e[i - 1]) > mul_add(size, tolerance, R(L::small_square)), e[i - 1]);
    };
    const Window<R> window = find_window<R>(last, 2, couples, [](int, Mask<R>) LACLI_LAMBDA {});
    last = window.last_row(last);
    if (last == 0 || sweep == sweep_limit(n)) {
      b.left.flush(), b.right.flush();
      return window.is_open();
    }

    // The window's first row (d0, e0), its last 2×2 block [d1 e1; 0 d2], and its largest entry.
    R d0(1), e0(0), d1(1), e1(1), d2(1), largest(0), row(0);
    for (int k = 0; k < last; ++k, row = row + R(1)) {
      const Mask<R> inside = window.covers(row), starts = row == window.low;
      d0 = select(starts, d[k], d0), e0 = select(starts, e[k], e0);
      d1 = select(inside, d[k], d1), e1 = select(inside, e[k], e1);
      d2 = select(inside, d[k + 1], d2);
      largest = larger(largest, select(inside, larger(magnitude(d1), magnitude(e1)), R(0)));
    }
    largest = larger(largest, magnitude(d2));

    const Mask<R> graded = window.is_open() && grading.last;
    const Window<R> shifted = window.only(!graded);
    if (any_lane(graded)) [[unlikely]] {
      b.zero_shift_sweep(window.only(graded), last);
      if (!any_lane(shifted.is_open())) continue;
    }
    // On the window's own scale the fourth powers in the shift stay in range.
    const R factor = R(1) / binade(largest);
    d0 = d0 * factor, e0 = e0 * factor, d1 = d1 * factor, e1 = e1 * factor, d2 = d2 * factor;
    const R corner = larger(magnitude(e1 * d2), R(L::small));
    const R shift = wilkinson_shift(mul_add(d1, d1, e1 * e1), corner, d2 * d2);
    b.shifted_sweep(shifted, last, mul_add(d0, d0, -shift), d0 * e0);
  }
}

// A = U diag(s) Vh for a tall or square A of about unit size, with s descending. U has n or m
// columns; either factor may be absent. Only their first `vectors` vectors need to be right.
// Returns 1 in the lanes that did not converge.
template <class S>
LACLI_FN Real<S> svd(Arena& arena, Matrix<S> a, int vectors, Matrix<S> u, Vector<Real<S>> s,
                     Matrix<S> vh) {
  using R = Real<S>;
  const int n = a.cols;
  const Vector<R> d = arena.vector<R>(n), e = arena.vector<R>(n);
  const Vector<S> tau_left = arena.vector<S>(n), tau_right = arena.vector<S>(n - 1);
  // A = Q B Pᵀ. Reducing a row is reducing a column of the transpose.
  for (int k = 0; k < n; ++k) {
    reduce_column(a.from(k, k), tau_left[k]);
    d[k] = real(a(k, k));
    if (k + 1 == n) break;
    reduce_column(a.from(k, k + 1).transposed(), tau_right[k]);
    e[k] = real(a(k, k + 1));
  }

  if (u.rows > n) set_identity(u);
  const Matrix<S> v = vh.transposed();
  const Matrix<R> ub = unsorted_twin(arena, u.block(0, 0, n, n)), vb = unsorted_twin(arena, v);
  const Mask<S> stuck = bidiagonal_qr(arena, n, d.data, e.data, ub, vb);
  for (int k = 0; k < n; ++k) {
    const R sign = times_sign(R(1), d[k]);
    d[k] = magnitude(d[k]);
    for (int i = 0; i < vb.rows; ++i) vb(i, k) = vb(i, k) * sign;
  }
  const Vector<R> places = sort_values(arena, d, true, s);

  // The rotations are real, so they act on real matrices; the reflectors follow at the end.
  // A real reflector of one entry is the identity.
  constexpr int idle = is_complex<S> ? 0 : 1;
  if (u) {
    sort_twin(arena, ub, places, u.block(0, 0, n, n));
    apply_q(a, tau_left.slice(0, least(n, a.rows - idle)), u.columns(0, least(vectors, u.cols)));
  }
  if (vh) {
    sort_twin(arena, vb, places, v);
    if (n - 1 > idle) {
      apply_q(a.from(0, 1).transposed(), tau_right.slice(0, n - 1 - idle),
              v.block(1, 0, n - 1, least(vectors, n)));
    }
  }
  return select(stuck, R(1), R(0));
}

}  // namespace lacli
