// How a block of threads holds a tile of a product, and adds to it from a panel of each factor in
// shared memory. Both panels lie with the inner index down. Every size of tile adds in the same
// order.
#pragma once

#include "cuda/kernels/instructions.cuh"
#include "cuda/squads/sheet.cuh"

namespace lacli::cuda {

// So many steps of the inner index make a panel.
constexpr int panel_depth = 16;

// A row of a panel. The spare entries spread 4×4 neighbours over all banks.
template <class S, int Side>
struct alignas(16) PanelRow {
  static_assert(Side % 16 == 0);
  S x[Side + 4];
};

// A thread's sums[p][q] is the entry of the tile in row first_row() + row_offset(p), and likewise
// for the column. Column j lies at place_of(j) in B's panel, which only reorders the bits of j, so
// that neighbouring threads store neighbouring entries of C. `add` takes so many `steps` of the
// inner index.

// In single precision, where the tensor cores do not round as IEEE says. Down×Across threads have
// Height×Width entries each.
template <class S, int Down, int Across, int Height, int Width>
struct PlainTile {
  static constexpr int rows = Down * Height, cols = Across * Width, threads = Down * Across;
  static constexpr int height = Height, width = Width, steps = 4;
  // A thread reads so many neighbours in a panel at once.
  static constexpr int run = Height % 4 == 0 && Width % 4 == 0 ? 4 : 2;

  S sums[Height][Width] = {};

  __device__ static int first_row() { return threadIdx.x / Across * run; }
  __device__ static int first_column() { return threadIdx.x % Across; }
  __device__ static int row_offset(int p) { return p / run * Down * run + p % run; }
  __device__ static int column_offset(int q) { return q * Across; }
  __device__ static int place_of(int j) {
    return j / (run * Across) * (run * Across) + j % Across * run + j / Across % run;
  }

  __device__ void add(const PanelRow<S, rows>* of_a, const PanelRow<S, cols>* of_b,
                      bool conjugate_a, bool conjugate_b) {
    using Run = squad::Run<S, run>;
    LACLI_FOR (k, 0, steps) {
      const Run* const down = reinterpret_cast<const Run*>(of_a + k) + threadIdx.x / Across;
      const Run* const across = reinterpret_cast<const Run*>(of_b + k) + threadIdx.x % Across;
      Run x[Height / run], y[Width / run];
      LACLI_FOR (p, 0, Height / run) x[p] = down[p * Down];
      LACLI_FOR (q, 0, Width / run) y[q] = across[q * Across];
      LACLI_FOR (p, 0, Height) {
        LACLI_FOR (q, 0, Width) {
          const S left = x[p / run][p % run], right = y[q / run][q % run];
          sums[p][q] = mul_add(conjugate_a ? conj(left) : left, conjugate_b ? conj(right) : right,
                               sums[p][q]);
        }
      }
    }
  }
};

// In double precision, on the tensor cores. Down×Across warps have Height×Patches patches of 8×8
// entries each.
template <class S, int Down, int Across, int Height, int Patches>
struct TensorTile {
  static constexpr int rows = Down * Height * 8, cols = Across * Patches * 8;
  static constexpr int threads = Down * Across * warp_size, height = Height, width = 2 * Patches;
  static constexpr int steps = 8;

  S sums[Height][width] = {};

  __device__ static int first_row() {
    return threadIdx.x / warp_size / Across * 8 * Height + threadIdx.x / 4 % 8;
  }
  __device__ static int first_column() { return of_warp() + threadIdx.x % 4; }
  __device__ static int row_offset(int p) { return 8 * p; }
  __device__ static int column_offset(int q) { return 4 * q; }
  __device__ static int place_of(int j) { return j / 8 * 8 + j % 4 * 2 + j / 4 % 2; }

  __device__ void add(const PanelRow<S, rows>* of_a, const PanelRow<S, cols>* of_b,
                      bool conjugate_a, bool conjugate_b) {
    S x[Height / 2][4], y[Patches][2];
    LACLI_FOR (half, 0, 2) {
      const S* const down = of_a[4 * half + threadIdx.x % 4].x + first_row();
      const S* const across = of_b[4 * half + threadIdx.x % 4].x + of_warp() + threadIdx.x / 4 % 8;
      LACLI_FOR (p, 0, Height)
        x[p / 2][2 * half + p % 2] = conjugate_a ? conj(down[8 * p]) : down[8 * p];
      LACLI_FOR (q, 0, Patches) y[q][half] = conjugate_b ? conj(across[8 * q]) : across[8 * q];
    }
    LACLI_FOR (p, 0, Height / 2) {
      LACLI_FOR (q, 0, Patches)
        add_patches(x[p], y[q], sums[2 * p] + 2 * q, sums[2 * p + 1] + 2 * q);
    }
  }

 private:
  __device__ static int of_warp() { return threadIdx.x / warp_size % Across * 8 * Patches; }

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

struct InOrder {
  __device__ static int place_of(int j) { return j; }
};

// One thread's part in copying the panels of a factor, one after the other, with zeros beyond its
// edges. The factor lies as its panels do. Neighbouring threads follow its memory.
template <class S, int Side, int Threads, class Order>
class PanelFeed {
 public:
  __device__ PanelFeed(Matrix<S> factor, bool by_rows) {
    const int rank = threadIdx.x;
    // Across the rows, a half warp takes 4×4 entries.
    const int k = by_rows ? rank / wide : rank % 4 + rank / 16 % 4 * 4;
    const int j = by_rows ? rank % wide : rank / 4 % 4 + rank / 64 * 4;
    next_ = reinterpret_cast<const char*>(factor.at(k, j));
    place_ = k * sizeof(Row) + Order::place_of(j) * sizeof(S);
    rows_ = factor.rows - k, cols_ = factor.cols - j;
  }

  // `down` and `right` are the factor's strides, which stay among the kernel's parameters.
  __device__ void start_next(const void* panel, bool by_rows, Stride down, Stride right) {
    const int first = shared_address(panel) + place_;
    // The threads cover so many rows and columns at a time.
    const auto cover = [&](auto height, auto width) {
      const char* column = next_;
      LACLI_FOR (q, 0, Side / width.value) {
        const char* entry = column;
        LACLI_FOR (p, 0, panel_depth / height.value) {
          const int k = p * height.value, j = q * width.value;
          start_copy_or_zero<S>(first + k * sizeof(Row) + Order::place_of(j) * sizeof(S), entry,
                                k < rows_ && j < cols_);
          entry += height.value * down;
        }
        column += width.value * right;
      }
    };
    if (by_rows) {
      cover(Size<Threads / wide>{}, Size<wide>{});
    } else {
      cover(Size<panel_depth>{}, Size<Threads / panel_depth>{});
    }
    next_ += panel_depth * down, rows_ -= panel_depth;
  }

 private:
  using Row = PanelRow<S, Side>;
  static constexpr int wide = Side & -Side;
  static_assert(Threads % 64 == 0 && Threads % wide == 0 && panel_depth % (Threads / wide) == 0);
  static_assert(Side % (Threads / panel_depth) == 0);

  const char* next_;
  int place_, rows_, cols_;
};

}  // namespace lacli::cuda
