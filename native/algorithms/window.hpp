// QR iterations in lock step. Each lane works on its own window: the last unreduced block of its
// matrix. A sweep covers the union of the windows, and is the identity outside a lane's own.
#pragma once

#include "core/matrix.hpp"

namespace lacli {

template <class R>
struct Window {
  // The first and last row of the block; both 0 in a lane that has finished.
  R low = R(0), high = R(0);

  LACLI_INLINE Mask<R> is_open() const { return high > R(0); }
  // Whether the sweep has a step between rows k and k + 1.
  LACLI_INLINE Mask<R> covers(R k) const { return low <= k && k < high; }
  LACLI_INLINE Window only(Mask<R> lanes) const {
    return {select(lanes, low, R(0)), select(lanes, high, R(0))};
  }

  // The union of the windows: its last row, at most `bound`, and its first, if any is open.
  LACLI_INLINE int last_row(int bound) const {
    while (bound > 0 && !any_lane(high >= R(bound))) --bound;
    return bound;
  }
  LACLI_INLINE int first_row() const {
    if constexpr (lane_count<R> == 1) return int(low);
    int row = 0;
    while (!any_lane(is_open() && low <= R(row))) ++row;
    return row;
  }
};

// Finds the last block of at least `min_size` rows among rows 0..last. The rows before `loose` are
// known to hang together. coupled(i) says, and may decide, whether row i hangs together with row
// i - 1; ends(i, lanes) learns where such a block may end, the last call for a lane being the one
// that counts.
template <class R, class Coupled, class Ends>
LACLI_INLINE Window<R> find_window(int loose, int last, int min_size, Coupled coupled, Ends ends) {
  Window<R> window;
  R start(0), row(loose - 1);
  if (loose >= min_size) window.high = row, ends(loose - 1, !no_lanes<R>());
  for (int i = loose; i <= last; ++i) {
    row = row + R(1);
    Mask<R> lanes = coupled(i);
    start = select(lanes, start, row);
    if (min_size > 2) lanes = row - start >= R(min_size - 1);
    window.low = select(lanes, start, window.low);
    window.high = select(lanes, row, window.high);
    ends(i, lanes);
  }
  return window;
}

// A matrix of about unit size has entries below 4. No unitary change of it has two entries beside
// which this is negligible.
template <class R>
LACLI_INLINE Element<R> surely_coupled(int entries_in_a_row) {
  return 16 * entries_in_a_row * LimitsOf<R>::eps;
}

// The first row, from 1 on, whose coupling beside(i) to the one above is at most `bound` in some
// lane, or else the last. Most rows are far from splitting, and this spares them the precise test.
template <class R, class Beside>
LACLI_INLINE int first_loose_row(int last, Element<R> bound, Beside beside) {
  int i = 1;
  if constexpr (lane_count<R> == 1) {
    // A lone GPU thread would wait for each entry in turn.
    for (bool loose = false; i + 8 <= last; i += 8) {
      LACLI_FOR (k, 0, 8) loose |= beside(i + k) <= bound;
      if (loose) break;
    }
  }
  while (i < last && !any_lane(beside(i) <= R(bound))) ++i;
  return i;
}

// A typical matrix needs two or three sweeps per row. One that uses up these goes to LAPACK.
LACLI_INLINE int sweep_limit(int n) { return 60 + 12 * n; }

// Sets an off-diagonal entry to zero where it no longer `couples`, and passes that mask on.
template <class R>
LACLI_INLINE Mask<R> keep_if(Mask<R> couples, R& entry) {
  entry = select(couples, entry, R(0));
  return couples;
}

// The eigenvalue of [a b; b d] that is nearer to d, for b² > 0.
template <class R>
LACLI_INLINE R wilkinson_shift(R a, R b, R d) {
  const R half_gap = (a - d) * R(0.5), square = b * b;
  return d - square / (half_gap + times_sign(root(mul_add(half_gap, half_gap, square)), half_gap));
}

}  // namespace lacli
