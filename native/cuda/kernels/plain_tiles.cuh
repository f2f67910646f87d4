// The tiles of products in single precision, where the tensor cores do not round as IEEE says.
// products.cu says what a tile has to offer.
#pragma once

#include "algorithms/tiles.hpp"
#include "cuda/kernels/instructions.cuh"
#include "cuda/kernels/panels.cuh"

namespace lacli::cuda {

// One thread's part in copying the panels of a factor, with the inner index down whichever way the
// factor lies. Column j goes to Order::place_of(j), which only reorders the bits of j.
template <class S, int Side, int Threads, class Order>
class TurningFeed {
 public:
  // The spare entries spread 4×4 neighbours over all banks.
  struct alignas(16) Panel {
    S rows[panel_depth][Side + 4];
  };

  // Neighbouring threads follow the factor's memory. Across its rows, a half warp takes 4×4
  // entries.
  __device__ TurningFeed(Matrix<S> factor, FactorLayout layout) {
    const int rank = threadIdx.x;
    const int k = layout.by_rows ? rank / wide : rank % 4 + rank / 16 % 4 * 4;
    const int j = layout.by_rows ? rank % wide : rank / 4 % 4 + rank / 64 * 4;
    next_ = reinterpret_cast<const char*>(factor.at(k, j));
    place_ = offset_of(k, j), rows_ = factor.rows - k, cols_ = factor.cols - j;
  }

  __device__ void start_next(Panel& panel, const FactorLayout& layout) {
    const int first = shared_address(&panel) + place_;
    // The threads cover so many rows and columns at a time.
    const auto cover = [&](auto height, auto width) {
      const char* column = next_;
      LACLI_FOR (q, 0, Side / width.value) {
        const char* entry = column;
        LACLI_FOR (p, 0, panel_depth / height.value) {
          const int k = p * height.value, j = q * width.value;
          start_copy_or_zero<S>(first + offset_of(k, j), entry, k < rows_ && j < cols_);
          entry += height.value * layout.down;
        }
        column += width.value * layout.right;
      }
    };
    if (layout.by_rows) {
      cover(Size<Threads / wide>{}, Size<wide>{});
    } else {
      cover(Size<panel_depth>{}, Size<Threads / panel_depth>{});
    }
    next_ += panel_depth * layout.down, rows_ -= panel_depth;
  }

 private:
  static constexpr int wide = Side & -Side;
  static_assert(Threads % 64 == 0 && Threads % wide == 0 && panel_depth % (Threads / wide) == 0);
  static_assert(Side % 16 == 0 && Side % (Threads / panel_depth) == 0);

  __device__ static int offset_of(int k, int j) {
    return (k * (Side + 4) + Order::place_of(j)) * sizeof(S);
  }

  const char* next_;
  int place_, rows_, cols_;
};

// Down×Across threads have Height×Width entries each.
template <class S, int Down, int Across, int Height, int Width>
struct PlainTile {
  static constexpr int rows = Down * Height, cols = Across * Width, threads = Down * Across;
  static constexpr int height = Height, width = Width, steps = 4;
  // A thread reads so many neighbours in a panel at once.
  static constexpr int run = Height % 4 == 0 && Width % 4 == 0 ? 4 : 2;

  struct InOrder {
    __device__ static int place_of(int i) { return i; }
  };
  // With this, neighbouring threads store neighbouring entries of C.
  struct Dealt {
    __device__ static int place_of(int j) {
      return j / (run * Across) * (run * Across) + j % Across * run + j / Across % run;
    }
  };
  using FeedOfA = TurningFeed<S, rows, threads, InOrder>;
  using FeedOfB = TurningFeed<S, cols, threads, Dealt>;

  S sums[Height][Width] = {};

  __device__ static int first_row() { return threadIdx.x / Across * run; }
  __device__ static int first_column() { return threadIdx.x % Across; }
  __device__ static int row_offset(int p) { return p / run * Down * run + p % run; }
  __device__ static int column_offset(int q) { return q * Across; }

  __device__ void add(const typename FeedOfA::Panel& a, const FactorLayout& of_a,
                      const typename FeedOfB::Panel& b, const FactorLayout& of_b, int first) {
    using Run = cuda::Run<S, run>;
    LACLI_FOR (k, 0, steps) {
      const Run* const down =
          reinterpret_cast<const Run*>(a.rows[first + k]) + threadIdx.x / Across;
      const Run* const across =
          reinterpret_cast<const Run*>(b.rows[first + k]) + threadIdx.x % Across;
      Run x[Height / run], y[Width / run];
      LACLI_FOR (p, 0, Height / run) x[p] = down[p * Down];
      LACLI_FOR (q, 0, Width / run) y[q] = across[q * Across];
      LACLI_FOR (p, 0, Height) {
        LACLI_FOR (q, 0, Width)
          sums[p][q] = mul_add(of_a(x[p / run][p % run]), of_b(y[q / run][q % run]), sums[p][q]);
      }
    }
  }
};

}  // namespace lacli::cuda
