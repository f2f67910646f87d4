// Tiny matrices, of orders 2 to 4. Counting loops and calling kernels would take longer than their
// arithmetic, so their kernels know the order when they are compiled.
#pragma once

#include "algorithms/tiles.hpp"

namespace lacli {

// Beyond order 2, complex matrices gain too little for the time that they would take to compile.
template <class S>
constexpr int largest_tiny_order = is_complex<S> ? 2 : 4;

// Only SIMD lanes have them.
template <class S>
constexpr bool has_tiny_kernels = lane_count<S> > 1;

template <class S>
LACLI_INLINE bool is_tiny(Matrix<S> a) {
  return a.rows == a.cols && a.rows >= 2 && a.rows <= largest_tiny_order<S>;
}

// Calls body(Size<order>).
template <int Largest, int N = 2, class Body>
LACLI_INLINE auto with_tiny_order(int order, Body body) {
  if constexpr (N < Largest) {
    if (order > N) return with_tiny_order<Largest, N + 1>(order, body);
  }
  return body(Size<N>{});
}

// Calls body(Size<0>), ..., body(Size<Count - 1>).
template <int Count, class Body>
LACLI_INLINE void unrolled(Body body) {
  if constexpr (Count > 0) unrolled<Count - 1>(body), body(Size<Count - 1>{});
}

// Calls visit(i) for each place in a Vector, or unrolled in a column of a Fixed.
template <class X, class Visit>
LACLI_INLINE void for_places(X x, Visit visit) {
  if constexpr (requires { X::is_fixed; }) {
    LACLI_FOR (i, 0, X::size) visit(i);
  } else {
    for (int i = 0; i < x.size; ++i) visit(i);
  }
}

template <class S, int Rows, int Cols = Rows>
struct Fixed : Tile<S, Rows, Cols> {
  using Tile<S, Rows, Cols>::x;
  using Tile<S, Rows, Cols>::each;

  LACLI_INLINE static Fixed identity() {
    Fixed a;
    a.each([](S& entry, int i, int j) LACLI_LAMBDA { entry = constant<S>(i == j); });
    return a;
  }

  LACLI_INLINE S& operator()(int i, int j) { return x[i][j]; }
  LACLI_INLINE S& operator[](int j) { return x[0][j]; }
  LACLI_INLINE Matrix<S> view() { return {x[0], Rows, Cols, sizeof x[0], sizeof(S)}; }

  // Stands in for a Vector.
  struct Column {
    static constexpr bool is_fixed = true;
    static constexpr int size = Rows;
    Fixed& whole;
    int j;

    LACLI_INLINE S& operator[](int i) const { return whole(i, j); }
  };
  LACLI_INLINE Column column(int j) { return {*this, j}; }

  LACLI_INLINE Fixed<S, Cols, Rows> transposed() {
    Fixed<S, Cols, Rows> result;
    each([&](S& entry, int i, int j) LACLI_LAMBDA { result(j, i) = entry; });
    return result;
  }

  template <class Factor>
  LACLI_INLINE void scale(Factor factor) {
    each([&](S& entry, int, int) LACLI_LAMBDA { entry = entry * factor; });
  }

  // The square of the Frobenius norm.
  LACLI_INLINE Real<S> square() {
    Real<S> sums[2] = {Real<S>(0), Real<S>(0)};
    each([&](S& entry, int i, int j)
             LACLI_LAMBDA { sums[(i + j) % 2] = add_abs2(entry, sums[(i + j) % 2]); });
    return sums[0] + sums[1];
  }
};

template <class S>
LACLI_INLINE void exchange_if(Mask<S> lanes, S& a, S& b) {
  const S first = a;
  a = select(lanes, b, first), b = select(lanes, first, b);
}

template <class S, int Rows, int Cols>
LACLI_INLINE void exchange_rows_if(Mask<S> lanes, Fixed<S, Rows, Cols>& a, int i, int k) {
  LACLI_FOR (j, 0, Cols) exchange_if(lanes, a(i, j), a(k, j));
}

}  // namespace lacli
