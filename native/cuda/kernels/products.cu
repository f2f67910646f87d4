// Products of batches. A block of threads computes a tile of one product.
#include "algorithms/squaring.hpp"
#include "cuda/kernels/factorizations.hpp"
#include "cuda/kernels/product_tiles.cuh"
#include "cuda/runtime/mailbox.hpp"

namespace lacli::cuda {

// What becomes of the sums. A thread prepares all of its entries before it stores one, so that
// their reads overlap.
template <class S>
struct IntoProduct {
  Batch<S> c;
  bool subtract;
  Mailbox* watch;

  __device__ bool wants(int) const { return true; }
  __device__ bool reads() const { return subtract; }
  __device__ S prepared(int lane, int i, int j, S sum) const { return c(lane, i, j) - sum; }
  __device__ void store(int lane, int i, int j, S x) const { c(lane, i, j) = x + constant<S>(0); }
  __device__ void note_not_finite() const {
    if (watch && atomicAdd(&watch->counters.retries, 1u) == 0) *watch->flag = true;
  }
};

template <class S>
struct IntoSquare {
  Batch<S> c, square, d;
  Batch<Real<S>> lanes;

  __device__ bool wants(int lane) const { return lanes.number(lane) != 0; }
  __device__ bool reads() const { return true; }
  __device__ S prepared(int lane, int i, int j, S sum) const {
    const S entry = squared_entry(c(lane, i, j), sum, d(lane, 0, i), d(lane, 0, j));
    return i == j ? sum : entry;
  }
  __device__ void store(int lane, int i, int j, S x) const {
    (i == j ? square(lane, i, j) : c(lane, i, j)) = x;
  }
  __device__ void note_not_finite() const {}
};

// The panels of `Stages` - 1 later steps are on their way while one step is computed.
template <class Tile, int Stages, class S, class Into>
struct TileProduct {
  struct Panels {
    PanelRow<S, Tile::rows> of_a[panel_depth];
    PanelRow<S, Tile::cols> of_b[panel_depth];
  };

  Batch<S> a, b;
  Into into;
  ProductOptions options;
  int across, tiles;

  __device__ void operator()(char* shared) const {
    const int lane = blockIdx.x / tiles, place = blockIdx.x % tiles;
    const int top = place / across * Tile::rows, left = place % across * Tile::cols;
    if ((options.lower_only && left >= top + Tile::rows) || !into.wants(lane)) return;
    Panels* const stages = reinterpret_cast<Panels*>(shared);
    Tile tile;
#pragma unroll 1
    for (int step = 1 - Stages; step * panel_depth < a.cols; ++step) {
      if (step >= 0) __pipeline_wait_prior(Stages - 2), __syncthreads();
      if (const int later = step + Stages - 1, start = later * panel_depth; start < a.cols) {
        Panels& panels = stages[later % Stages];
        stage_panel<Tile::rows, Tile::threads>(a[lane].from(top, start).transposed(), panels.of_a,
                                               [](int i) { return i; });
        stage_panel<Tile::cols, Tile::threads>(b[lane].from(start, left), panels.of_b,
                                               [](int j) { return Tile::place_of(j); });
      }
      __pipeline_commit();
      if (step < 0) continue;
      const Panels& panels = stages[step % Stages];
      tile.add(panels.of_a, panels.of_b, a.cols - step * panel_depth, options.conjugate_a,
               options.conjugate_b);
    }
    deliver(tile, lane, top, left);
  }

 private:
  __device__ void deliver(Tile& tile, int lane, int top, int left) const {
    const auto inside = [&](int i, int j) {
      return i < into.c.rows && j < into.c.cols && (j <= i || !options.lower_only);
    };
    if (into.reads()) {
      tile.each([&](S& sum, int i, int j) {
        if (inside(top + i, left + j)) sum = into.prepared(lane, top + i, left + j, sum);
      });
    }
    unsigned largest = 0;
    tile.each([&](S& sum, int i, int j) {
      if (inside(top + i, left + j)) into.store(lane, top + i, left + j, sum);
      largest = max(largest, squad::binade_word(sum));
    });
    if (largest > squad::binade_word(LimitsOf<S>::max)) into.note_not_finite();
  }
};

// `Blocks` of them should fit in the registers of a multiprocessor.
template <class Tile, int Stages, int Blocks, class S, class Into>
void multiply_in(Batch<S> a, Batch<S> b, Into into, ProductOptions options) {
  using Kernel = TileProduct<Tile, Stages, S, Into>;
  const int across = divide_up(b.cols, Tile::cols), tiles = across * divide_up(a.rows, Tile::rows);
  const int stages = least(Stages, divide_up(a.cols, panel_depth));
  launch<Tile::threads * Blocks>("multiply", std::int64_t(Session::current().count) * tiles,
                                 Tile::threads, stages * sizeof(typename Kernel::Panels),
                                 Kernel{a, b, into, options, across, tiles});
}

// Up to this order one block of threads computes all of C, and has read all before it stores.
template <class S>
constexpr int largest_tile = is_complex<S> ? 32 : 64;

template <class S, class Into>
void multiply_into(Batch<S> a, Batch<S> b, Into into, ProductOptions options) {
  constexpr bool wide = std::is_same_v<Real<S>, double>;
  const int longer = greatest(a.rows, b.cols), shorter = least(a.rows, b.cols);
  const auto padded = [&](int side) {
    return std::int64_t(divide_up(a.rows, side)) * divide_up(b.cols, side) * side * side;
  };
  static const int variant = getenv("VARIANT") ? atoi(getenv("VARIANT")) : 0;
#define GO(stages, blocks, ...) return multiply_in<__VA_ARGS__, stages, blocks>(a, b, into, options)
  if constexpr (wide) {
    if (longer <= 16) GO(2, 16, TensorTile<S, 1, 2, 2, 1>);
    if constexpr (!is_complex<S>) {
      if (shorter > 32 || (longer > 32 && longer <= 64)) {
        if (padded(48) < padded(64)) GO(2, 8, TensorTile<S, 1, 2, 6, 3>);
        if constexpr (std::is_same_v<Into, IntoProduct<S>>) {
          if (variant == 1 && longer > 64) GO(3, 2, TensorTile<S, 4, 2, 4, 4>);
          if (variant == 2 && longer > 64) GO(2, 1, TensorTile<S, 4, 4, 4, 4>);
          if (variant == 1) GO(3, 4, TensorTile<S, 2, 4, 4, 2>);
          if (variant == 2) GO(2, 4, TensorTile<S, 2, 2, 4, 4>);
        }
        GO(3, 4, TensorTile<S, 2, 2, 4, 4>);
      }
    }
    GO(3, is_complex<S> ? 4 : 8, TensorTile<S, 2, 2, 2, 2>);
  } else {
    if (longer <= 16) GO(2, 16, PlainTile<S, 8, 8, 2, 2>);
    if constexpr (!is_complex<S>) {
      if (shorter > 32 || (longer > 32 && longer <= 64)) {
        if (padded(48) < padded(64)) GO(3, 10, PlainTile<S, 8, 8, 6, 6>);
        if constexpr (std::is_same_v<Into, IntoProduct<S>>) {
          if (variant == 1 && longer > 64) GO(3, 2, PlainTile<S, 16, 16, 8, 8>);
          if (variant == 2 && longer > 64) GO(3, 4, PlainTile<S, 16, 8, 8, 8>);
          if (variant == 1) GO(3, 8, PlainTile<S, 8, 8, 8, 8>);
        }
        GO(3, 6, PlainTile<S, 8, 16, 8, 4>);
      }
    }
    GO(3, is_complex<S> ? 8 : 16, PlainTile<S, 8, 8, 4, 4>);
  }
}

template <class S>
void Products<S>::multiply(Batch<S> a, Batch<S> b, Batch<S> c, ProductOptions options) {
  if (!c[0].runs_along_rows() && !options.lower_only) {
    std::swap(options.conjugate_a, options.conjugate_b);
    std::swap(a, b);
    a = a.transposed(), b = b.transposed(), c = c.transposed();
  }
  a.rows = c.rows, b.cols = c.cols;
  multiply_into(a, b, IntoProduct<S>{c, options.subtract, options.watch}, options);
}

template <class S>
void Products<S>::square_off_diagonal(Batch<S> n, Batch<S> square, Batch<S> d,
                                      Batch<Real<S>> lanes) {
  const IntoSquare<S> into{n, square, d, lanes};
  if (n.rows <= largest_tile<S>) return multiply_into(n, n, into, {});
  multiply(n, n, square);
  scan(
      "square_off_diagonal", n, Peaks<Real<S>, 1>{},
      [=] __device__(int lane, int i, int j) {
        return into.prepared(lane, i, j, square(lane, i, j));
      },
      [=] __device__(int lane, int i, int j, S x, Real<S>*) {
        if (into.wants(lane)) into.store(lane, i, j, x);
      });
}

LACLI_FOR_EACH_DTYPE(Products)

}  // namespace lacli::cuda
