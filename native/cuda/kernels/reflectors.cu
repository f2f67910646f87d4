#include "algorithms/householder.hpp"
#include "algorithms/tiles.hpp"
#include "cuda/kernels/entries.hpp"
#include "cuda/kernels/factorizations.hpp"
#include "cuda/kernels/hermitian_update.cuh"
#include "cuda/kernels/instructions.cuh"
#include "cuda/kernels/team.cuh"

namespace lacli::cuda {
namespace {

// As lacli::make_reflector, which does the work on (x₀, ‖tail‖). Leaves all of v in `buffer`.
template <class S>
__device__ S make_reflector(const Team& team, Vector<S> x, Vector<S> buffer) {
  using R = Real<S>;
  using L = LimitsOf<S>;
  S* const v = buffer.data;
  team.assign(buffer.slice(0, x.size), [&](int i) { return x[i]; });
  team.sync();
  const Share warp = team.warp();
  R factor = 1;
  const auto tail_square = [&] {
    return warp.sum<R>(x.size - 1, [&](int i, R sum) { return add_abs2(v[i + 1] * factor, sum); });
  };
  R square = tail_square();
  if (const R all = add_abs2(v[0], square); all < L::small_square || all > L::large_square) {
    R largest = 0;
    for (int i = warp.rank; i < x.size; i += warp.size) largest = larger(largest, binade(v[i]));
    factor = unit_scale(warp_max(largest));
    square = tail_square();
  }
  const S alpha = v[0] * factor;
  S pair[2] = {alpha, S(root(square))};
  const S tau = lacli::make_reflector(Vector<S>{pair, 2});
  const S inverse_gap = is_zero(tau) ? tau : reciprocal(alpha - pair[0]);
  team.sync();
  for (int i = team.rank; i < x.size; i += team.size) {
    v[i] = i == 0 ? constant<S>(1) : v[i] * factor * inverse_gap;
    x[i] = i == 0 ? pair[0] * (factor == 1 ? factor : 1 / factor) : v[i];
  }
  team.sync();
  return tau;
}

// x = (I - τ v vᴴ) x, by the threads that share x.
template <class S, class Entry>
__device__ inline void reflect_column(Share share, Entry v, S tau, Vector<S> x) {
  const S weight =
      tau * share.sum<S>(x.size, [&](int i, S sum) { return conj_mul_add(v(i), x[i], sum); });
  share.assign(x, [&](int i) { return mul_sub(v(i), weight, x[i]); });
}

template <bool Conjugated = false, class S>
__device__ void reflect(const Team& team, Vector<S> buffer, S tau, Matrix<S> x) {
  const S* const v = buffer.data;
  team.each_column(x, [&](Vector<S> column, int, Share share) {
    reflect_column(share, [&](int i) { return Conjugated ? conj(v[i]) : v[i]; }, tau, column);
  });
  team.sync();
}

template <class S>
__device__ S reduce_column(const Team& team, Matrix<S> a, Vector<S> buffer) {
  const S tau = make_reflector(team, a.col(0), buffer);
  reflect(team, buffer, conj(tau), a.from(0, 1));
  return tau;
}

// A = A - p qᵀ - q pᵀ and then w = A v, for a symmetric A in global memory. A thread takes a part
// of one column. The first warp begins `skew` entries before A, which is at a cache line if the
// rows of the whole matrix are. `sums` has room for each thread and each column.
__device__ void update_and_multiply(const Team& team, Matrix<float> a, int skew, const float* p,
                                    const float* q, const float* v, float* sums, float* w) {
  if (!a.runs_along_rows()) a = a.transposed();
  const int n = a.rows, down = a.down;
  const int width = least(divide_up(n + skew, warp_size) * warp_size, team.size);
  const int parts = team.size / width, part = team.rank / width, height = divide_up(n, parts);
  for (int j = team.rank % width - skew; j < n && part < parts; j += width) {
    if (j < 0) continue;
    const float pj = p[j], qj = q[j];
    float sum = 0;
    float* next = static_cast<float*>(global_pointer(a.at(part * height, j)));
    const auto take = [&](auto count, int top) {
      float x[count.value];
      LACLI_FOR (k, 0, count.value) x[k] = *advance(next, k * down);
      LACLI_FOR (k, 0, count.value) {
        *advance(next, k * down) = x[k] = hermitian_update(x[k], p[top + k], q[top + k], pj, qj);
        sum = mul_add(x[k], v[top + k], sum);
      }
      next = advance(next, count.value * down);
    };
    const int end = least(n, (part + 1) * height);
    int top = part * height;
#pragma unroll 1
    for (; top + 8 <= end; top += 8) take(Size<8>{}, top);
    for_strips<4>(top, end, take);
    sums[part * n + j] = sum;
  }
  team.sync();
  for (int j = team.rank; j < n; j += team.size) {
    float sum = sums[j];
    for (int other = 1; other < parts; ++other) sum += sums[other * n + j];
    w[j] = sum;
  }
}

}  // namespace

// Runs reduce(team, lane, matrix, buffer) on each matrix, with a buffer of `buffer_size` entries.
template <class S, class Reduce>
struct Reduction {
  Batch<S> a;
  Reduce reduce;
  int buffer_size;
  bool fits;

  __device__ void operator()(char* memory) const {
    Team team(memory);
    const Vector<S> buffer = team.vector<S>(buffer_size);
    // Compiled twice, since addresses that are known to be shared are much cheaper.
    if (!fits) return reduce(team, blockIdx.x, a[blockIdx.x], buffer);
    const Matrix<S> x = team.stage(a[blockIdx.x], true);
    reduce(team, blockIdx.x, x, buffer);
    team.unstage(x, a[blockIdx.x]);
  }
};

template <class S, class Reduce>
void launch_reduction(const char* name, Batch<S> a, int buffer_size, Reduce reduce) {
  SharedMemory shared;
  shared.add_vector<S>(buffer_size);
  const bool fits = shared.try_matrix<S>(a.rows, a.cols);
  launch(name, Session::current().count, team_size(a.rows, a.cols), shared.bytes,
         Reduction<S, Reduce>{a, reduce, buffer_size, fits});
}

template <class S>
void Reflectors<S>::qr(Batch<S> a, Batch<S> tau) {
  launch_reduction("qr", a, a.rows,
                   [=] __device__(const Team& team, int lane, Matrix<S> x, Vector<S> v) {
                     for (int k = 0; k < tau.cols; ++k) {
                       const S factor = reduce_column(team, x.from(k, k), v);
                       if (team.rank == 0) tau(lane, 0, k) = factor;
                     }
                   });
}

template <class S>
void Reflectors<S>::hessenberg(Batch<S> a, int low, int high, Batch<S> tau) {
  launch_reduction("hessenberg", a, a.rows,
                   [=] __device__(const Team& team, int lane, Matrix<S> x, Vector<S> v) {
                     for (int k = 0; k < tau.cols; ++k) {
                       S factor = constant<S>(0);
                       if (const int size = high - k - 1; k >= low && size > 0) {
                         factor = reduce_column(team, x.block(k + 1, k, size, x.cols - k), v);
                         // (A H)ᵀ = (I - τ conj(v) vᵀ) Aᵀ
                         reflect<true>(team, v, factor, x.block(0, k + 1, high, size).transposed());
                       }
                       if (team.rank == 0) tau(lane, 0, k) = factor;
                     }
                   });
}

// Both triangles are kept, so that every thread has a whole column to work on.
template <class S>
void Reflectors<S>::tridiagonalize(Batch<S> a, Batch<R> d, Batch<R> e, Batch<S> tau) {
  const int n = a.rows, sums = sizeof(S) == 4 ? greatest(n, team_size(n, n)) : 0;
  launch_reduction(
      "tridiagonalize", a, 4 * n + sums,
      [=] __device__(const Team& team, int lane, Matrix<S> x, Vector<S> buffer) {
        const auto each_upper_entry = [&](auto visit) {
          for (int i = team.rank / warp_size; i < n; i += team.size / warp_size) {
            for (int j = i + 1 + team.warp().rank; j < n; j += warp_size) visit(i, j);
          }
          team.sync();
        };
        each_upper_entry([&](int i, int j) { x(i, j) = conj(x(j, i)); });
        // Hᴴ A H = A - v wᴴ - w vᴴ, with w = τ A v - |τ|² (vᴴ A v) v / 2. The pass that multiplies
        // by one step's v makes the update of the step before, whose vectors start a row higher.
        team.assign(buffer, [](int) { return constant<S>(0); });
        team.sync();
        for (int k = 0; k < n; ++k) {
          S *const v = buffer.data + k % 2 * 2 * n, *const w = v + n;
          const S *const old_v = buffer.data + (k + 1) % 2 * 2 * n, *const old_w = old_v + n;
          const auto updated = [&](S entry, int i, S vj, S wj) {
            return hermitian_update(entry, old_v[i], old_w[i], vj, wj);
          };
          const Vector<S> first = x.col(k).from(k);
          team.assign(first, [&](int i) { return updated(first[i], i, old_v[0], old_w[0]); });
          team.sync();
          if (k + 1 == n) break;
          const S t = make_reflector(team, first.from(1), Vector<S>{v, n});
          if (team.rank == 0) tau(lane, 0, k) = t;
          const Matrix<S> rest = x.from(k + 1, k + 1);
          // A row is the conjugate of the column.
          const auto pass_over = [&](Vector<S> line, int j, Share share, bool is_row) {
            const S vj = line.size ? old_v[j + 1] : S{}, wj = line.size ? old_w[j + 1] : S{};
            S product = constant<S>(0);
            share.each(
                0, line.size, [&](int i) { return is_row ? conj(line[i]) : line[i]; },
                [&](int i, S entry) {
                  entry = updated(entry, i + 1, vj, wj);
                  line[i] = is_row ? conj(entry) : entry;
                  product = conj_mul_add(entry, v[i], product);
                });
            product = warp_sum(product, share.size);
            if (line.size && share.rank == 0) w[j] = product;
          };
          if (__isShared(x.data)) {
            team.each_column(rest, [&](Vector<S> column, int j, Share share) {
              pass_over(column, j, share, false);
            });
          } else if constexpr (sizeof(S) == 4) {
            update_and_multiply(team, rest, (k + 1) % warp_size, old_v + 1, old_w + 1, v,
                                buffer.data + 4 * n, w);
          } else {
            // Wider entries outgrow the cache. A warp follows the memory, and turning round at each
            // step finds the last lines still there.
            const bool by_rows = x.runs_along_rows();
            for (int count = team.rank / warp_size; count < rest.rows;
                 count += team.size / warp_size) {
              const int j = k % 2 ? rest.rows - 1 - count : count;
              pass_over(by_rows ? rest.row(j) : rest.col(j), j, team.warp(), by_rows);
            }
          }
          team.sync();
          const int size = n - k - 1;
          const S form =
              team.warp().sum<S>(size, [&](int i, S sum) { return conj_mul_add(v[i], w[i], sum); });
          const R correction = abs2(t) * real(form) * R(0.5);
          team.sync();
          // A change of phase leaves one diagonal entry as it is.
          for (int i = team.rank; i < size; i += team.size) {
            w[i] = size == 1 ? constant<S>(0) : mul_sub(correction, v[i], w[i] * t);
          }
          team.sync();
        }
        each_upper_entry([&](int i, int j) { x(i, j) = constant<S>(0); });
        for (int k = team.rank; k < n; k += team.size) {
          x(k, k) = S(d(lane, 0, k) = real(x(k, k)));
          if (k + 1 < n) e(lane, 0, k) = real(x(k + 1, k));
        }
      });
}

template <class S>
void Reflectors<S>::bidiagonalize(Batch<S> a, Batch<R> d, Batch<R> e, Batch<S> tau_left,
                                  Batch<S> tau_right) {
  launch_reduction("bidiagonalize", a, a.rows,
                   [=] __device__(const Team& team, int lane, Matrix<S> x, Vector<S> v) {
                     // Reducing a row is reducing a column of the transpose.
                     for (int step = 0; step < 2 * x.cols - 1; ++step) {
                       const int k = step / 2;
                       const bool row = step % 2;
                       const Matrix<S> rest = row ? x.from(k, k + 1).transposed() : x.from(k, k);
                       const S factor = reduce_column(team, rest, v);
                       if (team.rank != 0) continue;
                       (row ? tau_right(lane, 0, k) : tau_left(lane, 0, k)) = factor;
                       (row ? e(lane, 0, k) : d(lane, 0, k)) = real(rest(0, 0));
                     }
                   });
}

// The product of some reflectors is I - V T Vᴴ, where T⁻¹ is the upper triangle of Vᴴ V with 1 / τ
// on its diagonal (Puglisi, SIAM J. Sci. Stat. Comput. 13, 1992). Scaling its rows by τ makes that
// diagonal 1. So all the work is in products and a triangular solve.
template <class S>
void apply_q_in_blocks(Batch<S> v, Batch<S> tau, Batch<S> x, Product product) {
  constexpr int block = 64;
  const bool form = product == Product::on_identity, adjoint = product == Product::adjoint;
  const int m = x.rows, count = form ? least(tau.cols, x.cols) : tau.cols;
  const int widest = least(block, count);
  const Batch<S> whole = Batch<S>::row_major(m, widest), weighted = Batch<S>::row_major(m, widest);
  const Batch<S> gram = Batch<S>::row_major(widest, widest);
  const Batch<S> weights = Batch<S>::row_major(widest, x.cols);
  if (form) Entries<S>::set_identity(x);
  for (int done = 0, blocks = divide_up(count, block); done < blocks; ++done) {
    const int top = (adjoint ? done : blocks - 1 - done) * block, width = least(block, count - top);
    const Batch<S> own = whole.block(0, 0, m - top, width),
                   left = weighted.block(0, 0, m - top, width);
    scan(
        "apply_q", own, Peaks<Real<S>, 1>{},
        [=] __device__(int lane, int i, int k) {
          return i > k ? v(lane, top + i, top + k) : constant<S>(i == k);
        },
        [=] __device__(int lane, int i, int k, S entry, Real<S>*) {
          const S factor = tau(lane, 0, top + k);
          own(lane, i, k) = entry,
                       left(lane, i, k) = conj(entry) * (adjoint ? conj(factor) : factor);
        });
    // These reflectors leave the columns of the identity before them alone.
    const Batch<S> rest = x.from(top, form ? top : 0);
    const Batch<S> t = gram.block(0, 0, width, width), w = weights.block(0, 0, width, rest.cols);
    Products<S>::multiply(left.transposed(), own, t);
    Products<S>::multiply(left.transposed(), rest, w);
    Direct<S>::solve_lower(adjoint ? t : t.reversed(), true, adjoint ? w : w.rows_reversed());
    Products<S>::multiply(own, w, rest, {.subtract = true});
  }
}

// The columns of X are independent, so a team takes a strip of them that fits in shared memory.
template <class S>
void Reflectors<S>::apply_q(Batch<S> v, Batch<S> tau, Batch<S> x, Product product) {
  const bool form = product == Product::on_identity, adjoint = product == Product::adjoint;
  const int m = x.rows, count = tau.cols;
  if (m == 0 || x.cols == 0) return;
  if (m >= 56 && least(count, x.cols) >= 32) return apply_q_in_blocks(v, tau, x, product);
  // Whole reflectors, each in one piece.
  const Batch<S> vectors = Batch<S>::column_major(m, count);
  assign("apply_q", vectors, [=] __device__(int lane, int i, int k) {
    return i > k ? v(lane, i, k) : constant<S>(i == k);
  });
  int width = 32;
  while (width > 1 && std::size_t(m) * width * sizeof(S) > (36 << 10)) width /= 2;
  width = least(width, x.cols);
  const int strips = divide_up(x.cols, width);
  SharedMemory shared;
  const bool fits = shared.try_matrix<S>(m, width);
  const auto kernel = [=] __device__(char* memory) {
    Team team(memory);
    const int lane = blockIdx.x / strips, left = blockIdx.x % strips * width;
    const Matrix<S> strip = x[lane].columns(left, least(width, x.cols - left));
    const auto reflect_all = [&](Matrix<S> staged) {
      if (form)
        team.assign_entries(staged, [&](int i, int j) { return constant<S>(i == left + j); });
      team.sync();
      // Reflector k leaves the columns of the identity before k alone.
      const int last = (form ? least(count, left + strip.cols) : count) - 1;
      team.each_column(staged, [&](Vector<S> column, int, Share share) {
        for (int step = 0; step <= last; ++step) {
          const int k = adjoint ? step : last - step;
          const S factor = adjoint ? conj(tau(lane, 0, k)) : tau(lane, 0, k);
          const S* const reflector = &vectors(lane, k, k);
          reflect_column(share, [&](int i) { return reflector[i]; }, factor, column.from(k));
          __syncwarp();
        }
      });
    };
    if (!fits) return reflect_all(strip);
    const Matrix<S> staged = form ? team.matrix<S>(m, strip.cols) : team.stage(strip, true);
    reflect_all(staged);
    team.unstage(staged, strip);
  };
  launch("apply_q", std::int64_t(Session::current().count) * strips,
         least(2 * team_size(m, width), warp_size * power_of_two_above(width)), shared.bytes,
         kernel);
}

LACLI_FOR_EACH_DTYPE(Reflectors)

}  // namespace lacli::cuda
