// Register tiles: sizes are known only at run time, and the innermost loops are fixed.
#pragma once

#include "core/kernels.hpp"

namespace lacli {

template <class S>
constexpr int registers_for = LaneTraits<Real<S>>::registers / (is_complex<S> ? 2 : 1);

// How many rows or columns a kernel takes at once when it keeps two or three values for each.
template <class S>
constexpr int strip_width = registers_for<S> >= 16  ? 4
                            : registers_for<S> >= 8 ? 2
                                                    : 1;

// The other side of a tile of sums, which fills half of the registers.
template <class S>
constexpr int tile_height = registers_for<S> >= 32  ? 4
                            : registers_for<S> >= 4 ? 2
                                                    : 1;

template <int N>
struct Size {
  static constexpr int value = N;
};

// Covers begin..end with calls of body(Size<N>, start), N = Width but for the remainder.
template <int Width, class Body>
LACLI_INLINE void for_strips(int begin, int end, Body body) {
  static_assert(Width <= 4, "the remainder is at most a pair and a single one");
  int start = begin;
  for (; start + Width <= end; start += Width) body(Size<Width>{}, start);
  if constexpr (Width > 2) {
    if (start + 2 <= end) body(Size<2>{}, start), start += 2;
  }
  if constexpr (Width > 1) {
    if (start < end) body(Size<1>{}, start);
  }
}

template <class S, int Rows, int Cols>
struct Tile {
  S x[Rows][Cols];

  template <class Visit>
  LACLI_INLINE void each(Visit visit) {
    LACLI_UNROLL
    for (int i = 0; i < Rows; ++i) {
      LACLI_UNROLL
      for (int j = 0; j < Cols; ++j) visit(x[i][j], i, j);
    }
  }

  LACLI_INLINE void load(Matrix<S> a) {
    each([&](S& entry, int i, int j) LACLI_LAMBDA { entry = a(i, j); });
  }
  LACLI_INLINE void store(Matrix<S> a) {
    each([&](S& entry, int i, int j) LACLI_LAMBDA { a(i, j) = entry; });
  }

  // x(i, j) = step(a(i, k), b(k, j), x(i, j)) for k < depth.
  template <class A, class Step>
  LACLI_INLINE void accumulate(Matrix<A> a, Matrix<S> b, int depth, Step step) {
    for (int k = 0; k < depth; ++k) {
      each([&](S& entry, int i, int j) LACLI_LAMBDA { entry = step(a(i, k), b(k, j), entry); });
    }
  }
};

struct Add {
  template <class A, class S>
  LACLI_INLINE S operator()(A a, S b, S sum) const {
    return mul_add(a, b, sum);
  }
};
struct SubtractConjugate {
  template <class S>
  LACLI_INLINE S operator()(S a, S b, S sum) const {
    return conj_mul_sub(a, b, sum);
  }
};

// C = A B or C -= A B, where B is zero below its `subdiagonals`. A may be real where B is complex.
template <class Update = Assign, class A, class S>
LACLI_KERNEL void multiply(Matrix<A> a, Matrix<S> b, Matrix<S> c, int subdiagonals,
                           Pattern pattern = Pattern::full) {
  for_strips<strip_width<S>>(0, c.cols, [&](auto width, int j) LACLI_LAMBDA {
    const int depth = least(b.rows, j + width.value + subdiagonals);
    const int top = pattern == Pattern::lower_half ? j : 0;
    for_strips<tile_height<S>>(top, c.rows, [&](auto height, int i) LACLI_LAMBDA {
      const int skipped = pattern == Pattern::upper ? i : 0;
      Tile<S, decltype(height)::value, decltype(width)::value> tile;
      if constexpr (std::is_same_v<Update, Assign>) {
        tile.each([](S& entry, int, int) LACLI_LAMBDA { entry = constant<S>(0); });
        tile.accumulate(a.from(i, skipped), b.from(skipped, j), depth - skipped, Add{});
      } else {
        tile.load(c.from(i, j));
        tile.accumulate(a.from(i, skipped), b.from(skipped, j), depth - skipped, Update{});
      }
      tile.store(c.from(i, j));
    });
  });
}

}  // namespace lacli
