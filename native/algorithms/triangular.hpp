// Forward substitution, the piece that LU, Cholesky and the triangular solvers share.
#pragma once

#include "algorithms/tiles.hpp"
#include "core/arena.hpp"

namespace lacli {

// A kernel calls its `meanwhile` with the Size of each few entries that it finishes. The lane route
// fetches memory there.
struct Idle {
  template <int Entries>
  LACLI_INLINE void operator()(Size<Entries>) const {}
};

// Solves L X = B in place for the first `Cols` columns of B and its first `order` rows.
// finish(i, x) divides by L's diagonal; `step` subtracts a product.
template <int Cols, class L, class S, class Finish, class Step, class Meanwhile = Idle>
LACLI_INLINE void substitute_strip(Matrix<L> l, int order, Matrix<S> b, Finish finish, Step step,
                                   Meanwhile&& meanwhile = {}) {
  for_strips<tile_height<S>>(0, order, [&](auto height, int top) LACLI_LAMBDA {
    Tile<S, decltype(height)::value, Cols> tile;
    tile.load(b.from(top, 0));
    tile.accumulate(l.from(top, 0), b, top, step);
    tile.each([&](S& entry, int i, int j) LACLI_LAMBDA {
      LACLI_UNROLL
      for (int k = 0; k < i; ++k) entry = step(l(top + i, top + k), tile.x[k][j], entry);
      entry = finish(top + i, entry);
      if (j == 0) meanwhile(Size<Cols>{});
    });
    tile.store(b.from(top, 0));
  });
}

// C -= A B for the first `Cols` columns of B and C.
template <int Cols, class S, class Step>
LACLI_INLINE void subtract_strip(Matrix<S> a, Matrix<S> b, int depth, Matrix<S> c, Step step) {
  for_strips<tile_height<S>>(0, c.rows, [&](auto height, int top) LACLI_LAMBDA {
    Tile<S, decltype(height)::value, Cols> tile;
    tile.load(c.from(top, 0));
    tile.accumulate(a.from(top, 0), b, depth, step);
    tile.store(c.from(top, 0));
  });
}

// Solves T X = B in place, for lower or upper triangular T.
template <class S, class Meanwhile = Idle>
LACLI_KERNEL void solve_triangular(Arena& arena, Matrix<S> t, bool lower, bool unit_diagonal,
                                   Matrix<S> b, Meanwhile meanwhile = {}) {
  if (!lower) t = t.reversed(), b = b.rows_reversed();
  Divisor<S>* const diagonal = arena.take<Divisor<S>>(t.rows);
  for (int i = 0; i < t.rows; ++i) {
    diagonal[i] = Divisor<S>::of(unit_diagonal ? constant<S>(1) : t(i, i));
  }
  const auto divide = [&](int i, S x) LACLI_LAMBDA { return diagonal[i].divide(x); };
  for_strips<strip_width<S>>(0, b.cols, [&](auto width, int j) LACLI_LAMBDA {
    substitute_strip<decltype(width)::value>(t, t.rows, b.from(0, j), divide, Subtract{},
                                             meanwhile);
  });
}

// The place, counted from 1, of the first zero; 0 if there is none.
template <class S>
LACLI_FN Real<S> first_zero(Vector<S> x) {
  using R = Real<S>;
  R place(0);
  for (int i = x.size - 1; i >= 0; --i) place = select(is_zero(x[i]), R(i + 1), place);
  return place;
}

}  // namespace lacli
