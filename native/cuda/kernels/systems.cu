#include "algorithms/cholesky_update.hpp"
#include "algorithms/determinant.hpp"
#include "algorithms/probe.hpp"
#include "algorithms/tridiagonal_solve.hpp"
#include "cuda/kernels/entries.hpp"
#include "cuda/kernels/team.cuh"
#include "frame/singularity.hpp"

namespace lacli::cuda {

template <class S>
void Systems<S>::mirror_lower(Batch<S> a) {
  scan(
      "mirror_lower", a, Peaks<R, 1>{},
      [=] __device__(int lane, int i, int j) { return j >= i ? conj(a(lane, j, i)) : S{}; },
      [=] __device__(int lane, int i, int j, S x, R*) {
        if (j >= i) a(lane, i, j) = j > i ? x : S(real(x));
      });
}

template <class S>
void Systems<S>::scale_lower(Batch<S> a, Numbers factor) {
  assign("scale_lower", a, [=] __device__(int lane, int i, int j) {
    return a(lane, i, j) * (j <= i ? factor.number(lane) : R(1));
  });
}

template <class S>
void Systems<S>::copy_lanes(Batch<S> from, Numbers lanes, Batch<S> to) {
  assign("copy_lanes", to, [=] __device__(int lane, int i, int j) {
    return lanes.number(lane) == 0 ? to(lane, i, j) : from ? from(lane, i, j) : constant<S>(0);
  });
}

template <class S>
void Systems<S>::set_permutation(Batch<R> pivots, Batch<S> p) {
  const Batch<R> ones = Batch<R>::vectors(p.rows);
  Entries<S>::pivots_to_permutation(pivots, ones);
  assign("set_permutation", p,
         [=] __device__(int lane, int i, int j) { return constant<S>(ones(lane, 0, i) == j); });
}

template <class S>
void Systems<S>::set_probe(Batch<S> x, Numbers size) {
  each_index("set_probe", x.cols, [=] __device__(int lane, int i) {
    x(lane, 0, i) = S(size.number(lane) * probe_entry(i));
  });
}

template <class S>
void Systems<S>::keep_phases(Batch<S> x, Numbers size) {
  each_index("keep_phases", x.cols, [=] __device__(int lane, int i) {
    x(lane, 0, i) = phase_of(x(lane, 0, i)) * size.number(lane);
  });
}

template <class S>
void Systems<S>::scaled_norm(Batch<S> a, Numbers unit, bool hermitian, Numbers norm) {
  each_index("scaled_norm", a.cols, [=] __device__(int lane, int j) {
    const R factor = unit.number(lane);
    R sum = 0;
#pragma unroll 4
    for (int i = 0; i < a.rows; ++i)
      sum += modulus((hermitian && i < j ? a(lane, j, i) : a(lane, i, j)) * factor);
    raise_to(norm.number(lane), sum == sum ? sum : R(INFINITY));
  });
}

template <class S>
void Systems<S>::sum_of_squares(Batch<S> a, bool upper, Numbers total) {
  const Batch<R> sums = Batch<R>::vectors(a.cols);
  each_index("sum_of_squares", a.cols, [=] __device__(int lane, int j) {
    R sum = 0;
#pragma unroll 8
    for (int i = 0; i < (upper ? j + 1 : a.rows); ++i) sum = add_abs2(a(lane, i, j), sum);
    sums(lane, 0, j) = sum;
  });
  each_index("sum_of_squares", 1, [=] __device__(int lane, int) {
    R sum = 0;
    for (int j = 0; j < sums.cols; ++j) sum += sums(lane, 0, j);
    total.number(lane) = sum;
  });
}

template <class S>
void Systems<S>::product_of_squares(Batch<S> x, Numbers unit, Numbers product) {
  each_index("product_of_squares", 1, [=] __device__(int lane, int) {
    product.number(lane) = lacli::product_of_squares(x.vector(lane), unit.number(lane));
  });
}

template <class S>
void Systems<S>::has_entry_below(Batch<S> a, Numbers bound, Numbers found) {
  scan("has_entry_below", a, Peaks<R, 1>{found}, ReadEntry<S>{a},
       [=] __device__(int lane, int, int, S x, R* seen) {
         if (!is_zero(x) && abs1(x) < bound.number(lane)) seen[0] = 1;
       });
}

template <class S>
void Systems<S>::determinant(Batch<S> diagonal, Batch<R> pivots, Numbers re, Numbers im,
                             Numbers exponent) {
  each_index("determinant", 1, [=] __device__(int lane, int) {
    const Unbounded<S> product = lacli::determinant(diagonal.vector(lane), pivots.vector(lane));
    re.number(lane) = real(product.mantissa), im.number(lane) = imag(product.mantissa);
    exponent.number(lane) = product.exponent;
  });
}

// Every thread finds each step, and applies it to rows of its own.
template <bool Downdate, class S>
__device__ int update_columns(const Team& team, Matrix<S> l, Vector<S> v) {
  int failure = 0;
  for (int k = 0; k < l.rows; ++k) {
    UpdateStep<Downdate, S> step;
    S corner = l(k, k);
    if (!step.find(corner, v[k]) && !failure) failure = k + 1;
    for (int i = k + 1 + team.rank; i < l.rows; i += team.size) step.apply(l(i, k), v[i]);
    team.sync();
    if (team.rank == 0) l(k, k) = corner;
  }
  return failure;
}

template <class S>
void Systems<S>::cholesky_update(Batch<S> l, Batch<S> v, bool downdate, Numbers failure) {
  SharedMemory shared;
  const bool v_fits = shared.try_matrix<S>(1, v.cols), fits = shared.try_matrix<S>(l.rows, l.cols);
  const auto kernel = [=] __device__(char* memory) {
    Team team(memory);
    const int lane = blockIdx.x;
    const Matrix<S> row = team.stage(v[lane], v_fits), x = team.stage(l[lane], fits);
    const int failed = downdate ? update_columns<true>(team, x, row.row(0))
                                : update_columns<false>(team, x, row.row(0));
    if (team.rank == 0) failure.number(lane) = R(failed);
    team.unstage(row, v[lane]);
    team.unstage(x, l[lane]);
  };
  launch("cholesky_update", Session::current().count,
         power_of_two_above(std::clamp(l.rows, warp_size, 1024)), shared.bytes, kernel);
}

// Each row waits for the one before, so a thread has a whole system.
template <class S>
void Systems<S>::tridiagonal_solve(Batch<S> bands, Batch<S> b) {
  each_index("tridiagonal_solve", 1,
             [=] __device__(int lane, int) { lacli::tridiagonal_solve(bands[lane], b[lane]); });
}

LACLI_FOR_EACH_DTYPE(Systems)

}  // namespace lacli::cuda
