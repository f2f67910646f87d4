#include "algorithms/schur.hpp"
#include "cuda/kernels/entries.hpp"
#include "cuda/kernels/factorizations.hpp"
#include "cuda/kernels/team.cuh"

namespace lacli::cuda {
namespace {

// The QR iteration of a team. Every thread computes each reflector or rotation, and applies it to a
// column and a row of its own.
template <class S>
struct QrIteration {
  using R = Real<S>;
  using Shift = std::conditional_t<is_complex<S>, SingleShift<R>, DoubleShift<R>>;

  const Team& team;
  Matrix<S> h, z;
  bool whole;
  // The window: the last block that is still to be reduced.
  int low, high;
  // Z stays in global memory, which lets twice as many teams run. A thread has one row of it, and
  // holds the entries that the bulge is at and the next one.
  static constexpr int reach = is_complex<S> ? 2 : 3;
  S held[reach + 1];

  __device__ S z_entry(int k) const {
    return team.rank < z.rows && k <= high ? z(team.rank, k) : S{};
  }
  __device__ void put_back(int k) {
    if (team.rank < z.rows) z(team.rank, k) = held[0];
    LACLI_UNROLL
    for (int i = 0; i < reach; ++i) held[i] = held[i + 1];
    held[reach] = z_entry(k + reach + 1);
  }

  // Returns whether it converged.
  __device__ bool run() {
    low = 0, high = h.rows - 1;
    for (int sweep = 0, age = 0;; ++sweep) {
      const int low_before = low, high_before = high;
      for (int i = 1 + team.rank; i <= high; i += team.size)
        still_couples(h, i, age > 12 && i > low);
      team.sync();
      if (!find_window()) return true;
      if (sweep == sweep_limit(h.rows)) return false;
      age = low == low_before && high == high_before ? age + 1 : 1;
      S a = h(high - 1, high - 1), b = h(high - 1, high), c = h(high, high - 1), d = h(high, high);
      if (age % 10 == 0) make_exceptional(R(age), true, a, b, c, d);
      LACLI_UNROLL
      for (int i = 0; i <= reach; ++i) held[i] = z_entry(low + i);
      chase(Shift::of_block(a, b, c, d));
      put_back(high);
    }
  }

  __device__ bool find_window() {
    for (; high > 0; high = low - 1) {
      low = high;
      while (low > 0 && !is_zero(h(low, low - 1))) --low;
      if (high - low >= (is_complex<S> ? 1 : 2)) return true;
    }
    return false;
  }

  // A similarity on rows and columns k..k+size-1, which leaves `lead` under column k - 1.
  template <class OnRows, class OnColumns>
  __device__ void transform(int k, int size, S lead, OnRows on_rows, OnColumns on_columns) {
    const int top = whole ? 0 : low, end = whole ? h.cols : high + 1,
              bottom = least(k + size, high);
    if (k == low) team.sync();  // The first step has read what it now changes.
    if (const int j = k + team.rank; j < end) on_rows(h.block(k, j, size, 1));
    on_columns(as_row(Vector<S>{held, size}));
    put_back(k);
    team.sync();
    if (k > low && team.rank < size) h(k + team.rank, k - 1) = team.rank ? constant<S>(0) : lead;
    if (const int i = top + team.rank; i <= bottom) on_columns(h.block(i, k, 1, size));
    team.sync();
  }

  __device__ void chase(SingleShift<R> shift) {
    for (int k = low; k < high; ++k) {
      S r;
      const Rotation<S> turn = k == low ? make_rotation(h(k, k) - shift.value, h(k + 1, k), r)
                                        : make_rotation(h(k, k - 1), h(k + 1, k - 1), r);
      transform(
          k, 2, r, [&](Matrix<S> x) { turn.apply_to_rows(x); },
          [&](Matrix<S> x) { turn.apply_to_columns(x); });
    }
  }

  __device__ void chase(DoubleShift<R> shift) {
    R x[3];
    const int k = low;
    shift.first_column(h(k, k), h(k, k + 1), h(k + 1, k), h(k + 1, k + 1), h(k + 2, k + 1), x);
    for (int k = low; k + 1 < high; ++k) {
      reflect<3>(k, x);
      x[0] = h(k + 1, k), x[1] = h(k + 2, k), x[2] = k + 3 <= high ? h(k + 3, k) : 0;
    }
    reflect<2>(high - 1, x);
  }

  template <int Rows>
  __device__ void reflect(int k, R (&x)[3]) {
    const R tau = make_reflector(Vector<R>{x, 3});
    const ShortReflector<R, Rows> reflector{x[1], x[2], tau, tau * x[1], tau * x[2]};
    transform(
        k, Rows, x[0], [&](Matrix<S> column) { reflector.apply_to_rows(column); },
        [&](Matrix<S> row) { reflector.apply_to_rows(row.transposed()); });
  }

  __device__ void standardize_blocks() {
    team.sync();
    for (int k = 0; k + 1 < h.rows; ++k) {
      R a = h(k, k), b = h(k, k + 1), c = h(k + 1, k), d = h(k + 1, k + 1);
      if (c == 0) continue;
      const Rotation<R> turn = standardize_block(a, b, c, d);
      team.sync();
      for (int i = team.rank; i < h.rows; i += team.size) {
        if (i == k) h(k, k) = a, h(k, k + 1) = b, h(k + 1, k) = c, h(k + 1, k + 1) = d;
        if (whole && i < k) turn.apply(h(i, k), h(i, k + 1));
        if (whole && i > k + 1) turn.apply(h(k, i), h(k + 1, i));
        if (z) turn.apply(z(i, k), z(i, k + 1));
      }
      team.sync();
    }
  }
};

}  // namespace

template <class S>
void Schur<S>::hessenberg_qr(Batch<S> h, bool whole, Batch<S> z, Batch<R> stuck) {
  constexpr int most_threads = 512;
  const int n = h.rows;
  SharedMemory shared;
  if (n > most_threads) throw Failure("the QR iteration needs a thread for each row");
  const bool fits = shared.try_matrix<S>(n, n);
  const auto kernel = [=] __device__(char* memory) {
    Team team(memory);
    const int lane = blockIdx.x;
    QrIteration<S> iteration{team, team.stage(h[lane], fits), z[lane], whole};
    const bool converged = iteration.run();
    if constexpr (!is_complex<S>) iteration.standardize_blocks();
    if (team.rank == 0) stuck.number(lane) = !converged;
    team.unstage(iteration.h, h[lane]);
  };
  launch<most_threads>("hessenberg_qr", Session::current().count,
                       power_of_two_above(greatest(n, warp_size)), shared.bytes, kernel);
}

template <class S>
void Schur<S>::schur(Batch<S> a, bool whole, Batch<S> z, Batch<R> stuck) {
  const int n = a.rows;
  const Batch<R> places = Batch<R>::vectors(n);
  each_index("isolate_eigenvalues", 1, [=] __device__(int lane, int) {
    const Vector<R> own = places.vector(lane);
    if (has_isolated_eigenvalue(a[lane])) return find_isolated_eigenvalues(a[lane], own);
    for (int i = 0; i < n; ++i) own[i] = R(i);
  });
  const Batch<S> h = Batch<S>::row_major(n, n), tau = Batch<S>::vectors(n - 1);
  scan("isolate_eigenvalues", a, Peaks<R, 1>{}, ReadEntry<S>{a},
       [=] __device__(int lane, int i, int j, S x, R*) {
         h(lane, int(places(lane, 0, i)), int(places(lane, 0, j))) = x;
       });

  Reflectors<S>::hessenberg(h, 0, n, tau);
  const Batch<S> q = z ? Batch<S>::column_major(n, n) : Batch<S>{};
  if (z) {
    Entries<S>::set_identity(q);
    Reflectors<S>::apply_q(h.from(1, 0), tau, q.from(1, 1), Product::on_identity);
  }
  Entries<S>::fill_lower(h, 2, 0);
  hessenberg_qr(h, whole, q, stuck);
  Entries<S>::copy(h, a);
  // Row places[i] of Q belongs to row i of A.
  assign("schur", z,
         [=] __device__(int lane, int i, int j) { return q(lane, int(places(lane, 0, i)), j); });
}

template <class S>
void Schur<S>::eigenvalues(Batch<S> t, Batch<C> w) {
  each_index("schur_eigenvalues", t.rows, [=] __device__(int lane, int k) {
    // Whatever block holds row k lies within the three rows around it.
    const int first = greatest(k - 1, 0), size = least(k + 2, t.rows) - first;
    C nearby[3];
    schur_eigenvalues(t[lane].block(first, first, size, size), Vector<C>{nearby, size});
    w(lane, 0, k) = nearby[k - first];
  });
}

template <class S>
void Schur<S>::balance(Batch<S> a, Batch<R> d, Batch<R> changed) {
  const int n = a.rows, threads = power_of_two_above(std::clamp(n / 4, warp_size, 1024));
  const auto kernel = [=] __device__(char* memory) {
    Team team(memory);
    const int lane = blockIdx.x;
    const Matrix<S> x = a[lane];
    const Vector<R> scales = d.vector(lane);
    const Vector<C> partial = team.vector<C>(warp_size);
    team.assign(scales, [](int) { return R(1); });
    bool uneven = false;
    for (int sweep = 0, changes = 1; sweep < 100 && changes; ++sweep) {
      changes = 0;
      for (int i = 0; i < n; ++i) {
        C sums = constant<C>(0);  // Of the row and of the column.
#pragma unroll 4
        for (int k = team.rank; k < n; k += team.size) {
          if (k != i) sums = sums + C(abs1(x(i, k)), abs1(x(k, i)));
        }
        sums = warp_sum(sums);
        if (team.warp().rank == 0) partial[team.rank / warp_size] = sums;
        team.sync();
        sums = team.warp().sum<C>(team.size / warp_size, [&](int k, C) { return partial[k]; });
        const R factor = balancing_factor(sums.re, sums.im, abs1(x(i, i)), scales[i], uneven);
        team.sync();
        if (factor == 1) continue;
        for (int k = team.rank; k < n; k += team.size) {
          if (k != i) x(k, i) = x(k, i) * factor, x(i, k) = x(i, k) * (1 / factor);
        }
        if (team.rank == 0) scales[i] *= factor;
        uneven = true, ++changes;
        team.sync();
      }
    }
    if (team.rank == 0) changed.number(lane) = uneven;
  };
  launch("balance", Session::current().count, threads, warp_size * sizeof(C), kernel);
}

LACLI_FOR_EACH_DTYPE(Schur)

}  // namespace lacli::cuda
