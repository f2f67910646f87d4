// Products of batches: on the tensor cores in double precision, where they round as IEEE says, and
// in shared memory in single precision, where they do not.
#include "algorithms/squaring.hpp"
#include "algorithms/tiles.hpp"
#include "cuda/kernels/factorizations.hpp"
#include "cuda/kernels/grid.cuh"

namespace lacli::cuda {

// What becomes of the sums. A thread prepares all of its entries before it stores one, so that
// their reads overlap.
template <class S>
struct IntoProduct {
  Batch<S> c;
  bool subtract;

  __device__ bool wants(int) const { return true; }
  __device__ bool reads() const { return subtract; }
  __device__ S prepared(int lane, int i, int j, S sum) const { return c(lane, i, j) - sum; }
  __device__ void store(int lane, int i, int j, S x) const { c(lane, i, j) = x; }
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
};

// each_sum(visit) calls visit(sum, i, j) on the sums of the calling thread.
template <class S, class Into, class EachSum>
__device__ inline void deliver(const Into& into, int lane, bool lower_only, EachSum each_sum) {
  const auto inside = [&](int i, int j) {
    return i < into.c.rows && j < into.c.cols && (j <= i || !lower_only);
  };
  if (into.reads()) {
    each_sum([&](S& sum, int i, int j) {
      if (inside(i, j)) sum = into.prepared(lane, i, j, sum);
    });
  }
  each_sum([&](S& sum, int i, int j) {
    if (inside(i, j)) into.store(lane, i, j, sum);
  });
}

// A block of Span×Span threads computes a tile of C, and each of them Each×Each entries, Span
// apart.
template <int Span, int Each, class S, class Into>
void multiply_in_tiles(Batch<S> a, Batch<S> b, Into into, ProductOptions options) {
  constexpr int side = Span * Each, depth = 16, pitch = side + 1, threads = Span * Span;
  constexpr int fetches = depth * side / threads;
  const int across = divide_up(b.cols, side), tiles = across * divide_up(a.rows, side);
  const auto kernel = [=] __device__(char* shared) {
    const int lane = blockIdx.x / tiles, tile = blockIdx.x % tiles, rank = threadIdx.x;
    const int top = tile / across * side, left = tile % across * side;
    if ((options.lower_only && left > top) || !into.wants(lane)) return;
    S* const panels = reinterpret_cast<S*>(shared);
    const Matrix<S> factors[2] = {a[lane].from(top, 0), b[lane].from(0, left).transposed()};
    const bool conjugated[2] = {options.conjugate_a, options.conjugate_b};
    Tile<S, Each, Each> sums;
    sums.each([](S& sum, int, int) { sum = constant<S>(0); });
    for (int start = 0; start < a.cols; start += depth) {
      S fetched[2][fetches];
      int places[2][fetches];
      LACLI_UNROLL
      for (int f = 0; f < 2; ++f) {
        const bool along = factors[f].runs_along_rows();
        LACLI_UNROLL
        for (int p = 0; p < fetches; ++p) {
          const int e = rank + p * threads;
          const int i = along ? e / depth : e % side, k = along ? e % depth : e / side;
          const bool inside = i < factors[f].rows && start + k < a.cols;
          fetched[f][p] = inside ? factors[f](i, start + k) : constant<S>(0);
          places[f][p] = (f * depth + k) * pitch + i;
        }
      }
      __syncthreads();
      LACLI_UNROLL
      for (int e = 0; e < 2 * fetches; ++e) {
        const S x = fetched[e / fetches][e % fetches];
        panels[places[e / fetches][e % fetches]] = conjugated[e / fetches] ? conj(x) : x;
      }
      __syncthreads();
#pragma unroll 4
      for (int k = 0; k < depth; ++k) {
        const S* const x = panels + k * pitch + rank / Span;
        const S* const y = panels + (depth + k) * pitch + rank % Span;
        sums.each([&](S& sum, int i, int j) { sum = mul_add(x[Span * i], y[Span * j], sum); });
      }
    }
    deliver<S>(into, lane, options.lower_only, [&](auto visit) {
      sums.each([&](S& sum, int p, int q) {
        visit(sum, top + rank / Span + Span * p, left + rank % Span + Span * q);
      });
    });
  };
  launch<threads>("multiply", std::int64_t(Session::current().count) * tiles, threads,
                  2 * depth * pitch * sizeof(S), kernel);
}

// A thread's two entries of an 8×8 patch of sums, to which a warp adds an 8×4 by 4×8 product.
template <class S>
struct PatchShare {
  S first = constant<S>(0), second = constant<S>(0);

  __device__ void add(S x, S y) {
    if constexpr (is_complex<S>) {
      add_patch_product(x.re, y.re, first.re, second.re);
      add_patch_product(-x.im, y.im, first.re, second.re);
      add_patch_product(x.re, y.im, first.im, second.im);
      add_patch_product(x.im, y.re, first.im, second.im);
    } else {
      add_patch_product(x, y, first, second);
    }
  }
};

// Starts to copy Side×Depth entries from the corner of a factor, with zeros beyond its edges. The
// copy runs the way that the factor does, at a pitch that spreads 4×4 entries over all banks.
template <int Side, int Depth, int Threads, class S>
__device__ inline Matrix<S> stage_panel(Matrix<S> factor, S* shared) {
  static_assert(Threads % Side == 0 && Threads % Depth == 0);
  const auto stage = [&](Matrix<S> from, int width) {
    const Matrix<S> to{shared, Side * Depth / width, width, Stride((width + 4) * sizeof(S)),
                       sizeof(S)};
    const int j = threadIdx.x % width;
    LACLI_UNROLL
    for (int first = 0; first < to.rows; first += Threads / width) {
      const int i = first + threadIdx.x / width;
      if (i >= to.rows) break;
      if (i < from.rows && j < from.cols) {
        start_copy(to(i, j), from(i, j));
      } else {
        to(i, j) = constant<S>(0);
      }
    }
    return to;
  };
  if (factor.runs_along_rows()) return stage(factor, Depth);
  return stage(factor.transposed(), Side).transposed();
}

// A block of Span×Span warps computes a tile of C, and each of them Each×Each patches.
template <int Span, int Each, class S, class Into>
void multiply_on_tensor_cores(Batch<S> a, Batch<S> b, Into into, ProductOptions options) {
  constexpr int side = 8 * Span * Each, depth = side == 16 || is_complex<S> ? 16 : 32;
  constexpr int threads = Span * Span * warp_size, panel = (side + 4) * (depth + 4);
  const int across = divide_up(b.cols, side), tiles = across * divide_up(a.rows, side);
  const auto kernel = [=] __device__(char* shared) {
    const int lane = blockIdx.x / tiles, tile = blockIdx.x % tiles;
    const int top = tile / across * side, left = tile % across * side;
    if ((options.lower_only && left > top) || !into.wants(lane)) return;
    const int warp = threadIdx.x / warp_size, line = threadIdx.x / 4 % 8, place = threadIdx.x % 4;
    const int row = warp / Span * 8 * Each + line, first_column = warp % Span * 8 * Each;
    const bool idle = top + row - line >= a.rows || left + first_column >= b.cols;
    // Columns are dealt out so that four neighbouring threads store neighbouring entries of C.
    const auto column = [&](int j) { return first_column + (j % 2 ? 4 + (j / 2 ^ 2) : j / 2); };
    S* const panels = reinterpret_cast<S*>(shared);
    PatchShare<S> sums[Each][Each];
    for (int start = 0; start < a.cols; start += depth) {
      if (start > 0) __syncthreads();
      const Matrix<S> of_a = stage_panel<side, depth, threads>(a[lane].from(top, start), panels);
      const Matrix<S> of_b =
          stage_panel<side, depth, threads>(b[lane].from(start, left).transposed(), panels + panel);
      finish_copies();
      __syncthreads();
      if (idle) continue;
#pragma unroll 2
      for (int k = 0; k < least(depth, a.cols - start); k += 4) {
        S x[Each], y[Each];
        LACLI_UNROLL
        for (int p = 0; p < Each; ++p) {
          x[p] = of_a(row + 8 * p, k + place), y[p] = of_b(column(line) + 8 * p, k + place);
          if (options.conjugate_a) x[p] = conj(x[p]);
          if (options.conjugate_b) y[p] = conj(y[p]);
        }
        LACLI_UNROLL
        for (int e = 0; e < Each * Each; ++e)
          sums[e / Each][e % Each].add(x[e / Each], y[e % Each]);
      }
    }
    deliver<S>(into, lane, options.lower_only, [&](auto visit) {
      LACLI_UNROLL
      for (int e = 0; e < Each * Each; ++e) {
        const int p = e / Each, q = e % Each;
        visit(sums[p][q].first, top + row + 8 * p, left + column(2 * place) + 8 * q);
        visit(sums[p][q].second, top + row + 8 * p, left + column(2 * place + 1) + 8 * q);
      }
    });
  };
  launch<threads>("multiply", std::int64_t(Session::current().count) * tiles, threads,
                  2 * panel * sizeof(S), kernel);
}

// Up to this order one block of threads computes all of C, and has read all before it stores.
template <class S>
constexpr int largest_tile = sizeof(S) == 16 ? 32 : 64;

// Every size of tile adds in the same order.
template <class S, class Into>
void multiply_into(Batch<S> a, Batch<S> b, Into into, ProductOptions options) {
  const int longer = greatest(a.rows, b.cols);
  if constexpr (std::is_same_v<Real<S>, double>) {
    if (longer <= 16) return multiply_on_tensor_cores<2, 1>(a, b, into, options);
    if constexpr (largest_tile<S> == 64) {
      const bool wastes_less = divide_up(longer, 48) * 48 < divide_up(longer, 64) * 64;
      if (!wastes_less) return multiply_on_tensor_cores<4, 2>(a, b, into, options);
      if (longer > 32) return multiply_on_tensor_cores<3, 2>(a, b, into, options);
    }
    multiply_on_tensor_cores<2, 2>(a, b, into, options);
  } else {
    if (longer <= 16) return multiply_in_tiles<8, 2>(a, b, into, options);
    if (longer <= 32) return multiply_in_tiles<8, 4>(a, b, into, options);
    multiply_in_tiles<16, 4>(a, b, into, options);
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
  multiply_into(a, b, IntoProduct<S>{c, options.subtract}, options);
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
