// Products of batches. A block of threads computes a tile of one product.
#include "algorithms/squaring.hpp"
#include "cuda/kernels/drops.cuh"
#include "cuda/kernels/factorizations.hpp"
#include "cuda/kernels/plain_tiles.cuh"
#include "cuda/kernels/tensor_tiles.cuh"
#include "cuda/runtime/mailbox.hpp"

namespace lacli::cuda {

// What becomes of the sums. A thread prepares all of its entries before it stores one, so that
// their reads overlap. `entry` is entry (i, j) of C.
template <class S>
struct IntoProduct {
  Batch<S> c;
  bool subtract;

  __device__ bool wants(int) const { return true; }
  __device__ bool reads() const { return subtract; }
  __device__ S prepared(S entry, int, int, int, S sum) const { return entry - sum; }
  __device__ void store(S& entry, int, int, int, S x) const { entry = x + constant<S>(0); }
};

template <class S>
struct IntoSquare {
  Batch<S> c, square, d;
  Batch<Real<S>> lanes;

  __device__ bool wants(int lane) const { return lanes.number(lane) != 0; }
  __device__ bool reads() const { return true; }
  __device__ S prepared(S entry, int lane, int i, int j, S sum) const {
    const S squared = squared_entry(entry, sum, d(lane, 0, i), d(lane, 0, j));
    return i == j ? sum : squared;
  }
  __device__ void store(S& entry, int lane, int i, int j, S x) const {
    if (i != j) entry = x;
    if (i == j) square(lane, i, i) = x;
  }
};

// A Tile is rows×cols entries of C in the registers of so many `threads`. A thread's sums[p][q] is
// the entry in row first_row() + row_offset(p), and likewise for the column. Its two feeds copy
// panels, with zeros beyond the factors' edges, and `add` takes so many `steps` of the inner index
// from them. Every size of tile adds in the same order.
template <class Tile, class S, class Into>
struct TileProduct {
  struct Panels {
    typename Tile::FeedOfA::Panel of_a;
    typename Tile::FeedOfB::Panel of_b;
  };

  Batch<S> a, b;
  FactorLayout of_a, of_b;
  Into into;
  ProductOptions options;
  int across, tiles;

  __device__ void operator()(char* shared) const {
    const int lane = blockIdx.x / tiles, place = blockIdx.x % tiles;
    const int top = place / across * Tile::rows, left = place % across * Tile::cols;
    if ((options.lower_only && left >= top + Tile::rows) || !into.wants(lane)) return;
    Panels* const stages = reinterpret_cast<Panels*>(shared);
    typename Tile::FeedOfA feed_a(a[lane].from(top, 0).transposed(), of_a);
    typename Tile::FeedOfB feed_b(b[lane].from(0, left), of_b);
    Tile tile;
    // The next panels are on their way while these are multiplied. The first two start together.
#pragma unroll 1
    for (int start = -panel_depth, next = 0; start < a.cols; start += panel_depth, next ^= 1) {
      if (start > 0) finish_copies(), __syncthreads();
      if (start + panel_depth < a.cols) {
        feed_a.start_next(stages[next].of_a, of_a), feed_b.start_next(stages[next].of_b, of_b);
      }
      if (start <= 0) finish_earlier_copies();
      if (start < 0) continue;
      if (start == 0) __syncthreads();
      const Panels& panels = stages[next ^ 1];
      const auto add = [&](int k) { tile.add(panels.of_a, of_a, panels.of_b, of_b, k); };
      if constexpr (Tile::rows >= 64) {
        LACLI_FOR (step, 0, panel_depth / Tile::steps) add(Tile::steps * step);
      } else {
#pragma unroll 1
        for (int k = 0; k < least(panel_depth, a.cols - start); k += Tile::steps) add(k);
      }
    }
    deliver(tile, lane, top + Tile::first_row(), left + Tile::first_column());
  }

 private:
  __device__ void deliver(Tile& tile, int lane, int top, int left) const {
    // C runs along its rows or is square, so a tile's columns are near each other.
    const int right = int(into.c.right);
    const auto each_sum = [&](auto visit) {
      S* const corner = &into.c(lane, top, left);
      LACLI_FOR (p, 0, Tile::height) {
        const int i = top + Tile::row_offset(p);
        const int width = i >= into.c.rows
                              ? 0
                              : least(into.c.cols, options.lower_only ? i + 1 : INT32_MAX) - left;
        S* const row = advance(corner, Tile::row_offset(p) * into.c.down);
        LACLI_FOR (q, 0, Tile::width) {
          const int offset = Tile::column_offset(q);
          if (offset < width)
            visit(tile.sums[p][q], *advance(row, offset * right), i, left + offset);
        }
      }
    };
    if (into.reads()) {
      each_sum(
          [&](S& sum, S& entry, int i, int j) { sum = into.prepared(entry, lane, i, j, sum); });
    }
    each_sum([&](S sum, S& entry, int i, int j) { into.store(entry, lane, i, j, sum); });
    if (!options.watch) return;
    if (top + left == 0) options.info[lane] = 0;
    // Zero times all sums is zero if they are finite.
    S poison = constant<S>(0);
    LACLI_FOR (p, 0, Tile::height) {
      LACLI_FOR (q, 0, Tile::width) poison = mul_add(Real<S>(0), tile.sums[p][q], poison);
    }
    if (!is_zero(poison)) options.watch->count(options.watch->counters.retries);
  }
};

// The tile of each side, by measurement.
template <class S, int Side, int Threads = Side >= 96 ? 16 : 8, int Warps = Side % 32 == 0 ? 2 : 1>
using TileOf = std::conditional_t<std::is_same_v<Real<S>, double>,
                                  TensorTile<S, Warps, 2, Side / 8 / Warps, Side / 16>,
                                  PlainTile<S, Threads, Threads, Side / Threads, Side / Threads>>;

template <class Tile, class S, class Into>
void multiply_in(Batch<S> a, Batch<S> b, Into into, ProductOptions options) {
  using Kernel = TileProduct<Tile, S, Into>;
  const int across = divide_up(b.cols, Tile::cols), tiles = across * divide_up(a.rows, Tile::rows);
  // The bound leaves a thread the registers for its sums, and about fifty more.
  constexpr int sums = sizeof(Tile) / 4;
  launch<(sums <= 16   ? 1024
          : sums <= 36 ? 640
          : sums <= 72 ? 512
                       : 256)>("multiply", std::int64_t(Session::current().count) * tiles,
                               Tile::threads,
                               (a.cols > panel_depth ? 2 : 1) * sizeof(typename Kernel::Panels),
                               Kernel{a,
                                      b,
                                      {a.transposed(), options.conjugate_a},
                                      {b, options.conjugate_b},
                                      into,
                                      options,
                                      across,
                                      tiles});
}

// Up to this order one block of threads computes all of C, and has read all before it stores.
template <class S>
constexpr int largest_tile = is_complex<S> ? 32 : 64;

// The side of the tiles for C, among those that waste little.
template <class S>
int tile_side(int rows, int cols) {
  const int longer = greatest(rows, cols);
  if (longer <= 16) return 16;
  if (is_complex<S> || longer <= 32 || (least(rows, cols) <= 32 && longer > 64)) return 32;
  const auto padded = [&](int side) {
    return std::int64_t(divide_up(rows, side)) * divide_up(cols, side) * side * side;
  };
  if (longer > 64 && padded(96) < padded(64) && padded(96) <= padded(48)) return 96;
  if (sizeof(S) == 4 && padded(128) == padded(64)) return 128;
  return 3 * padded(48) < 2 * padded(64) ? 48 : 64;
}

template <class S, class Into>
void multiply_into(Batch<S> a, Batch<S> b, Into into, ProductOptions options) {
  const int side = tile_side<S>(a.rows, b.cols);
  if (side == 16) return multiply_in<TileOf<S, 16>>(a, b, into, options);
  if constexpr (!is_complex<S>) {
    if (side == 48) return multiply_in<TileOf<S, 48>>(a, b, into, options);
    if (side == 64) return multiply_in<TileOf<S, 64>>(a, b, into, options);
    if constexpr (std::is_same_v<Into, IntoProduct<S>>) {
      if (side == 96) return multiply_in<TileOf<S, 96>>(a, b, into, options);
      if constexpr (sizeof(S) == 4) {
        if (side == 128) return multiply_in<TileOf<S, 128>>(a, b, into, options);
      }
    }
  }
  multiply_in<TileOf<S, 32>>(a, b, into, options);
}

template <class S>
void Products<S>::multiply(Batch<S> a, Batch<S> b, Batch<S> c, ProductOptions options) {
  if (!c[0].runs_along_rows() && !options.lower_only) {
    std::swap(options.conjugate_a, options.conjugate_b);
    std::swap(a, b);
    a = a.transposed(), b = b.transposed(), c = c.transposed();
  }
  a.rows = c.rows, b.cols = c.cols;
  multiply_into(a, b, IntoProduct<S>{c, options.subtract}, options);
}

// A thread for each entry of C, which finds its factors in the cache.
template <class S>
struct EntrywiseProduct {
  static constexpr int threads = 128, each = Products<S>::most_entrywise / threads;

  struct Factor {
    const S* data;
    // In entries: to the next item, along the side that C has too, and along the inner one.
    int step, outer, inner;
    bool conjugated;
  };

  Factor a, b;
  S* c;
  int count, depth;
  SmallDivisor entries, cols;
  // The matrices of one block.
  int at_once;
  std::int32_t* info;
  Mailbox* watch;

  __device__ void operator()(char*) const {
    const std::int64_t first = std::int64_t(blockIdx.x) * at_once;
    const int own = least(at_once, int(count - first)), total = own * entries.divisor;
    const S *const of_a = a.data + first * a.step, *const of_b = b.data + first * b.step;
    int left[each], right[each];
    S sums[each];
    LACLI_FOR (p, 0, each) {
      const int flat = least(threadIdx.x + p * threads, total - 1), item = entries.quotient(flat);
      const int e = flat - item * entries.divisor, i = cols.quotient(e), j = e - i * cols.divisor;
      left[p] = item * a.step + i * a.outer, right[p] = item * b.step + j * b.outer;
      sums[p] = constant<S>(0);
    }
#pragma unroll 2
    for (int k = 0; k < depth; ++k) {
      LACLI_FOR (p, 0, each) {
        const S x = of_a[left[p] + k * a.inner], y = of_b[right[p] + k * b.inner];
        sums[p] = mul_add(a.conjugated ? conj(x) : x, b.conjugated ? conj(y) : y, sums[p]);
      }
    }
    S poison = constant<S>(0);
    LACLI_FOR (p, 0, each) {
      const int flat = threadIdx.x + p * threads;
      if (flat < total) c[first * entries.divisor + flat] = sums[p] + constant<S>(0);
      if (flat < own) info[first + flat] = 0;
      poison = mul_add(Real<S>(0), sums[p], poison);
    }
    if (!is_zero(poison)) watch->count(watch->counters.retries);
  }
};

template <class S>
void Products<S>::multiply_entrywise(Batch<S> a, Batch<S> b, Batch<S> c, ProductOptions options) {
  using Kernel = EntrywiseProduct<S>;
  const auto factor = [](Batch<S> x, bool conjugated) {
    constexpr Stride size = sizeof(S);
    return typename Kernel::Factor{x.data, int(x.step / size), int(x.down / size),
                                   int(x.right / size), conjugated};
  };
  const int count = Session::current().count, entries = c.rows * c.cols;
  const int at_once = Kernel::threads * Kernel::each / entries;
  launch<Kernel::threads>("multiply", divide_up(count, at_once), Kernel::threads, 0,
                          Kernel{factor(a, options.conjugate_a),
                                 factor(b.transposed(), options.conjugate_b),
                                 c.data,
                                 count,
                                 a.cols,
                                 {unsigned(entries)},
                                 {unsigned(c.cols)},
                                 at_once,
                                 options.info,
                                 options.watch});
}

template <class S>
void Products<S>::square_off_diagonal(Batch<S> n, Batch<S> square, Batch<S> d,
                                      Batch<Real<S>> lanes) {
  const IntoSquare<S> into{n, square, d, lanes};
  if (n.rows <= largest_tile<S>) return multiply_into(n, n, into, {});
  multiply(n, n, square);
  if (!n[0].runs_along_rows()) n = n.transposed(), square = square.transposed();
  each_drop("square_off_diagonal", n, [=] __device__(Drop drop) {
    if (!into.wants(drop.lane)) return;
    Drop::Entries<S> x = drop.read(n);
    const Drop::Entries<S> sums = drop.read(square);
    LACLI_FOR (k, 0, Drop::depth) {
      const int i = drop.top + k, j = drop.column;
      if (k < drop.rows && i != j) x[k] = into.prepared(x[k], drop.lane, i, j, sums[k]);
    }
    drop.write(x, n);
  });
}

LACLI_FOR_EACH_DTYPE(Products)

}  // namespace lacli::cuda
