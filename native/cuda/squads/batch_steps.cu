// The triangular solves, Cholesky and LU of the batch route. They halve a matrix until a squad can
// take the pieces. A block is one squad, also if it has only one warp.
#define LACLI_SQUADS in_block

#include <utility>

#include "cuda/kernels/factorizations.hpp"
#include "cuda/kernels/team.cuh"
#include "cuda/squads/direct.cuh"

namespace lacli::cuda {
namespace {

// The largest order that is not halved.
template <class S>
constexpr int leaf = sizeof(S) == 16 ? 32 : 64;

// Where to halve: at a multiple of 32, which keeps the tiles of the products full.
int half_of(int n) { return divide_up(n / 2, 32) * 32; }

// The shared memory of a block that is one squad.
template <class S>
struct Layout {
  int bytes = squad_exchange_bytes;

  // These return places relative to the start of the memory.
  squad::Sheet<S> sheet(int rows, int cols) {
    const int down = (cols | 1) * sizeof(S);
    return {take(rows * down), rows, cols, down, sizeof(S)};
  }
  squad::Strip<squad::Packet<S>> packets(int count) {
    return {take(count * sizeof(squad::Packet<S>))};
  }

 private:
  int take(int more) { return std::exchange(bytes, bytes + divide_up(more, 16) * 16); }
};

template <class Place>
__device__ inline Place within(char* memory, Place place) {
  place.address += shared_address(memory);
  return place;
}

// Calls move(entry of the sheet, entry of A), in the order of A's memory.
template <class S, class Move>
__device__ inline void pair_entries(squad::Sheet<S> sheet, Matrix<S> a, Move move) {
  if (a.cols == 1 || (a.rows > 1 && !a.runs_along_rows()))
    a = a.transposed(), sheet = sheet.transposed();
  const int shift = least(32 - __clz(a.cols - 1), 31 - __clz(squad::size()));
  if (squad::rank() >> shift >= squad::size() >> shift) return;
#pragma unroll 1
  for (int j = squad::rank() & ((1 << shift) - 1); j < a.cols; j += 1 << shift) {
#pragma unroll 4
    for (int i = squad::rank() >> shift; i < a.rows; i += squad::size() >> shift) {
      move(sheet(i, j), a(i, j));
    }
  }
}

template <class S>
__device__ inline void start_staging(squad::Sheet<S> sheet, Matrix<S> a) {
  pair_entries(sheet, a, [](S& to, const S& from) { start_copy(to, from); });
}

template <class S>
__device__ inline void unstage(squad::Sheet<S> sheet, Matrix<S> a) {
  pair_entries(sheet, a, [](S from, S& to) { to = from; });
}

int whole_warps(int threads) { return divide_up(threads, warp_size) * warp_size; }

}  // namespace

template <class S>
void Direct<S>::solve_lower(Batch<S> l, bool unit_diagonal, Batch<S> b, bool conjugate) {
  const int n = l.rows;
  if (n > leaf<S>) {
    const int half = half_of(n);
    const Batch<S> upper = b.block(0, 0, half, b.cols), lower = b.from(half, 0);
    solve_lower(l.block(0, 0, half, half), unit_diagonal, upper, conjugate);
    Products<S>::multiply(l.block(half, 0, n - half, half), upper, lower, {true, conjugate});
    return solve_lower(l.from(half, half), unit_diagonal, lower, conjugate);
  }
  // A squad takes a strip of B.
  if (b.cols == 0) return;
  const int strips = divide_up(b.cols, sizeof(S) == 4 ? 128 : 64),
            width = divide_up(b.cols, strips);
  Layout<S> layout;
  const auto l_place = layout.sheet(n, n), x_place = layout.sheet(n, width);
  const auto packets = layout.packets(n);
  const auto kernel = [=] __device__(char* memory) {
    const int lane = blockIdx.x / strips, left = blockIdx.x % strips * width;
    const Matrix<S> strip = b[lane].columns(left, least(width, b.cols - left));
    const auto factor = within(memory, l_place),
               x = within(memory, x_place).block(0, 0, n, strip.cols);
    start_staging(factor, l[lane]), start_staging(x, strip);
    finish_copies();
    if (is_complex<S> && conjugate) change_entries(factor, [](S entry) { return conj(entry); });
    if (squad::has_few_columns(n, x.cols)) {
      squad::solve_by_rows(factor, unit_diagonal, x);
    } else {
      squad::solve_by_columns(factor, unit_diagonal, x, within(memory, packets));
    }
    unstage(x, strip);
  };
  launch<squad::most_threads>("solve_lower", std::int64_t(Session::current().count) * strips,
                              whole_warps(greatest(n, width)), layout.bytes, kernel);
}

template <class S>
void Direct<S>::cholesky(Batch<S> a, Batch<R> failure, int offset) {
  const int n = a.rows;
  if (n > leaf<S>) {
    const int half = half_of(n);
    const Batch<S> corner = a.block(0, 0, half, half), below = a.block(half, 0, n - half, half);
    cholesky(corner, failure, offset);
    solve_lower(corner, false, below.transposed(), true);
    Products<S>::multiply(below, below.transposed(), a.from(half, half), {true, false, true, true});
    return cholesky(a.from(half, half), failure, offset + half);
  }
  Layout<S> layout;
  const auto place = layout.sheet(n, n);
  const auto packets = layout.packets(n);
  const auto kernel = [=] __device__(char* memory) {
    const int lane = blockIdx.x;
    const auto l = within(memory, place);
    start_staging(l, a[lane]);
    finish_copies();
    const int failed = squad::cholesky(l, within(memory, packets));
    if (squad::is_leader() && failed && failure.number(lane) == 0)
      failure.number(lane) = R(offset + failed);
    unstage(l, a[lane]);
  };
  launch<squad::most_threads>("cholesky", Session::current().count, whole_warps(n), layout.bytes,
                              kernel);
}

template <class S>
void Direct<S>::exchange_rows(Batch<S> a, Batch<R> pivots, int offset) {
  each_index("exchange_rows", a.cols, [=] __device__(int lane, int j) {
    const Vector<S> column = a[lane].col(j);
    for (int k = 0; k < pivots.cols; ++k) {
      exchange(column[k], column[int(pivots(lane, 0, k)) - offset]);
    }
  });
}

// The first of the largest candidates of a warp. One instruction compares 32 bits across it, and
// numbers are ordered as their bits are once the negative ones have had theirs inverted.
template <class R>
__device__ inline int warp_choice(R size, int row) {
  std::int64_t bits =
      sizeof(R) == 4 ? std::int64_t(__float_as_int(size)) << 32 : __double_as_longlong(size);
  if (bits < 0) bits ^= INT64_MAX;
  const int high = bits >> 32;
  bool best = high == __reduce_max_sync(whole_warp, high);
  if (sizeof(R) == 8) {
    const unsigned low = best ? unsigned(bits) : 0;
    best = best & (low == __reduce_max_sync(whole_warp, low));
  }
  return __reduce_min_sync(whole_warp, best ? row : INT32_MAX);
}

// Returns false if A is too large for that.
template <class S>
bool Direct<S>::lu_in_squads(Batch<S> a, Batch<R> pivots, int offset) {
  if (a.rows > squad::most_threads) return false;
  Layout<S> layout;
  const auto place = layout.sheet(a.rows, a.cols);
  const auto pivot_place = layout.sheet(1, pivots.cols);
  const auto packets = layout.packets(greatest(a.cols, squad::panel));
  if (layout.bytes > Session::current().device.shared_limit) return false;
  const auto kernel = [=] __device__(char* memory) {
    const int lane = blockIdx.x;
    const auto x = within(memory, place);
    const auto chosen = within(memory, pivot_place).real_parts();
    start_staging(x, a[lane]);
    finish_copies();
    squad::lu(x, chosen, within(memory, packets));
    squad::share(pivots.cols, [&](int k) { pivots(lane, 0, k) = chosen(0, k) + R(offset); });
    unstage(x, a[lane]);
  };
  launch<squad::most_threads>("lu", Session::current().count, whole_warps(greatest(a.rows, a.cols)),
                              layout.bytes, kernel);
  return true;
}

template <class S>
void Direct<S>::lu(Batch<S> a, Batch<R> pivots, int offset) {
  const int m = a.rows, n = a.cols, steps = pivots.cols;
  if (n > (m > leaf<S> ? 32 : leaf<S>)) {
    const int half = least(half_of(n), m);
    const Batch<S> left = a.columns(0, half), right = a.from(0, half);
    const Batch<S> upper = right.block(0, 0, half, n - half);
    lu(left, pivots.columns(0, half), offset);
    exchange_rows(right, pivots.columns(0, half), offset);
    solve_lower(left.block(0, 0, half, half), true, upper);
    if (half == m) return;
    Products<S>::multiply(left.from(half, 0), upper, right.from(half, 0), {true});
    lu(right.from(half, 0), pivots.from(0, half), offset + half);
    return exchange_rows(left.from(half, 0), pivots.from(0, half), offset + half);
  }
  if (lu_in_squads(a, pivots, offset)) return;
  SharedMemory shared;
  const bool fits = shared.try_matrix<S>(m, n);
  const auto kernel = [=] __device__(char* memory) {
    Team team(memory);
    const int lane = blockIdx.x;
    const Matrix<S> x = team.stage(a[lane], fits);
    for (int k = 0; k < steps; ++k) {
      R best = -1;
      int row = k;
      team.warp().each(
          k, m, [&](int i) { return pivot_size(x(i, k)); },
          [&](int i, R size) {
            if (size > best) best = size, row = i;
          });
      const int other = warp_choice(best, row);
      const Divisor<S> pivot = Divisor<S>::of(x(other, k));
      team.sync();
      if (team.rank == 0) pivots(lane, 0, k) = R(offset + other);
      for (int j = team.rank; j < n; j += team.size) exchange(x(k, j), x(other, j));
      team.sync();
      const Vector<S> above = x.row(k).from(k + 1);
      team.each_column(x.from(k + 1, k + 1).transposed(), [&](Vector<S> rest, int i, Share share) {
        const bool present = k + 1 + i < m;
        const S factor = present ? pivot.divide(x(k + 1 + i, k)) : constant<S>(0);
        __syncwarp();
        if (present && share.rank == 0) x(k + 1 + i, k) = factor;
        share.assign(rest, [&](int j) { return mul_sub(factor, above[j], rest[j]); });
      });
      team.sync();
    }
    team.unstage(x, a[lane]);
  };
  launch("lu", Session::current().count, team_size(m, n), shared.bytes, kernel);
}

LACLI_FOR_EACH_DTYPE(Direct)

}  // namespace lacli::cuda
