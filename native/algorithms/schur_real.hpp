// Francis's double-shift step on a real Hessenberg matrix.
#pragma once

#include "algorithms/householder.hpp"
#include "algorithms/window.hpp"

namespace lacli {

// The pair of shifts re ± i im.
template <class R>
struct DoubleShift {
  R re, im;

  // From the last block [a b; c d] of a window: its complex pair, or twice the real eigenvalue that
  // is nearer to d.
  LACLI_INLINE static DoubleShift of_block(R a, R b, R c, R d) {
    const R size = magnitude(a - d) + magnitude(b) + magnitude(c), factor = R(1) / size;
    const R half_gap = (a - d) * factor * R(0.5);
    const R discriminant = mul_add(half_gap, half_gap, (b * factor) * (c * factor));
    const R spread = root(magnitude(discriminant)) * size, mean = (a + d) * R(0.5);
    const Mask<R> is_real = discriminant >= R(0);
    return {select(is_real, mean - times_sign(spread, half_gap), mean),
            select(is_real, R(0), spread)};
  }

  // A multiple of the first column of (H - σ)(H - conj σ), from the top left corner of H.
  LACLI_INLINE void first_column(R h00, R h01, R h10, R h11, R h21, R (&x)[3]) const {
    const R gap = h00 - re, factor = R(1) / (magnitude(gap) + im + magnitude(h10));
    const R coupling = h10 * factor;
    x[0] = mul_add(coupling, h01, mul_add(gap, gap * factor, im * (im * factor)));
    x[1] = coupling * (gap + (h11 - re));
    x[2] = coupling * h21;
  }
};

// A reflector of two or three rows, in registers.
template <class R, int Rows>
struct ShortReflector {
  R v1, v2, t0, t1, t2;  // v = (1, v1, v2) and t = τ v

  LACLI_INLINE void apply_to_rows(Matrix<R> a) const {
    for (int j = 0; j < a.cols; ++j) {
      const R x = a(0, j), y = a(1, j);
      R sum = mul_add(v1, y, x);
      if constexpr (Rows == 3) {
        const R z = a(2, j);
        sum = mul_add(v2, z, sum);
        a(2, j) = mul_sub(t2, sum, z);
      }
      a(0, j) = mul_sub(t0, sum, x);
      a(1, j) = mul_sub(t1, sum, y);
    }
  }
};

// Chases the bulge through each window. Without `whole`, only the union of the windows is updated.
template <class R>
LACLI_INLINE void qr_sweep(Matrix<R> h, Window<R> window, int last, DoubleShift<R> shift,
                           bool whole, Matrix<R> z) {
  const int first = window.first_row(), top = whole ? 0 : first, end = whole ? h.cols : last + 1;
  const auto step = [&](auto size, int k) LACLI_LAMBDA {
    constexpr int rows = decltype(size)::value;
    const Mask<R> active = window.covers(R(k)), starts = active && window.low == R(k);
    const Mask<R> continues = active && !starts;
    R x[3] = {R(1), R(0), R(0)};
    if (k > first) {
      LACLI_UNROLL
      for (int i = 0; i < rows; ++i) x[i] = select(continues, h(k + i, k - 1), x[i]);
    }
    if constexpr (rows == 3) {
      if (any_lane(starts)) {
        R fresh[3];
        shift.first_column(h(k, k), h(k, k + 1), h(k + 1, k), h(k + 1, k + 1), h(k + 2, k + 1),
                           fresh);
        LACLI_UNROLL
        for (int i = 0; i < 3; ++i) x[i] = select(starts, fresh[i], x[i]);
      }
    }
    // Always three entries: the last step of a lane must not depend on where the union ends.
    const R tau = make_reflector(Vector<R>{x, 3});
    if (k > first) {
      h(k, k - 1) = select(continues, x[0], h(k, k - 1));
      LACLI_UNROLL
      for (int i = 1; i < rows; ++i) h(k + i, k - 1) = R(0);
    }
    const ShortReflector<R, rows> reflector{x[1], x[2], tau, tau * x[1], tau * x[2]};
    reflector.apply_to_rows(h.block(k, k, rows, end - k));
    reflector.apply_to_rows(h.block(top, k, least(k + 3, last) + 1 - top, rows).transposed());
    if (z) reflector.apply_to_rows(z.from(0, k).transposed());
  };
  for (int k = first; k + 1 < last; ++k) step(Size<3>{}, k);
  step(Size<2>{}, last - 1);
}

}  // namespace lacli
