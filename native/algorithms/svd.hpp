// The singular value decomposition: reduction to bidiagonal form, then implicit QR on BᵀB.
#pragma once

#include "algorithms/bidiagonal.hpp"
#include "algorithms/permute.hpp"
#include "algorithms/rotation_log.hpp"
#include "algorithms/tiny/svd.hpp"
#include "algorithms/twisted.hpp"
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
      const Mask<R> active = window.covers(row), continues = active && row != window.low;
      const Rotation<R> columns = make_rotation(select(continues, f, select(active, f0, R(1))),
                                                select(continues, g, select(active, g0, R(0))), r);
      right.add(columns);
      if (k > first) e[k - 1] = select(continues, r, f);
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
template <class R, class Log>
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
    R d1(1), e1(1), d2(1);  // The window's last 2×2 block is [d1 e1; 0 d2].
    const Window<R> window =
        find_window<R>(1, last, 2, couples, [&](int i, Mask<R> lanes) LACLI_LAMBDA {
          d1 = select(lanes, d[i - 1], d1), e1 = select(lanes, e[i - 1], e1),
          d2 = select(lanes, d[i], d2);
        });
    last = window.last_row(last);
    if (last == 0 || sweep == sweep_limit(n)) {
      b.left.flush(), b.right.flush();
      return window.is_open();
    }

    R d0 = d[0], e0 = e[0], row(1);  // Its first row.
    for (int k = 1; any_lane(window.low >= row); ++k, row = row + R(1)) {
      d0 = select(window.low == row, d[k], d0), e0 = select(window.low == row, e[k], e0);
    }

    const Mask<R> graded = window.is_open() && grading.last;
    const Window<R> shifted = window.only(!graded);
    if (any_lane(graded)) [[unlikely]] {
      b.zero_shift_sweep(window.only(graded), last);
      if (!any_lane(shifted.is_open())) continue;
    }
    // On their own scale the fourth powers in the shift stay in range.
    const R factor = inverse_power(
        larger(larger(larger(binade(d0), binade(e0)), binade(d1)), larger(binade(e1), binade(d2))));
    d0 = d0 * factor, e0 = e0 * factor, d1 = d1 * factor, e1 = e1 * factor, d2 = d2 * factor;
    const R corner = larger(magnitude(e1 * d2), R(L::small));
    const R shift = wilkinson_shift(mul_add(d1, d1, e1 * e1), corner, d2 * d2);
    b.shifted_sweep(shifted, last, mul_add(d0, d0, -shift), d0 * e0);
  }
}

// Sorts the magnitudes of d into s, and says where each went.
template <class R>
LACLI_INLINE Vector<R> sort_magnitudes(Arena& arena, Vector<R> d, Vector<R> s) {
  const Vector<R> sizes = arena.vector<R>(d.size);
  for (int k = 0; k < d.size; ++k) sizes[k] = magnitude(d[k]);
  return sort_values(arena, sizes, true, s);
}

// Sorts the products of the rotations into U and V. Those of V take the signs of d.
template <class S, class R>
LACLI_FN void sort_twins(Arena& arena, Vector<R> d, Vector<R> places, Matrix<R> left,
                         Matrix<R> right, Matrix<S> u, Matrix<S> v) {
  if (u) sort_twin(arena, left, places, u);
  if (!v) return;
  for (int k = 0; k < d.size; ++k) scale(right.columns(k, 1), times_sign(R(1), d[k]));
  sort_twin(arena, right, places, v);
}

// The descending singular values of B = (d, e), and its first `vectors` vectors in U and V, each of
// which is square or absent. Returns the lanes that did not converge.
template <class S, class R>
LACLI_FN Mask<R> bidiagonal_svd(Arena& arena, Vector<R> d, Vector<R> e, int vectors, Matrix<S> u,
                                Vector<R> s, Matrix<S> v) {
  const int n = d.size;
  if constexpr (lane_count<R> == 1) {
    const Matrix<R> left = unsorted_twin(arena, u), right = unsorted_twin(arena, v);
    const Mask<R> stuck =
        bidiagonal_qr<R, RotationProduct<R>>(arena, n, d.data, e.data, left, right);
    sort_twins(arena, d, sort_magnitudes(arena, d, s), left, right, u, v);
    return stuck;
  } else {
    if constexpr (is_complex<S>) {
      // Jacobi's method pays for a complex matrix only on this real form, and not at order 4.
      if (n == 3) return tiny_bidiagonal_svd<3>(d, e, u, s, v);
    }
    SweepTape<R> left_tape(arena, n), right_tape(arena, n);
    // (v₀, u₀, v₁, u₁, ...) is an eigenvector of Golub and Kahan's matrix, which has d and e in
    // turn beside a zero diagonal.
    TwistedSolver<R, false> solver(arena, 2 * n);
    for (int i = 0; i < 2 * n - 1 && (u || v); ++i) solver.e(i) = i % 2 ? e[i / 2] : d[i / 2];
    const Mask<R> stuck = bidiagonal_qr<R, SweepRecorder<R>>(
        arena, n, d.data, e.data, u ? &left_tape : nullptr, v ? &right_tape : nullptr);
    const Vector<R> places = sort_magnitudes(arena, d, s);
    if (!u && !v) return stuck;

    // Its other eigenvalues are -s.
    R ends[2] = {s[n - 1], -s[n - 1]};
    const Mask<R> apart = suits_twisting<R>(n, 2 * n)
                              ? are_apart(s, s[0]) && are_apart(Vector<R>{ends, 2}, s[0])
                              : no_lanes<R>();
    const Matrix<R> x = arena.column_major<R>(2 * n, vectors);
    const Mask<R> done = twisted_vectors<2>(arena, solver, s, s[0], apart, x);
    if (any_lane(!done)) {
      const Matrix<R> left = unsorted_twin(arena, u), right = unsorted_twin(arena, v);
      if (u) left_tape.multiply_out(left);
      if (v) right_tape.multiply_out(right);
      sort_twins(arena, d, places, left, right, u, v);
    }
    if (!any_lane(done)) return stuck;
    if (v) copy_lanes(part_of<2>(x, 0), done, v.columns(0, vectors));
    if (u) copy_lanes(part_of<2>(x, 1), done, u.columns(0, vectors));
    return stuck;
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
  bidiagonalize(arena, a, d, e, tau_left, tau_right);

  if (u.rows > n) set_identity(u);
  const Matrix<S> v = vh.transposed();
  const Mask<S> stuck = bidiagonal_svd(arena, d, e, least(vectors, n), u.block(0, 0, n, n), s, v);

  // The vectors of B are real; the reflectors follow at the end.
  // A real reflector of one entry is the identity.
  constexpr int idle = is_complex<S> ? 0 : 1;
  if (u)
    apply_q(a, tau_left.slice(0, least(n, a.rows - idle)), u.columns(0, least(vectors, u.cols)));
  if (vh && n - 1 > idle) {
    apply_q(a.from(0, 1).transposed(), tau_right.slice(0, n - 1 - idle),
            v.block(1, 0, n - 1, least(vectors, n)));
  }
  return select(stuck, R(1), R(0));
}

}  // namespace lacli
