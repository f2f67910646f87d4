// The QR iterations, for the matrices that roots.cuh and twisted.cuh cannot do. The leader of a
// squad iterates, and hands each sweep to all threads, which turn a row each. Meanwhile the squads
// of a warp go their own ways.
#pragma once

#include "algorithms/eigh.hpp"
#include "algorithms/svd.hpp"
#include "cuda/squads/reflectors.cuh"

namespace lacli::cuda::squad {

// The rotations of one side. In the place of RotationLog.
template <class R>
class Relay {
 public:
  // They turn neighbouring columns of Z, from the first on. A negative count is the end.
  struct Order {
    Sheet<R> z;
    Strip<Rotation<R>> turns;
    int count;
  };
  struct Target {
    Order* order;
    // Without rows, if it is not wanted.
    Sheet<R> z;
    Strip<Rotation<R>> turns;
  };

  // All threads of the squad call it once for each order.
  __device__ static bool carry_out(const Order* posted) {
    meet();
    const Order order = *posted;
    if (order.count > 0 && rank() < order.z.rows) {
      const Sheet<R> row = order.z.from(rank(), 0);
      R carried = row(0, 0);
      each(
          0, order.count,
          [&](int k) { return Run<R, 4>{{row(0, k + 1), order.turns[k].c, order.turns[k].s}}; },
          [&](int k, Run<R, 4> read) {
            Rotation<R>{read[1], read[2]}.apply(carried, read[0]);
            row(0, k) = carried, carried = read[0];
          });
      row(0, order.count) = carried;
    }
    meet();
    return order.count >= 0;
  }

  __device__ Relay(Arena&, Target target) : target_(target) {}

  __device__ void begin_sweep(int first) { flush(), first_ = first; }
  __device__ void add(Rotation<R> rotation) { target_.turns[count_++] = rotation; }
  __device__ void flush() {
    if (count_ > 0 && target_.z.rows > 0) {
      *target_.order = {target_.z.from(0, first_), target_.turns, count_};
      carry_out(target_.order);
    }
    count_ = 0;
  }

 private:
  Target target_;
  int first_ = 0, count_ = 0;
};

// Column j of Z goes to column `place` of the thread j, times its `sign`, in the `chosen` squads.
template <class R>
__device__ inline void move_columns(Sheet<R> z, int place, R sign, bool chosen) {
  chosen = chosen && rank() < z.cols;
#pragma unroll 1
  for (int i = 0; i < z.rows; ++i) {
    const R entry = chosen ? z(i, rank()) : 0;
    sync();
    if (chosen) z(i, place) = times_sign(entry, sign);
  }
  sync();
}

// In the `chosen` squads, gives each thread the eigenvalue or, if `Singular`, the singular value of
// its rank, and sets U and V to the vectors. Either may be without rows. Returns whether the
// iteration has converged.
template <bool Singular, class R>
__device__ __noinline__ bool iterate(Arena arena, int n, Bands<R> bands, bool chosen, Sheet<R> u,
                                     Sheet<R> v, R& value) {
  using Log = Relay<R>;
  const Strip<R> d = Strip<R>::take(arena, n), e = Strip<R>::take(arena, n);
  typename Log::Order* const order = &Strip<typename Log::Order>::take(arena, 1)[0];
  const typename Log::Target left{order, u, Strip<Rotation<R>>::take(arena, n)},
      right{order, v, Strip<Rotation<R>>::take(arena, Singular ? n : 0)};
  const int j = least(rank(), n - 1);
  share_writes(chosen ? n : 0, [&](int) {
    d[j] = bands.d, e[j] = bands.e;
    for (int i = 0; i < u.rows; ++i) u(i, j) = R(i == j);
    for (int i = 0; i < v.rows; ++i) v(i, j) = R(i == j);
  });
  bool stuck = false;
  if (chosen && is_leader()) {
    if constexpr (Singular) {
      stuck = bidiagonal_qr<R, Log>(arena, n, &d[0], &e[0], left, right);
    } else {
      stuck = tridiagonal_qr<R, Log>(arena, n, &d[0], &e[0], left);
    }
    order->count = -1;
    Log::carry_out(order);
  } else if (chosen) {
    while (Log::carry_out(order)) continue;
  }
  sync();

  const auto sorted_by = [&](int k) { return Singular ? magnitude(d[k]) : d[k]; };
  int place = 0;
  for (int k = 0; k < n && chosen; ++k) {
    place += sorted_by(k) == sorted_by(j) ? k < j : sorted_by(k) < sorted_by(j);
  }
  place = least(place, n - 1);  // NaN has no place.
  share_writes(chosen ? n : 0, [&](int) { e[place] = sorted_by(j); });
  if (chosen) value = e[j];
  move_columns(u, place, R(1), chosen);
  move_columns(v, place, chosen ? d[j] : R(1), chosen);
  return !any(stuck);
}

}  // namespace lacli::cuda::squad
