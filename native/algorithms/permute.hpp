// Moving rows and columns by a different amount in every lane.
#pragma once

#include "algorithms/tiles.hpp"
#include "core/arena.hpp"

namespace lacli {

// Exchanges the first `Cols` entries of a row with those of others(e), in the lanes chosen(e).
template <int Cols, class V, class Others, class Chosen>
LACLI_INLINE void blend_rows(Vector<V> row, int count, Others others, Chosen chosen) {
  Tile<V, 1, Cols> top;
  top.load(as_row(row));
  for (int e = 0; e < count; ++e) {
    const Vector<V> other{others(e), Cols, row.stride};
    const auto lanes = chosen(e);
    top.each([&](V& upper, int, int j) LACLI_LAMBDA {
      const V lower = other[j];
      other[j] = select(lanes, upper, lower);
      upper = select(lanes, lower, upper);
    });
  }
  top.store(as_row(row));
}

// Exchanges row k with row `other` ≥ k. Whole vectors are blended: a store to a single lane would
// stall the next load.
template <class S>
LACLI_KERNEL void exchange_rows(Matrix<S> a, int k, const Real<S>& other) {
  if constexpr (lane_count<S> == 1) {
    const int i = int(other);
    for (int j = 0; j < a.cols; ++j) exchange(a(k, j), a(i, j));
  } else {
    using V = typename Real<S>::Native;
    constexpr int vectors = lane_count<S> / V::width;
    const int below = a.rows - k - 1;
    for (int part = 0; part < int(sizeof(S) / sizeof(V)); ++part) {
      const V& rows = reinterpret_cast<const V*>(&other)[part % vectors];
      const Matrix<V> m{reinterpret_cast<V*>(a.data) + part, a.rows, a.cols, a.down, a.right};
      for_strips<4>(0, a.cols, [&](auto width, int j) LACLI_LAMBDA {
        constexpr int size = decltype(width)::value;
        if (below <= V::width + 2) {
          blend_rows<size>(
              m.row(k).from(j), below, [&](int e) LACLI_LAMBDA { return m.at(k + 1 + e, j); },
              [&](int e) LACLI_LAMBDA { return rows == V(k + 1 + e); });
        } else {
          blend_rows<size>(
              m.row(k).from(j), V::width,
              [&](int l) LACLI_LAMBDA { return m.at(int(lane(rows, l)), j); },
              [&](int l) LACLI_LAMBDA { return V::only_lane(l); });
        }
      });
    }
  }
}

// Applies the row exchanges of an LU factorization, first to last.
template <class S>
LACLI_FN void apply_pivots(Matrix<S> a, Vector<Real<S>> pivots) {
  for (int k = 0; k < least(pivots.size, a.rows - 1); ++k) exchange_rows(a, k, pivots[k]);
}

// The order in which those exchanges leave the rows.
template <class R>
LACLI_FN void pivots_to_permutation(Vector<R> pivots, Vector<R> permutation) {
  const int m = permutation.size;
  if (lane_count<R> == 1 || m > 8 * native_width<R>) {
    for (int i = 0; i < m; ++i) permutation[i] = R(i);
    return apply_pivots(as_column(permutation), pivots);
  }
  // Follows row i back through the exchanges, in registers. Before exchange k it is beyond row k,
  // so it came from there or has not moved.
  R row(0);
  for (int i = 0; i < m; ++i, row = row + R(1)) {
    R origin = i < pivots.size ? pivots[i] : row, step(least(i, pivots.size));
    for (int k = least(i, pivots.size) - 1; k >= 0; --k) {
      step = step - R(1);
      origin = select(origin == pivots[k], step, origin);
    }
    permutation[i] = origin;
  }
}

// places[i] is where item i comes in a stable sort by precedes(i, j), a strict order.
template <class R, class Precedes>
LACLI_INLINE void rank(Vector<R> places, Precedes precedes) {
  for (int i = 0; i < places.size; ++i) {
    R place(0);
    for (int j = 0; j < i; ++j) {
      const R ahead = select(precedes(i, j), R(1), R(0));
      places[j] = places[j] + ahead;
      place = place + ahead;
    }
    places[i] = R(i) - place;
  }
}

// Column j of `from` becomes column places[j] of `to`, which may be complex where `from` is real.
template <class From, class To>
LACLI_KERNEL void scatter_columns(Matrix<From> from, Vector<Real<From>> places, Matrix<To> to) {
  using R = Real<From>;
  if (lane_count<R> > 1 && from.cols <= native_width<R>) {
    // A select per candidate is less work than a move per lane.
    for_strips<strip_width<From>>(0, from.rows, [&](auto height, int top) LACLI_LAMBDA {
      for (int j = 0; j < from.cols; ++j) {
        Tile<From, height.value, 1> chosen;
        chosen.load(from.from(top, 0));
        for (int k = 1; k < from.cols; ++k) {
          const Mask<R> lanes = places[k] == R(j);
          chosen.each([&](From& x, int i, int)
                          LACLI_LAMBDA { x = select(lanes, from(top + i, k), x); });
        }
        chosen.each([&](From& x, int i, int) LACLI_LAMBDA { to(top + i, j) = To(x); });
      }
    });
    return;
  }
  if constexpr (!std::is_same_v<From, To>) for_entries(to, [](To& x) { x.im = R(0); });
  constexpr int band = 4;  // Rows that stay in the cache while all columns pass.
  for_strips<band>(0, from.rows, [&](auto height, int top) LACLI_LAMBDA {
    for (int j = 0; j < from.cols; ++j) {
      for (int l = 0; l < lane_count<R>; ++l) {
        const Vector<To> target = to.col(int(lane(places[j], l))).from(top);
        LACLI_FOR (i, 0, height.value)
          copy_lane(from(top + i, j), reinterpret_cast<From&>(target[i]), l);
      }
    }
  });
}

// The same in place, a few rows at a time.
template <class S>
LACLI_FN void permute_columns(Arena& arena, Matrix<S> a, Vector<Real<S>> places) {
  const Matrix<S> buffer = arena.row_major<S>(least(a.rows, 4), a.cols);
  for (int top = 0; top < a.rows; top += buffer.rows) {
    const int height = least(buffer.rows, a.rows - top);
    const Matrix<S> band = a.block(top, 0, height, a.cols),
                    original = buffer.block(0, 0, height, a.cols);
    copy(band, original);
    scatter_columns(original, places, band);
  }
}

// A real matrix for rotations, whose columns will be sorted into `target`. Where the cache is
// short, it is the target itself.
template <class S>
LACLI_INLINE Matrix<Real<S>> unsorted_twin(Arena& arena, Matrix<S> target) {
  if (!target) return {};
  if constexpr (!is_complex<S>) {
    if (target.rows > 24) return target;
  }
  return arena.row_major<Real<S>>(target.rows, target.cols);
}

template <class S>
LACLI_INLINE void sort_twin(Arena& arena, Matrix<Real<S>> twin, Vector<Real<S>> places,
                            Matrix<S> target) {
  if constexpr (!is_complex<S>) {
    if (twin.data == target.data) return permute_columns(arena, target, places);
  }
  scatter_columns(twin, places, target);
}

// `copy`, in these lanes.
template <class From, class To>
LACLI_KERNEL void copy_lanes(Matrix<From> from, Mask<From> lanes, Matrix<To> to) {
  if (!any_lane(!lanes)) return copy(from, to);
  for (int i = 0; i < from.rows; ++i) {
    for (int j = 0; j < from.cols; ++j) to(i, j) = select(lanes, To(from(i, j)), to(i, j));
  }
}

// Sorts `values` into `sorted`, and says where each went.
template <class R>
LACLI_FN Vector<R> sort_values(Arena& arena, Vector<R> values, bool descending, Vector<R> sorted) {
  const Vector<R> places = arena.vector<R>(values.size);
  const R direction(descending ? -1 : 1);
  rank(places,
       [&](int i, int j) LACLI_LAMBDA { return values[i] * direction < values[j] * direction; });
  scatter_columns(as_row(values), places, as_row(sorted));
  return places;
}

}  // namespace lacli
