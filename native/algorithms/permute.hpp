// Moving rows and columns by a different amount in every lane.
#pragma once

#include "core/arena.hpp"

namespace lacli {

// Exchanges row k with row `other` ≥ k.
template <class S>
LACLI_INLINE void exchange_rows(Matrix<S> a, int k, const Real<S>& other) {
  using R = Real<S>;
  const auto exchange_with = [&](int i) LACLI_LAMBDA {
    const Mask<S> chosen = other == R(i);
    for (int j = 0; j < a.cols; ++j) {
      const S upper = a(k, j), lower = a(i, j);
      a(k, j) = select(chosen, lower, upper);
      a(i, j) = select(chosen, upper, lower);
    }
  };
  if (a.rows - k - 1 <= lane_count<S> / 2) {
    for (int i = k + 1; i < a.rows; ++i) exchange_with(i);
    return;
  }
  // Each lane moves its own numbers: one load and one store for each, whatever the width.
  using T = Element<S>;
  constexpr int parts = is_complex<S> ? 2 : 1;
  for (int l = 0; l < lane_count<S>; ++l) {
    T* upper = reinterpret_cast<T*>(a.at(k, 0)) + l;
    T* lower = reinterpret_cast<T*>(a.at(int(lane(other, l)), 0)) + l;
    for (int j = 0; j < a.cols; ++j) {
      LACLI_UNROLL
      for (int p = 0; p < parts; ++p) exchange(upper[p * lane_count<S>], lower[p * lane_count<S>]);
      upper = advance(upper, a.right), lower = advance(lower, a.right);
    }
  }
}

// Applies the row exchanges of an LU factorization, first to last.
template <class S>
LACLI_KERNEL void apply_pivots(Matrix<S> a, Vector<Real<S>> pivots) {
  for (int k = 0; k < pivots.size; ++k) exchange_rows(a, k, pivots[k]);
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
  if (from.cols <= lane_count<R>) {
    // A select per candidate is less work than a move per lane.
    for (int j = 0; j < from.cols; ++j) {
      for (int i = 0; i < from.rows; ++i) {
        From chosen = from(i, 0);
        for (int k = 1; k < from.cols; ++k) chosen = select(places[k] == R(j), from(i, k), chosen);
        to(i, j) = To(chosen);
      }
    }
    return;
  }
  constexpr int band = 8;  // Rows that stay in the cache while all columns pass.
  for (int top = 0; top < from.rows; top += band) {
    const int bottom = least(top + band, from.rows);
    if constexpr (!std::is_same_v<From, To>) {
      for_entries(to.block(top, 0, bottom - top, from.cols), [](To& x) { x.im = R(0); });
    }
    for (int j = 0; j < from.cols; ++j) {
      for (int l = 0; l < lane_count<R>; ++l) {
        const int place = int(lane(places[j], l));
        for (int i = top; i < bottom; ++i) {
          copy_lane(from(i, j), reinterpret_cast<From&>(to(i, place)), l);
        }
      }
    }
  }
}

// The same in place, for rare paths.
template <class S>
LACLI_FN void permute_columns(Arena& arena, Matrix<S> a, Vector<Real<S>> places) {
  const Matrix<S> original = arena.row_major<S>(a.rows, a.cols);
  copy(a, original);
  scatter_columns(original, places, a);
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
