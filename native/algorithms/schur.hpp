// A = Z T Zᴴ: reduction to Hessenberg form, then shifted QR.
#pragma once

#include "algorithms/balance.hpp"
#include "algorithms/hessenberg.hpp"
#include "algorithms/schur_blocks.hpp"
#include "algorithms/schur_complex.hpp"
#include "algorithms/schur_real.hpp"
#include "algorithms/tiny/shifts.hpp"

namespace lacli {

// Sets h(i, i-1) to zero where it is negligible. The strict test also asks that dropping it moves
// the eigenvalue near h(i, i) by less than rounding does (Ahues and Tisseur). `stalled` lanes, such
// as those with a zero diagonal, settle for negligible beside the norm, which is about 1.
template <class S>
LACLI_INLINE Mask<S> still_couples(Matrix<S> h, int i, Mask<S> stalled) {
  using R = Real<S>;
  const R eps(LimitsOf<S>::eps), below = abs1(h(i, i - 1)), above = abs1(h(i - 1, i));
  const R corner = abs1(h(i, i)), gap = abs1(h(i - 1, i - 1) - h(i, i));
  const Mask<S> negligible = (below <= eps * (abs1(h(i - 1, i - 1)) + corner) &&
                              below * above <= eps * corner * mul_add(eps, corner, gap)) ||
                             below <= select(stalled, eps, R(LimitsOf<S>::small_square));
  h(i, i - 1) = select(negligible, constant<S>(0), h(i, i - 1));
  return !negligible;
}

// Some matrices, such as cyclic shifts, are fixed points of the step. The shifts of an odd block in
// the place of [a b; c d] free them.
template <class S>
LACLI_INLINE void make_exceptional(Real<S> age, Mask<S> lanes, S& a, S& b, S& c, S& d) {
  using R = Real<S>;
  const R size = abs1(c) * (age * R(0.1));
  const S middle = d + S(size * R(0.75));
  a = select(lanes, middle, a), d = select(lanes, middle, d);
  b = select(lanes, S(size * R(-0.4375)), b), c = select(lanes, S(size), c);
}

// Reduces a Hessenberg matrix of about unit size to Schur form, and updates Z, if there is one.
// Without `whole`, only the diagonal blocks come out right. Returns the lanes that did not
// converge.
template <class S>
LACLI_KERNEL Mask<S> hessenberg_qr(Matrix<S> h, bool whole, Matrix<S> z) {
  using R = Real<S>;
  using Shift = std::conditional_t<is_complex<S>, SingleShift<R>, DoubleShift<R>>;
  constexpr int smallest_window = is_complex<S> ? 2 : 3;
  Window<R> window{R(0), R(h.rows - 1)};
  R age(0), next_exception(10);  // In sweeps since the window last changed.
  for (int sweep = 0, last = h.rows - 1;; ++sweep) {
    const Window<R> before = window;
    const Mask<S> stalled = age > R(12);
    S a = constant<S>(1), b = a, c = a, d = a;  // The last 2×2 block of the window.
    const int loose = first_loose_row<R>(last, surely_coupled<R>(h.rows),
                                         [&](int i) LACLI_LAMBDA { return abs1(h(i, i - 1)); });
    window = find_window<R>(
        loose, last, smallest_window,
        [&](int i) LACLI_LAMBDA { return still_couples(h, i, stalled && before.covers(R(i - 1))); },
        [&](int i, Mask<S> lanes) LACLI_LAMBDA {
          a = select(lanes, h(i - 1, i - 1), a), b = select(lanes, h(i - 1, i), b);
          c = select(lanes, h(i, i - 1), c), d = select(lanes, h(i, i), d);
        });
    last = window.last_row(last);
    if (last == 0 || sweep == sweep_limit(h.rows)) return window.is_open();

    const Mask<S> same = window.low == before.low && window.high == before.high;
    age = select(same, age + R(1), R(1));
    next_exception = select(same, next_exception, R(10));
    const Mask<S> exceptional = age == next_exception;
    if (any_lane(exceptional)) [[unlikely]] {
      make_exceptional(age, exceptional, a, b, c, d);
      next_exception = select(exceptional, age + R(10), next_exception);
    }
    Shift shift = Shift::of_block(a, b, c, d);
    if constexpr (has_tiny_kernels<S> && !is_complex<S>) {
      if (sweep == 0 && is_tiny(h)) take_polynomial_shifts(h, window, last, shift);
    }
    if constexpr (has_tiny_kernels<S> && is_complex<S>) {
      const Mask<S> fresh = age == R(1) && window.high - window.low > R(1);
      if (h.rows <= 4 && any_lane(fresh)) {
        last == 2 ? refine_shift<3>(h, window, fresh, shift)
                  : refine_shift<4>(h, window, fresh, shift);
      }
    }
    qr_sweep(h, window, last, shift, whole, z);
  }
}

// Overwrites A, of about unit size, with T; z may be absent. Without `whole`, only the eigenvalues
// can be read from T. Returns 1 in the lanes that did not converge.
template <class S>
LACLI_FN Real<S> schur(Arena& arena, Matrix<S> a, bool whole, Matrix<S> z) {
  using R = Real<S>;
  const int n = a.rows;
  const Vector<R> places = arena.vector<R>(n);
  const bool permuted = n > 1 && has_isolated_eigenvalue(a);
  if (permuted) isolate_eigenvalues(arena, a, places);

  const Vector<S> tau = arena.vector<S>(n - 1);
  hessenberg(arena, a, 0, n, tau);
  if (z) {
    if (n > 1) form_q(a.from(1, 0), tau, z.from(1, 1));
    border_with_identity(z);
  }
  zero_lower(a, 2);
  const Mask<S> stuck = hessenberg_qr(a, whole, z);
  if constexpr (!is_complex<S>) standardize_blocks(a, whole, z);

  if (permuted && z) {
    // Row places[i] of Z belongs to row i of A.
    const Vector<R> origins = arena.vector<R>(n);
    for (int i = 0; i < n; ++i) {
      for (int l = 0; l < lane_count<S>; ++l) lane(origins[int(lane(places[i], l))], l) = i;
    }
    permute_columns(arena, z.transposed(), origins);
  }
  return select(stuck, R(1), R(0));
}

}  // namespace lacli
