#include "algorithms/lu.hpp"
#include "cuda/kernels/factorizations.hpp"
#include "cuda/kernels/team.cuh"

namespace lacli::cuda {
namespace {

// The largest order that is not halved.
constexpr int leaf = 64;

// Where to halve: at a multiple of 32, which keeps the tiles of the products full.
int half_of(int n) { return divide_up(n / 2, 32) * 32; }

}  // namespace

template <class S>
void Direct<S>::solve_lower(Batch<S> l, bool unit_diagonal, Batch<S> b, bool conjugate) {
  const int n = l.rows;
  if (n > leaf) {
    const int half = half_of(n);
    const Batch<S> upper = b.block(0, 0, half, b.cols), lower = b.from(half, 0);
    solve_lower(l.block(0, 0, half, half), unit_diagonal, upper, conjugate);
    Products<S>::multiply(l.block(half, 0, n - half, half), upper, lower, {true, conjugate});
    return solve_lower(l.from(half, half), unit_diagonal, lower, conjugate);
  }
  // A team takes a strip of B, and L without its upper triangle.
  const int width = least(b.cols, sizeof(S) > 8 ? 32 : 64),
            strips = divide_up(b.cols, greatest(width, 1));
  SharedMemory shared;
  shared.add_vector<Divisor<S>>(n);
  shared.add_vector<S>(n * (n + 1) / 2);
  shared.try_matrix<S>(n, width);
  const auto kernel = [=] __device__(char* memory) {
    Team team(memory);
    const int lane = blockIdx.x / strips, left = blockIdx.x % strips * width;
    const Vector<Divisor<S>> diagonal = team.vector<Divisor<S>>(n);
    S* const packed = team.vector<S>(n * (n + 1) / 2).data;
    const auto entry = [&](int i, int j) {
      return conjugate ? conj(l(lane, i, j)) : l(lane, i, j);
    };
    const Share warp = team.warp(), rows{team.rank / warp_size, team.size / warp_size};
    for (int j = warp.rank; j < n; j += warp.size) {
      rows.each(
          0, n, [&](int i) { return j < i ? entry(i, j) : constant<S>(0); },
          [&](int i, S x) {
            if (j < i) packed[i * (i - 1) / 2 + j] = x;
          });
    }
    for (int i = team.rank; i < n; i += team.size) {
      diagonal[i] = Divisor<S>::of(unit_diagonal ? constant<S>(1) : entry(i, i));
    }
    const Matrix<S> strip = b[lane].columns(left, least(width, b.cols - left));
    const Matrix<S> x = team.stage(strip, true);
    team.each_column(x, [&](Vector<S> column, int, Share share) {
      for (int i = 0; i < n; ++i) {
        const S* const row = packed + i * (i - 1) / 2;
        const S known = share.sum<S>(least(i, column.size),
                                     [&](int k, S sum) { return mul_add(row[k], column[k], sum); });
        // The thread that will read this entry writes it.
        if (column.size && share.rank == (i & (share.size - 1))) {
          column[i] = diagonal[i].divide(column[i] - known);
        }
      }
    });
    team.unstage(x, strip);
  };
  launch("solve_lower", std::int64_t(Session::current().count) * strips, team_size(n, width),
         shared.bytes, kernel);
}

template <class S>
void Direct<S>::cholesky(Batch<S> a, Batch<R> failure, int offset) {
  const int n = a.rows;
  if (n > leaf) {
    const int half = half_of(n);
    const Batch<S> corner = a.block(0, 0, half, half), below = a.block(half, 0, n - half, half);
    cholesky(corner, failure, offset);
    solve_lower(corner, false, below.transposed(), true);
    Products<S>::multiply(below, below.transposed(), a.from(half, half), {true, false, true, true});
    return cholesky(a.from(half, half), failure, offset + half);
  }
  SharedMemory shared;
  shared.try_matrix<S>(n, n);
  const auto kernel = [=] __device__(char* memory) {
    Team team(memory);
    const int lane = blockIdx.x, i = team.rank;
    const Matrix<S> l = team.stage(a[lane], true);
    int failed = 0;
    // Left-looking, with a thread for each row.
    for (int k = 0; k < n; ++k) {
      const bool active = k <= i && i < n;
      S x = active ? l(i, k) : constant<S>(0);
      if (active) {
#pragma unroll 4
        for (int j = 0; j < k; ++j) x = conj_mul_sub(l(k, j), l(i, j), x);
      }
      if (i == k) l(k, k) = x;
      team.sync();
      const R square = real(l(k, k));
      if (!(square > 0) && !failed) failed = k + 1;
      const R pivot = root(square > 0 ? square : R(1));
      if (active && i > k) l(i, k) = x * (R(1) / pivot);
      team.sync();
      if (i == k) l(k, k) = S(pivot);
    }
    if (i == 0 && failed && failure.number(lane) == 0) failure.number(lane) = R(offset + failed);
    team.unstage(l, a[lane]);
  };
  launch("cholesky", Session::current().count, power_of_two_above(greatest(n, warp_size)),
         shared.bytes, kernel);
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

// A warp for each matrix and a thread for each row. Exchanging rows only renumbers them.
template <class S>
void Direct<S>::lu_in_registers(Batch<S> a, Batch<R> pivots, int offset) {
  SharedMemory shared;
  shared.add_vector<S>(2 * warp_size);
  shared.try_matrix<S>(a.rows, a.cols);
  const auto kernel = [=] __device__(char* memory) {
    Team team(memory);
    const int lane = blockIdx.x;
    S* const broadcast =
        static_cast<S*>(__builtin_assume_aligned(team.vector<S>(2 * warp_size).data, 16));
    const Matrix<S> staged = team.stage(a[lane], true);
    const bool present = team.rank < a.rows;
    int row = team.rank, chosen = 0;
    S x[warp_size];
    LACLI_UNROLL
    for (int j = 0; j < warp_size; ++j)
      x[j] = present && j < a.cols ? staged(row, j) : constant<S>(0);
    LACLI_UNROLL
    for (int k = 0; k < warp_size; ++k) {
      if (k >= pivots.cols) break;
      const R size = present && row >= k ? larger(pivot_size(x[k]), R(0)) : R(-1);
      const int other = warp_choice(size, row);
      if (team.rank == k) chosen = other;
      row = row == other ? k : row == k ? other : row;
      S* const above = broadcast + k % 2 * warp_size;
      if (row == k) {
        LACLI_UNROLL
        for (int j = k & -2; j < warp_size; ++j) above[j] = x[j];
      }
      __syncwarp();
      if (row > k) {
        x[k] = Divisor<S>::of(above[k]).divide(x[k]);
        LACLI_UNROLL
        for (int j = k + 1; j < warp_size; ++j) x[j] = mul_sub(x[k], above[j], x[j]);
      }
    }
    if (team.rank < pivots.cols) pivots(lane, 0, team.rank) = R(offset + chosen);
    LACLI_UNROLL
    for (int j = 0; j < warp_size; ++j) {
      if (present && j < a.cols) staged(row, j) = x[j];
    }
    team.unstage(staged, a[lane]);
  };
  launch<warp_size>("lu_in_registers", Session::current().count, warp_size, shared.bytes, kernel);
}

template <class S>
void Direct<S>::lu(Batch<S> a, Batch<R> pivots, int offset) {
  const int m = a.rows, n = a.cols, steps = pivots.cols;
  if constexpr (!is_complex<S>) {
    if (greatest(m, n) <= warp_size) return lu_in_registers(a, pivots, offset);
  }
  if (n > (m > leaf ? leaf / 2 : leaf)) {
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
