// How a block of threads holds a tile of a product, and adds to it from a panel of each factor in
// shared memory. Both panels lie with the inner index down. Every size of tile adds in the same
// order.
#pragma once

#include "cuda/kernels/tensor_cores.cuh"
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

// In single precision, where the tensor cores do not round as IEEE says. Down×Across threads have
// Height×Width entries each.
template <class S, int Down, int Across, int Height, int Width>
struct PlainTile {
  static constexpr int rows = Down * Height, cols = Across * Width, threads = Down * Across;
  // A thread reads so many neighbours in a panel at once.
  static constexpr int run = Height % 4 == 0 && Width % 4 == 0 ? 4 : 2;

  S sums[Height][Width] = {};

  // Where column j lies in B's panel. Neighbouring threads then store neighbouring entries of C.
  __device__ static int place_of(int j) {
    return j / (run * Across) * (run * Across) + j % Across * run + j / Across % run;
  }

  __device__ void add(const PanelRow<S, rows>* of_a, const PanelRow<S, cols>* of_b, int depth,
                      bool conjugate_a, bool conjugate_b) {
    using Run = squad::Run<S, run>;
    const int down = threadIdx.x / Across, across = threadIdx.x % Across;
    LACLI_FOR (k, 0, panel_depth) {
      if (k % 4 == 0 && k >= depth) break;
      Run x[Height / run], y[Width / run];
      LACLI_FOR (p, 0, Height / run) x[p] = reinterpret_cast<const Run*>(of_a + k)[p * Down + down];
      LACLI_FOR (q, 0, Width / run)
        y[q] = reinterpret_cast<const Run*>(of_b + k)[q * Across + across];
      LACLI_FOR (i, 0, Height) {
        LACLI_FOR (j, 0, Width) {
          const S left = x[i / run][i % run], right = y[j / run][j % run];
          sums[i][j] = mul_add(conjugate_a ? conj(left) : left, conjugate_b ? conj(right) : right,
                               sums[i][j]);
        }
      }
    }
  }

  // Calls visit(sum, i, j) on those of the calling thread.
  template <class Visit>
  __device__ void each(Visit visit) {
    const int down = threadIdx.x / Across, across = threadIdx.x % Across;
    LACLI_FOR (i, 0, Height) {
      LACLI_FOR (j, 0, Width)
        visit(sums[i][j], (i / run * Down + down) * run + i % run, j * Across + across);
    }
  }
};

// In double precision, on the tensor cores. Down×Across warps have Height×Width patches of 8×8
// entries each.
template <class S, int Down, int Across, int Height, int Width>
struct TensorTile {
  static constexpr int rows = Down * Height * 8, cols = Across * Width * 8;
  static constexpr int threads = Down * Across * warp_size;

  S sums[Height][Width][2] = {};

  __device__ static int place_of(int j) { return j; }

  __device__ void add(const PanelRow<S, rows>* of_a, const PanelRow<S, cols>* of_b, int depth,
                      bool conjugate_a, bool conjugate_b) {
    LACLI_FOR (step, 0, panel_depth / 4) {
      if (4 * step >= depth) break;
      const int k = 4 * step + threadIdx.x % 4;
      S x[Height], y[Width];
      LACLI_FOR (p, 0, Height) {
        x[p] = of_a[k].x[row() + 8 * p];
        if (conjugate_a) x[p] = conj(x[p]);
      }
      LACLI_FOR (q, 0, Width) {
        y[q] = of_b[k].x[column(threadIdx.x / 4 % 8) + 8 * q];
        if (conjugate_b) y[q] = conj(y[q]);
      }
      LACLI_FOR (p, 0, Height / 2) {
        LACLI_FOR (q, 0, Width)
          add_patches(x[2 * p], x[2 * p + 1], y[q], sums[2 * p][q], sums[2 * p + 1][q]);
      }
    }
  }

  template <class Visit>
  __device__ void each(Visit visit) {
    LACLI_FOR (p, 0, Height) {
      LACLI_FOR (e, 0, 2 * Width)
        visit(sums[p][e / 2][e % 2], row() + 8 * p,
              column(threadIdx.x % 4 * 2 + e % 2) + e / 2 * 8);
    }
  }

 private:
  __device__ static int row() {
    return threadIdx.x / warp_size / Across * 8 * Height + threadIdx.x / 4 % 8;
  }
  // Columns are dealt out so that four neighbouring threads store neighbouring entries of C.
  __device__ static int column(int j) {
    return threadIdx.x / warp_size % Across * 8 * Width + (j % 2 ? 4 + (j / 2 ^ 2) : j / 2);
  }

  __device__ static void add_patches(S upper, S lower, S y, S (&above)[2], S (&below)[2]) {
    if constexpr (is_complex<S>) {
      const auto add_to = [&](double S::* part, double first, double second, double factor) {
        add_patch_products(first, second, factor, above[0].*part, above[1].*part, below[0].*part,
                           below[1].*part);
      };
      add_to(&S::re, upper.re, lower.re, y.re), add_to(&S::re, upper.im, lower.im, -y.im);
      add_to(&S::im, upper.re, lower.re, y.im), add_to(&S::im, upper.im, lower.im, y.re);
    } else {
      add_patch_products(upper, lower, y, above[0], above[1], below[0], below[1]);
    }
  }
};

// Starts to copy a panel from the corner of a factor that lies as the panel does, with zeros beyond
// its edges. Neighbouring threads follow the factor's memory.
template <int Side, int Threads, class S, class Place>
__device__ inline void stage_panel(Matrix<S> factor, PanelRow<S, Side>* panel, Place place_of) {
  const bool whole = factor.rows >= panel_depth && factor.cols >= Side;
  // The threads cover Deep×Wide entries at a time, and this one starts at (k, j).
  const auto cover = [&](auto deep, auto wide, int k, int j) {
    static_assert(deep.value * wide.value == Threads);
    static_assert(panel_depth % deep.value == 0 && Side % wide.value == 0);
    const auto each_entry = [&](auto inside) {
      const S* const first = factor.at(k, j);
      LACLI_FOR (p, 0, panel_depth / deep.value) {
        LACLI_FOR (q, 0, Side / wide.value) {
          const int down = p * deep.value, across = q * wide.value;
          S& to = panel[k + down].x[place_of(j + across)];
          if (inside(k + down, j + across)) {
            start_copy(to,
                       *advance(const_cast<S*>(first), down * factor.down + across * factor.right));
          } else {
            to = constant<S>(0);
          }
        }
      }
    };
    if (whole) return each_entry([](int, int) { return true; });
    each_entry([&](int row, int column) { return row < factor.rows && column < factor.cols; });
  };
  const int rank = threadIdx.x;
  if (factor.runs_along_rows()) {
    constexpr int wide = Side % 32 == 0 ? 32 : 16;
    return cover(Size<Threads / wide>{}, Size<wide>{}, rank / wide, rank % wide);
  }
  // A half warp takes 4×4 entries.
  constexpr int deep = Side % (Threads / 8) == 0 ? 8 : 16;
  cover(Size<deep>{}, Size<Threads / deep>{}, rank % 4 + rank / 16 % (deep / 4) * 4,
        rank / 4 % 4 + rank / (4 * deep) * 4);
}

}  // namespace lacli::cuda
