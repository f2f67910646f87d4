// The twins, as in twins.cuh, of the loops of the solvers, updates and matrix functions.
#pragma once

#include "algorithms/cholesky_update.hpp"
#include "algorithms/squaring.hpp"
#include "cuda/squads/bands.cuh"
#include "cuda/squads/twins.cuh"
#include "frame/scalar_function.hpp"
#include "frame/singularity.hpp"

namespace lacli::cuda {

template <InSquad S>
__device__ inline void set_probe(Vector<S> x, Real<S> size) {
  squad::share_writes(x.size,
                      [&](int i) { sheet(x)(0, i) = PlainOf<S>(size.value * probe_entry(i)); });
}

template <InSquad S>
__device__ inline void keep_phases(Vector<S> x, Real<S> size) {
  change_entries(sheet(x), [&](PlainOf<S> entry) { return phase_of(entry) * size.value; });
}

template <InSquad S>
__device__ inline Real<S> frobenius_square(Matrix<S> given, bool upper = false) {
  const auto a = sheet(given);
  Element<S> sum = 0;
  squad::share(a.cols, [&](int j) {
    squad::each(
        0, upper ? j + 1 : a.rows, [&](int i) { return a(i, j); },
        [&](int, PlainOf<S> x) { sum = add_abs2(x, sum); });
  });
  return uniform(squad::sum(sum));
}

template <InSquad S>
__device__ inline Real<S> product_of_squares(Vector<S> x, Real<S> unit) {
  using T = Element<S>;
  const T own = squad::rank() < x.size ? abs2(sheet(x)(0, squad::rank())) * unit.value : T(1);
  return uniform(squad::reduce(own, [](T a, T b) { return a * b; }));
}

template <InSquad S>
__device__ inline Mask<S> has_entry_below(Matrix<S> a, Real<S> bound) {
  bool found = false;
  see_entries(sheet(a), [&](PlainOf<S> x) { found |= !is_zero(x) && abs1(x) < bound.value; });
  return {squad::any(found)};
}

// The product of a warp's mantissas is far from overflow.
template <InSquad S>
__device__ inline Unbounded<S> determinant(Vector<S> diagonal, Vector<Real<S>> pivots) {
  using N = PlainOf<S>;
  const int k = squad::rank();
  Unbounded<N> own{constant<N>(1), 0};
  if (k < diagonal.size) {
    const N pivot = sheet(diagonal)(0, k);
    own = Unbounded<N>::of(sheet(pivots)(0, k) == Element<S>(k) ? pivot : -pivot, 0);
  }
  const auto times = [](N a, N b) { return a * b; };
  Unbounded<N> product = Unbounded<N>::of(squad::reduce_in_warp(own.mantissa, times), 0);
  if (squad::spans_warps) {
    if (k % warp_size == 0) own.exponent += product.exponent;
    product = Unbounded<N>::of(squad::across_warps(product.mantissa, times), 0);
  }
  // Complex products do not commute to the last bit.
  return {uniform(squad::broadcast(product.mantissa, 0)),
          uniform(squad::broadcast(squad::sum(own.exponent) + product.exponent, 0))};
}

template <InSquad S, int Terms, int Sums>
__device__ inline void combine(const Views<S, Terms>& from, const double (&weights)[Sums][Terms],
                               const Views<S, Sums>& to, const Real<S>* factors = nullptr) {
  using N = PlainOf<S>;
  using T = Element<S>;
  squad::share_writes(to[0].cols, [&](int column) {
#pragma unroll 1
    for (int row = 0; row < to[0].rows; ++row) {
      N x[Terms];
      LACLI_FOR (j, 0, Terms) x[j] = sheet(from[j])(row, column);
      LACLI_FOR (k, 0, Sums) {
        const auto weight = [&](int j) {
          return T(weights[k][j]) * (factors ? factors[j].value : 1);
        };
        N sum = x[Terms - 1] * weight(Terms - 1);
        LACLI_FOR (back, 2, Terms + 1) sum = mul_add(weight(Terms - back), x[Terms - back], sum);
        sheet(to[k])(row, column) = sum;
      }
    }
  });
}

template <InSquad S>
__device__ inline void weigh_conjugate(Matrix<S> from, Vector<Real<S>> weights, Matrix<S> to) {
  squad::assign(sheet(to),
                [&](int i, int j) { return conj(sheet(from)(i, j)) * sheet(weights)(0, j); });
}

template <InSquad S>
__device__ inline Mask<S> finish_square(Matrix<S> n, Matrix<S> square, Vector<S> d,
                                        Vector<S> offsets, Mask<S> lanes) {
  const auto x = sheet(n), of_square = sheet(square), diagonal = sheet(d);
  squad::assign(x.block(0, 0, x.rows, lanes.truth ? x.cols : 0), [&](int i, int j) {
    const auto entry = squared_entry(x(i, j), of_square(i, j), diagonal(0, i), diagonal(0, j));
    return i == j ? constant<PlainOf<S>>(0) : entry;
  });
  bool mixes = false;
  squad::share_writes(x.rows, [&](int i) {
    mixes =
        square_diagonal_entry(diagonal(0, i), sheet(offsets)(0, i), of_square(i, i), lanes.truth);
  });
  return {squad::any(mixes)};
}

template <InSquad R>
__device__ inline R evaluate_at(const ScalarFunction& f, Vector<R> w, R factor, Matrix<R> values) {
  const auto x = sheet(w);
  Element<R> verdict = 0;
  squad::share_writes(w.size, [&](int i) {
    const Element<R> peak = larger(magnitude(x(0, 0)), magnitude(x(0, w.size - 1)));
    const auto value = f.of(x(0, i), factor.value, peak, w.size, verdict);
    sheet(values)(0, i) = value.re, sheet(values)(1, i) = value.im;
  });
  return uniform(squad::maximum(larger(verdict, Element<R>(0))));
}

}  // namespace lacli::cuda

// The operations of these names have to qualify their calls, which then look nowhere else.
namespace lacli {

// A thread has a row, and every thread finds each step.
template <bool Downdate, cuda::InSquad S>
__device__ inline Real<S> cholesky_update(Arena&, Matrix<S> factor, Vector<S> v) {
  using namespace cuda;
  using N = PlainOf<S>;
  const auto l = sheet(factor);
  const int i = squad::rank();
  squad::sync();
  N own = i < l.rows ? sheet(v)(0, i) : constant<N>(0), found = own;
  int failure = 0;
#pragma unroll 1
  for (int k = 0; k < l.rows; ++k) {
    UpdateStep<Downdate, N> step;
    N corner = l(k, k);
    if (!step.find(corner, squad::broadcast(own, k)) && !failure) failure = k + 1;
    if (i == k) found = corner;
    if (k < i && i < l.rows) step.apply(l(i, k), own);
  }
  squad::share_writes(l.rows, [&](int) { l(i, i) = found, sheet(v)(0, i) = own; });
  return Real<S>(failure);
}

template <cuda::InSquad S>
__device__ inline void tridiagonal_solve(Matrix<S> bands, Matrix<S> b) {
  cuda::squad::tridiagonal_solve(cuda::sheet(bands), cuda::sheet(b));
}

}  // namespace lacli
