// Francis's double-shift step on a real Hessenberg matrix.
#pragma once

#include "algorithms/householder.hpp"
#include "algorithms/window.hpp"

namespace lacli {

// The pair of shifts re ± i im or, if im is negative, the real pair re ± im.
template <class R>
struct DoubleShift {
  R re, im;

  // From the last block [a b; c d] of a window: its complex pair, or twice the real eigenvalue that
  // is nearer to d.
  LACLI_INLINE static DoubleShift of_block(R a, R b, R c, R d) {
    const R size = binade(magnitude(a - d) + magnitude(b) + magnitude(c));
    const R factor = inverse_power(size);
    const R half_gap = (a - d) * factor * R(0.5);
    const R discriminant = mul_add(half_gap, half_gap, (b * factor) * (c * factor));
    const R spread = root(magnitude(discriminant)) * size, mean = (a + d) * R(0.5);
    const Mask<R> is_real = discriminant >= R(0);
    return {select(is_real, mean - times_sign(spread, half_gap), mean),
            select(is_real, R(0), spread)};
  }

  // A multiple of the first column of (H - σ)(H - conj σ), from the top left corner of H.
  LACLI_INLINE void first_column(R h00, R h01, R h10, R h11, R h21, R (&x)[3]) const {
    const R gap = h00 - re,
            factor = inverse_power(binade(magnitude(gap) + magnitude(im) + magnitude(h10)));
    const R coupling = h10 * factor;
    x[0] = mul_add(coupling, h01, mul_add(gap, gap * factor, im * (magnitude(im) * factor)));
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

// make_reflector for three entries, which stay in registers unless they are extreme.
template <class R>
LACLI_INLINE R make_short_reflector(R (&x)[3]) {
  const R tail_square = x[1] * x[1] + x[2] * x[2], square = mul_add(x[0], x[0], tail_square);
  if (any_lane(square < R(LimitsOf<R>::small_square))) [[unlikely]] {
    R held[3] = {x[0], x[1], x[2]};
    const R tau = make_reflector(Vector<R>{held, 3});
    x[0] = held[0], x[1] = held[1], x[2] = held[2];
    return tau;
  }
  const Reflection<R> found(x[0], tail_square, square);
  x[0] = found.beta, x[1] = x[1] * found.factor, x[2] = x[2] * found.factor;
  return found.tau;
}

// Applies `count` reflectors of three rows in turn, each a row further down than the one before.
// The two rows that neighbours share stay in registers. With `ends_short`, the last has two rows.
template <class R>
LACLI_KERNEL void apply_chain(const ShortReflector<R, 3>* chain, int count, bool ends_short,
                              Matrix<R> a) {
  using V = typename LaneTraits<R>::Native;
  constexpr int vectors = sizeof(R) / sizeof(V);
  for_strips<4>(0, a.cols, [&](auto width, int left) LACLI_LAMBDA {
    for (int vector = 0; vector < vectors; ++vector) {
      Matrix<V> rest{reinterpret_cast<V*>(a.at(0, left)) + vector, 0, 0, a.down, a.right};
      const auto part = [&](const R& x)
                            LACLI_LAMBDA { return reinterpret_cast<const V*>(&x)[vector]; };
      Tile<V, 2, width.value> carried;
      carried.load(rest);
      auto& [x, y] = carried.x;
      const ShortReflector<R, 3>* next = chain;
      for (; next != chain + count - ends_short; ++next, rest.data = rest.at(1, 0)) {
        const V v1 = part(next->v1), v2 = part(next->v2);
        const V t0 = part(next->t0), t1 = part(next->t1), t2 = part(next->t2);
        LACLI_FOR (j, 0, width.value) {
          const V z = rest(2, j), sum = mul_add(v2, z, mul_add(v1, y[j], x[j]));
          rest(0, j) = mul_sub(t0, sum, x[j]);
          x[j] = mul_sub(t1, sum, y[j]), y[j] = mul_sub(t2, sum, z);
        }
      }
      if (ends_short) {
        LACLI_FOR (j, 0, width.value) {
          const V sum = mul_add(part(next->v1), y[j], x[j]);
          x[j] = mul_sub(part(next->t0), sum, x[j]), y[j] = mul_sub(part(next->t1), sum, y[j]);
        }
      }
      carried.store(rest);
    }
  });
}

// Chases the bulge through each window. Without `whole`, only the union of the windows is updated.
// Lanes take a few steps near the diagonal, and then apply them to all the rest as a chain.
template <class R>
LACLI_INLINE void qr_sweep(Matrix<R> h, Window<R> window, int last, DoubleShift<R> shift,
                           bool whole, Matrix<R> z) {
  constexpr bool chains = lane_count<R> > 1;
  constexpr int longest_chain = 16;
  const int first = window.first_row(), top = whole ? 0 : first, end = whole ? h.cols : last + 1;
  ShortReflector<R, 3> chain[chains ? longest_chain : 1];
  // The steps update rows from `near_top` on and columns before `near_end` themselves.
  int near_top = top, near_end = end;
  const auto step = [&](auto size, int k) LACLI_LAMBDA {
    constexpr int rows = decltype(size)::value;
    const Mask<R> active = window.covers(R(k)), starts = active && window.low == R(k);
    const Mask<R> continues = active && !starts;
    R x[3] = {R(1), R(0), R(0)};
    if (k > first) {
      LACLI_FOR (i, 0, rows) x[i] = select(continues, h(k + i, k - 1), x[i]);
    }
    if constexpr (rows == 3) {
      if (any_lane(starts)) {
        R fresh[3];
        shift.first_column(h(k, k), h(k, k + 1), h(k + 1, k), h(k + 1, k + 1), h(k + 2, k + 1),
                           fresh);
        LACLI_FOR (i, 0, 3) x[i] = select(starts, fresh[i], x[i]);
      }
    }
    // Always three entries: the last step of a lane must not depend on where the union ends.
    const R tau = make_short_reflector(x);
    if (k > first) {
      h(k, k - 1) = select(continues, x[0], h(k, k - 1));
      LACLI_FOR (i, 1, rows) h(k + i, k - 1) = R(0);
    }
    const ShortReflector<R, rows> reflector{x[1], x[2], tau, tau * x[1], tau * x[2]};
    reflector.apply_to_rows(h.block(k, k, rows, near_end - k));
    // From the bottom up, for the next step waits for the last rows.
    const int height = least(k + 3, last) + 1 - near_top;
    reflector.apply_to_rows(h.block(near_top, k, height, rows).rows_reversed().transposed());
    if constexpr (chains) {
      chain[k - near_top] = {reflector.v1, reflector.v2, tau, reflector.t1, reflector.t2};
    } else if (z) {
      reflector.apply_to_rows(z.from(0, k).transposed());
    }
  };
  for (int start = first, stop; start < last; start = stop) {
    stop = last;
    if constexpr (chains) {
      // The rest is cut into equal chains.
      const int steps = last - start;
      stop = steps <= longest_chain ? last : start + least(longest_chain, (steps + 1) / 2);
      near_top = start, near_end = least(stop + 1, last) + 1;
    }
    for (int k = start; k < least(stop, last - 1); ++k) step(Size<3>{}, k);
    if (stop == last) step(Size<2>{}, last - 1);
    if constexpr (chains) {
      const auto apply = [&](Matrix<R> a) LACLI_LAMBDA {
        if (a.cols > 0) apply_chain(chain, stop - start, stop == last, a);
      };
      apply(h.block(start, near_end, 0, end - near_end));
      apply(h.block(top, start, start - top, 0).transposed());
      if (z) apply(z.from(0, start).transposed());
    }
  }
}

}  // namespace lacli
