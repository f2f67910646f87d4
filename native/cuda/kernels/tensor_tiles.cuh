// The tiles of products in double precision, on the tensor cores. products.cu says what a tile has
// to offer.
#pragma once

#include "algorithms/tiles.hpp"
#include "cuda/kernels/grid.cuh"
#include "cuda/kernels/instructions.cuh"
#include "cuda/kernels/panels.cuh"

namespace lacli::cuda {

// One thread's part in copying the panels of a factor, 16 bytes at a time. A panel lies as the
// factor does: turning it would take shared memory more time than the products.
template <class S, int Side, int Threads>
class StraightFeed {
 public:
  // Four spare entries in each line spread 4×4 neighbours over all banks.
  struct alignas(16) Panel {
    S entries[Side * (panel_depth + 4)];

    __device__ S operator()(int k, int j, const FactorLayout& layout) const {
      return layout(entries[k * (layout.by_rows ? Side + 4 : 1) +
                            j * (layout.by_rows ? 1 : panel_depth + 4)]);
    }
  };

  __device__ StraightFeed(Matrix<S> factor, FactorLayout layout) {
    const int across = layout.by_rows ? wide : panel_depth / chunk;
    const int line = threadIdx.x / across, place = threadIdx.x % across * chunk;
    if (!layout.by_rows) factor = factor.transposed();
    next_ = reinterpret_cast<const char*>(factor.at(line, place));
    place_ = (line * ((layout.by_rows ? Side : panel_depth) + 4) + place) * sizeof(S);
    lines_ = factor.rows - line, length_ = factor.cols - place;
  }

  __device__ void start_next(Panel& panel, const FactorLayout& layout) {
    const int first = shared_address(&panel) + place_;
    if (layout.by_rows) {
      cover<panel_depth, Side, wide>(first, layout.down, layout.right, layout.aligned);
      lines_ -= panel_depth;
    } else {
      cover<Side, panel_depth, panel_depth / chunk>(first, layout.right, layout.down,
                                                    layout.aligned);
      length_ -= panel_depth;
    }
    next_ += panel_depth * layout.down;
  }

 private:
  static constexpr int chunk = 16 / sizeof(S), wide = Side / chunk & -(Side / chunk);

  // `Across` threads share a line.
  template <int Lines, int Length, int Across>
  __device__ void cover(int first, Stride between, Stride along, bool aligned) const {
    constexpr int height = Threads / Across;
    static_assert(Threads % Across == 0 && Lines % height == 0 && Side >= panel_depth);
    const auto each_chunk = [&](auto copy) {
      LACLI_FOR (q, 0, Length / chunk / Across) {
        const int place = q * Across * chunk, count = least(greatest(length_ - place, 0), chunk);
        const char* from = next_ + place * along;
        LACLI_FOR (p, 0, Lines / height) {
          copy(first + (p * height * (Length + 4) + place) * int(sizeof(S)), from,
               p * height < lines_ ? count : 0);
          from += height * between;
        }
      }
    };
    if (aligned) {
      each_chunk([](int to, const char* from, int count) {
        start_aligned_copy(to, from, count * sizeof(S));
      });
    } else {
      each_chunk([&](int to, const char* from, int count) {
        LACLI_FOR (e, 0, chunk)
          start_copy_or_zero<S>(to + e * sizeof(S), from + e * along, e < count);
      });
    }
  }

  const char* next_;
  int place_, lines_, length_;
};

// Down×Across warps have Height×Patches patches of 8×8 entries each.
template <class S, int Down, int Across, int Height, int Patches>
struct TensorTile {
  static constexpr int rows = Down * Height * 8, cols = Across * Patches * 8;
  static constexpr int threads = Down * Across * warp_size, height = Height, width = 2 * Patches;
  static constexpr int steps = 8;
  using FeedOfA = StraightFeed<S, rows, threads>;
  using FeedOfB = StraightFeed<S, cols, threads>;

  S sums[Height][width] = {};

  __device__ static int first_row() {
    return threadIdx.x / warp_size / Across * 8 * Height + threadIdx.x / 4 % 8;
  }
  __device__ static int first_column() { return column(threadIdx.x % 4 * 2); }
  __device__ static int row_offset(int p) { return 8 * p; }
  __device__ static int column_offset(int q) {
    return q / 2 * 8 + column(threadIdx.x % 4 * 2 + q % 2) - first_column();
  }

  __device__ void add(const typename FeedOfA::Panel& a, const FactorLayout& of_a,
                      const typename FeedOfB::Panel& b, const FactorLayout& of_b, int first) {
    S x[Height / 2][4], y[Patches][2];
    LACLI_FOR (half, 0, 2) {
      const int k = first + 4 * half + threadIdx.x % 4;
      LACLI_FOR (p, 0, Height) x[p / 2][2 * half + p % 2] = a(k, first_row() + 8 * p, of_a);
      LACLI_FOR (q, 0, Patches) y[q][half] = b(k, column(threadIdx.x / 4 % 8) + 8 * q, of_b);
    }
    LACLI_FOR (p, 0, Height / 2) {
      LACLI_FOR (q, 0, Patches)
        add_patches(x[p], y[q], sums[2 * p] + 2 * q, sums[2 * p + 1] + 2 * q);
    }
  }

 private:
  // The columns of a patch are dealt out so that four neighbouring threads store neighbouring
  // entries of C.
  __device__ static int column(int j) {
    return threadIdx.x / warp_size % Across * 8 * Patches + (j % 2 ? 4 + (j / 2 ^ 2) : j / 2);
  }

  __device__ static void add_patches(const S (&x)[4], const S (&y)[2], S* above, S* below) {
    if constexpr (is_complex<S>) {
      using Part = double S::*;
      const auto add_to = [&](Part sum, Part of_x, Part of_y, double sign) {
        add_patch_products({x[0].*of_x, x[1].*of_x, x[2].*of_x, x[3].*of_x},
                           {sign * (y[0].*of_y), sign * (y[1].*of_y)}, above[0].*sum, above[1].*sum,
                           below[0].*sum, below[1].*sum);
      };
      add_to(&S::re, &S::re, &S::re, 1), add_to(&S::re, &S::im, &S::im, -1);
      add_to(&S::im, &S::re, &S::im, 1), add_to(&S::im, &S::im, &S::re, 1);
    } else {
      add_patch_products(x, y, above[0], above[1], below[0], below[1]);
    }
  }
};

}  // namespace lacli::cuda
