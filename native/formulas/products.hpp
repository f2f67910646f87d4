// The @ of a formula on the lanes. Its sums are those of `multiply`, in the same order, and so are
// its bits. But small factors are the rule here, so C is cut into register tiles of nearly equal
// size, and each tile is done for all groups at once.
#pragma once

#include <array>
#include <utility>

#include "algorithms/tiles.hpp"
#include "core/stage.hpp"

namespace lacli::formulas {

// The longest side of a tile whose sums and operands fit in the registers.
template <class S>
constexpr int tile_side = registers_for<S> >= 32   ? 5
                          : registers_for<S> >= 16 ? 3
                                                   : 2;

template <class A, class S, int Rows, int Cols>
void multiply_tile(const Loops& loops, const ProductViews<A, S>& views, int top, int left) {
  Matrix<A> a = views.a.from(top, 0);
  Matrix<S> b = views.b.from(0, left), c = views.c.from(top, left);
  for (std::int64_t group = loops.extents[3]; group > 0; --group) {
    lacli::Tile<S, Rows, Cols> tile;
    tile.each([](S& entry, int, int) LACLI_LAMBDA { entry = constant<S>(0); });
    tile.accumulate(a, b, b.rows, Add{});
    tile.store(c);
    c.data = advance(c.data, loops.strides[0][3]);
    a.data = advance(a.data, loops.strides[1][3]), b.data = advance(b.data, loops.strides[2][3]);
  }
}

template <class A, class S>
void multiply_in_lanes(const Loops& loops, const Starts& starts, Worker&) {
  constexpr int side = tile_side<S>;
  static constexpr auto kernels = []<int... K>(std::integer_sequence<int, K...>) {
    return std::array{&multiply_tile<A, S, K / side + 1, K % side + 1>...};
  }(std::make_integer_sequence<int, side * side>{});
  // What is left is halved, rather than leave a thin tile behind a full one.
  const auto next_size = [](int left) { return left <= side ? left : least(side, (left + 1) / 2); };

  const ProductViews<A, S> views(loops, starts);
  for (int j = 0, cols; j < views.c.cols; j += cols) {
    cols = next_size(views.c.cols - j);
    for (int i = 0, rows; i < views.c.rows; i += rows) {
      rows = next_size(views.c.rows - i);
      kernels[(rows - 1) * side + cols - 1](loops, views, i, j);
    }
  }
}

// Calls offer(name, kernel) for each.
template <class R, class Offer>
void offer_products(Offer offer) {
  offer("product rr", multiply_in_lanes<R, R>);
  offer("product rc", multiply_in_lanes<R, Complex<R>>);
  offer("product cc", multiply_in_lanes<Complex<R>, Complex<R>>);
}

}  // namespace lacli::formulas
