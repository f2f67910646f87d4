// The single-shift QR step on a complex Hessenberg matrix.
#pragma once

#include "algorithms/givens.hpp"
#include "algorithms/window.hpp"

namespace lacli {

// The square root on the side of `direction`, without cancellation.
template <class R, class C = Complex<R>>
LACLI_INLINE C root_towards(Complex<R> direction, C square) {
  const R small(LimitsOf<R>::small);
  const R major = larger(root((root(abs2(square)) + magnitude(square.re)) * R(0.5)), small);
  const R minor = square.im / (major + major);
  const C either = select(square.re >= R(0), C{major, minor}, C{minor, major});
  return select(real(conj(either) * direction) < R(0), -either, either);
}

template <class R>
struct SingleShift {
  using C = Complex<R>;
  C value;

  // The eigenvalue of the last block [a b; c d] of a window that is nearer to d.
  LACLI_INLINE static SingleShift of_block(C a, C b, C c, C d) {
    const R size = abs1(a - d) + abs1(b) + abs1(c), factor = R(1) / size;
    const C half_gap = (a - d) * (factor * R(0.5)), product = (b * factor) * (c * factor);
    const C spread = root_towards(half_gap, mul_add(half_gap, half_gap, product));
    return {d - product * reciprocal(half_gap + spread) * size};
  }
};

// Chases the bulge through each window. Without `whole`, only the union of the windows is updated.
template <class R>
LACLI_INLINE void qr_sweep(Matrix<Complex<R>> h, Window<R> window, int last, SingleShift<R> shift,
                           bool whole, Matrix<Complex<R>> z) {
  using C = Complex<R>;
  const int first = window.first_row(), top = whole ? 0 : first, end = whole ? h.cols : last + 1;
  for (int k = first; k < last; ++k) {
    const Mask<R> active = window.covers(R(k)), continues = active && window.low != R(k);
    C f = h(k, k) - shift.value, g = h(k + 1, k), r;
    if (k > first) f = select(continues, h(k, k - 1), f), g = select(continues, h(k + 1, k - 1), g);
    const Rotation<C> turn = make_rotation(active, f, g, r);
    if (k > first)
      h(k, k - 1) = select(continues, r, h(k, k - 1)), h(k + 1, k - 1) = constant<C>(0);
    turn.apply_to_rows(h.block(k, k, 2, end - k));
    turn.apply_to_columns(h.block(top, k, least(k + 2, last) + 1 - top, 2));
    if (z) turn.apply_to_columns(z.from(0, k));
  }
}

}  // namespace lacli
