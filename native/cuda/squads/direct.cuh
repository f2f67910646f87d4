// Products, triangular solves, Cholesky and LU by a squad. A thread has a row or a column, and
// keeps a panel of eight of its entries in registers. What all threads need comes to them in
// packets.
#pragma once

#include "algorithms/lu.hpp"
#include "cuda/squads/sheet.cuh"

namespace lacli::cuda::squad {

constexpr int panel = 8;

template <class N>
using Panel = Run<N, panel>;

// Its size is an odd multiple of 16 bytes, so neighbouring threads write to different banks.
template <class N>
struct Packet {
  Panel<N> entries;
  Real<N> spare;
};

// Entries (first.., j) of A, with zeros beyond its last row.
template <class N>
__device__ inline Panel<N> read_panel(Sheet<N> a, int first, int j) {
  Panel<N> x;
  a = a.from(first, j);
  LACLI_FOR (s, 0, panel) x[s] = s < a.rows ? a(s, 0) : constant<N>(0);
  return x;
}

template <class N>
__device__ inline void write_panel(const Panel<N>& x, Sheet<N> a, int first, int j) {
  a = a.from(first, j);
  LACLI_FOR (s, 0, panel) {
    if (s < a.rows) a(s, 0) = x[s];
  }
}

// x[s] = step(packets[k][s], b(k, j), x[s]) for k < depth.
template <class N, class Step>
__device__ inline void accumulate(Panel<N>& x, Strip<Packet<N>> packets, Sheet<N> b, int j,
                                  int depth, Step step) {
#pragma unroll 4
  for (int k = 0; k < depth; ++k) {
    const Panel<N> shared = packets[k].entries;
    const N own = b(k, j);
    LACLI_FOR (s, 0, panel) x[s] = step(shared[s], own, x[s]);
  }
}

// C = A B, or C -= A B. It needs a packet for each column of A.
template <class Update, class N>
__device__ inline void multiply(Sheet<N> a, Sheet<N> b, Sheet<N> c, Strip<Packet<N>> packets) {
  // This would change the order of the terms of a complex product.
  if (c.cols < c.rows && !is_complex<N>) {
    const Sheet<N> first = b.transposed();
    b = a.transposed(), a = first, c = c.transposed();
  }
  a.rows = c.rows;
#pragma unroll 1
  for (int top = 0; top < c.rows; top += panel) {
    share_writes(a.cols, [&](int k) { packets[k].entries = read_panel(a, top, k); });
    share(c.cols, [&](int j) {
      Panel<N> x{};
      if constexpr (std::is_same_v<Update, Assign>) {
        accumulate(x, packets, b, j, a.cols, Add{});
      } else {
        x = read_panel(c, top, j);
        accumulate(x, packets, b, j, a.cols, Update{});
      }
      write_panel(x, c, top, j);
    });
  }
  sync();
}

// L X = B with a thread for each column of B. It needs a packet for each row of L.
template <class N>
__device__ inline void solve_by_columns(Sheet<N> l, bool unit_diagonal, Sheet<N> b,
                                        Strip<Packet<N>> packets) {
  const int n = l.rows;
#pragma unroll 1
  for (int top = 0; top < n; top += panel) {
    // The reciprocal of a diagonal entry takes its place.
    share_writes(least(top + panel, n), [&](int k) {
      packets[k].entries = read_panel(l, top, k);
      if (k < top) return;
      Divisor<N> divisor{1, constant<N>(1)};
      if (!unit_diagonal) divisor = Divisor<N>::of(l(k, k));
      packets[k].entries[k - top] = divisor.inverse, packets[k].spare = divisor.prescale;
    });
    share(b.cols, [&](int j) {
      Panel<N> x = read_panel(b, top, j);
      accumulate(x, packets, b, j, top, Subtract{});
      LACLI_FOR (t, 0, panel) {
        if (top + t >= n) break;
        const Packet<N> column = packets[top + t];
        x[t] = Divisor<N>{column.spare, column.entries[t]}.divide(x[t]);
        LACLI_FOR (s, t + 1, panel) x[s] = mul_sub(column.entries[s], x[t], x[s]);
      }
      write_panel(x, b, top, j);
    });
  }
  sync();
}

// The same, with the same bits, with a thread for each row.
template <class N>
__device__ inline void solve_by_rows(Sheet<N> l, bool unit_diagonal, Sheet<N> b) {
  const int n = l.rows, i = least(rank(), n - 1);
  sync();
  Divisor<N> divisor{1, constant<N>(1)};
  if (!unit_diagonal) divisor = Divisor<N>::of(l(i, i));
#pragma unroll 1
  for (int j = 0; j < b.cols; ++j) {
    N x = rank() < n ? b(i, j) : constant<N>(0);
    each(
        0, n - 1, [&](int k) { return l(i, k); },
        [&](int k, N entry) {
          const N known = broadcast(divisor.divide(x), k);
          if (i > k) x = mul_sub(entry, known, x);
        });
    if (rank() < n) b(i, j) = divisor.divide(x);
  }
  sync();
}

// Whether a thread for each row is the faster way.
__host__ __device__ inline bool has_few_columns(int rows, int cols) {
  return cols == 1 || cols * 12 <= rows + 8;
}

// As lacli::cholesky. It needs a packet for each row.
template <class N>
__device__ inline int cholesky(Sheet<N> a, Strip<Packet<N>> packets) {
  using R = Real<N>;
  const int n = a.rows, i = rank();
  const Sheet<N> across = a.transposed();
  int failure = 0;
#pragma unroll 1
  for (int top = 0; top < n; top += panel) {
    share_writes(top, [&](int k) { packets[k].entries = read_panel(a, top, k); });
    // The row as far as its diagonal.
    const Sheet<N> own = across.block(0, 0, i < n ? i + 1 : 0, n);
    Panel<N> x = read_panel(own, top, i);
    if (top <= i && i < n) accumulate(x, packets, across, i, top, SubtractConjugate{});
    LACLI_FOR (t, 0, panel) {
      if (top + t >= n) break;
      if (unsigned(i - top) < panel) packets[top + t].entries[i - top] = x[t];
      sync();
      const Panel<N> column = packets[top + t].entries;
      const bool positive = real(column[t]) > 0;  // False for NaN too.
      if (!positive && !failure) failure = top + t + 1;
      const R pivot = root(positive ? real(column[t]) : R(1)), inverse = R(1) / pivot;
      x[t] = i == top + t ? N(pivot) : x[t] * inverse;
      LACLI_FOR (s, t + 1, panel) x[s] = conj_mul_sub(column[s] * inverse, x[t], x[s]);
    }
    write_panel(x, own, top, i);
  }
  sync();
  return failure;
}

// Finds the first of the rows of the candidates whose entry is largest. Returns false if that needs
// a closer look, here or in a squad that keeps in step. The row takes the place of the last eight
// bits of the size. They seldom decide, and a pivot is seldom near the ends of the range.
template <class N>
__device__ inline bool choose_pivot_quickly(N entry, int row, bool candidate, int& chosen) {
  using L = LimitsOf<N>;
  static_assert(most_threads <= 256);
  // Shifting drops the sign.
  const unsigned word = high_word(is_complex<N> ? abs1(entry * Real<N>(0.5)) : real(entry)) << 1;
  const unsigned key = candidate ? word & ~255u | 255 - row : 0, best = maximum(key);
  const unsigned lowest = high_word(L::small * 4) << 1, highest = high_word(L::large / 4) << 1;
  const bool close = key != best && (key ^ best) < 256;
  const bool extreme = best - lowest > highest - lowest;
  chosen = ~best & 255;
  return !anywhere(close || extreme);
}

template <class N>
__device__ inline int choose_pivot(N entry, int row, bool candidate) {
  const Real<N> size = pivot_size(entry);
  // Negative sizes are ordered too, once their bits have been inverted.
  const unsigned flip = size < 0 ? ~0u : 0, high = (high_word(size) | 1u << 31) ^ flip;
  candidate &= high == maximum(candidate ? high : 0);
  if constexpr (sizeof(size) == 8) {
    const unsigned low = unsigned(__double2loint(size)) ^ flip;
    candidate &= low == maximum(candidate ? low : 0);
  }
  return 255 - maximum(candidate ? 255u - row : 0);
}

// 1 / x, for an x that is far from the ends of the range.
template <class N>
__device__ inline N reciprocal_of_ordinary(N x) {
  if constexpr (is_complex<N>) {
    return conj(x) * quick_reciprocal(abs2(x));
  } else {
    return quick_reciprocal(x);
  }
}

// Factors the `width` columns from `left` on, and notes the pivots' rows in `others`. The rows stay
// where they are: an exchange only renumbers them. Each step moves the rest of a thread's panel one
// place to the front, so that one body serves several steps.
template <class N>
__device__ inline void factor_panel(Sheet<N> a, int left, int width, Strip<Packet<N>> packets,
                                    Strip<int> others) {
  const int i = rank();
  const bool open = left <= i && i < a.rows;
  Panel<N> x = read_panel(a.block(0, 0, a.rows, open ? left + width : 0).transposed(), left, i);
  int row = open ? i : -1, place = a.from(i, left).address, k = left;
  // Only the `live` first entries of a panel are still needed.
  const auto take_steps = [&](auto live, int count) {
    using Front = Run<N, live.value>;
    const auto eliminate = [&](int other, auto divide) {
      Front& packet = reinterpret_cast<Front&>(packets[k & 1]);
      Front front;
      LACLI_FOR (s, 0, live.value) front[s] = x[s];
      if (row == other) packet = front, others[k - left] = other;
      row = row == other ? k : row == k ? other : row;
      sync();
      const Front above = packet;
      const N multiplier = row > k ? divide(x[0], above[0]) : constant<N>(0);
      if (row >= 0) Sheet<N>::at(place) = row > k ? multiplier : x[0];
      LACLI_FOR (s, 1, live.value) x[s - 1] = mul_sub(multiplier, above[s], x[s]);
    };
#pragma unroll 1
    for (; count > 0; --count, ++k, place += a.right) {
      if (int other; choose_pivot_quickly(x[0], row, row >= k, other)) [[likely]] {
        eliminate(other, [](N entry, N pivot) { return entry * reciprocal_of_ordinary(pivot); });
      } else {
        eliminate(choose_pivot(x[0], row, row >= k), [](N entry, N pivot) {
          // A neighbour may be the cause, so an ordinary pivot gets the same bits as above.
          if (Divisor<N>::is_extreme(pivot)) return Divisor<N>::of(pivot).divide(entry);
          return entry * reciprocal_of_ordinary(pivot);
        });
      }
    }
  };
  const int end = least(left + width, a.rows - 1);
  take_steps(Size<panel>{}, width - panel / 2);
  take_steps(Size<panel / 2>{}, end - k);
  // The last row has no choice of pivot, and nothing below it.
  if (end < left + width && row >= 0) {
    Sheet<N>::at(place) = x[0];
    if (row == end) others[end - left] = end;
  }
}

// As lacli::lu, with a thread for each row and for each column. It needs a packet for each column,
// and at least `panel`.
template <class N>
__device__ inline void lu(Sheet<N> a, Sheet<Real<N>> pivots, Strip<Packet<N>> packets) {
  const int m = a.rows, n = a.cols, steps = least(m, n), own = rank();
  const Strip<int> others{packets.address + 2 * int(sizeof(Packet<N>))};
  sync();
  // The last row needs no panel of its own.
  if (own == 0 && m <= n) pivots(0, m - 1) = Real<N>(m - 1);
#pragma unroll 1
  for (int left = 0; left < least(m - 1, n); left += panel) {
    const int width = least(panel, steps - left), right = left + width;
    factor_panel(a, left, width, packets, others);
    sync();
    if (own < width) pivots(0, left + own) = Real<N>(others[own]);

    // A thread for each column makes the exchanges, and on the right finds the rows of U.
    const Sheet<N> band = a.block(left, 0, width, n);
    Panel<N> x{};
    if (own < n) {
      const Run<int, panel> rows = others.run(Size<panel>{}, 0);
      LACLI_FOR (t, 0, panel) {
        if (t >= width) break;
        x[t] = a(rows[t], own);
        a(rows[t], own) = band(t, own), band(t, own) = x[t];
      }
    }
    sync();
    if (right == n) break;
    if (right <= own && own < n) {
      LACLI_FOR (t, 1, panel) {
        if (t >= width) break;
        LACLI_FOR (s, 0, t) x[t] = mul_sub(band(t, left + s), x[s], x[t]);
      }
      write_panel(x, band, 0, own);
      if (right < m) packets[own].entries = x;
    }
    sync();

    if (right <= own && own < m) {
      LACLI_FOR (s, 0, panel) x[s] = a(own, left + s);
      const auto updated = [&](int j) {
        const Panel<N> u = packets[j].entries;
        N entry = a(own, j);
        LACLI_FOR (s, 0, panel) entry = mul_sub(x[s], u[s], entry);
        return entry;
      };
      each(right, n, updated, [&](int j, N entry) { a(own, j) = entry; });
    }
  }
  sync();
}

}  // namespace lacli::cuda::squad
