// As frame.hpp, for the loops of the solvers, determinants and updates.
#pragma once

#include "algorithms/determinant.hpp"
#include "cuda/batch/frame.hpp"
#include "cuda/kernels/systems.hpp"

namespace lacli::cuda {

template <class S>
using SystemsOf = Systems<Number<S>>;

template <Batched S>
void mirror_lower(Matrix<S> a) {
  SystemsOf<S>::mirror_lower(batch(a));
}

template <Batched S>
void scale_lower(Matrix<S> a, Real<S> factor) {
  SystemsOf<S>::scale_lower(batch(a), batch(factor));
}

template <Batched S>
void copy_lanes(Matrix<S> from, Mask<S> lanes, Matrix<S> to) {
  SystemsOf<S>::copy_lanes(batch(from), batch(lanes.truth), batch(to));
}

template <Batched S>
void turn_round(Matrix<S> a, Mask<S> lanes) {
  const auto image = Batch<Number<S>>::row_major(a.rows, a.cols);
  EntriesOf<S>::copy(batch(a).reversed().transposed(), image, true);
  SystemsOf<S>::copy_lanes(image, batch(lanes.truth), batch(a));
}

template <Batched S>
void reverse_rows(Matrix<S> a, Mask<S> lanes) {
  const auto image = Batch<Number<S>>::row_major(a.rows, a.cols);
  EntriesOf<S>::copy(batch(a).rows_reversed(), image);
  SystemsOf<S>::copy_lanes(image, batch(lanes.truth), batch(a));
}

template <Batched S>
void set_permutation(Arena&, Vector<Real<S>> pivots, Matrix<S> p) {
  SystemsOf<S>::set_permutation(batch(pivots), batch(p));
}

template <Batched S>
void set_probe(Vector<S> x, Real<S> size) {
  SystemsOf<S>::set_probe(batch(x), batch(size));
}

template <Batched S>
void keep_phases(Vector<S> x, Real<S> size) {
  SystemsOf<S>::keep_phases(batch(x), batch(size));
}

template <Batched S>
Real<S> scaled_norm(Arena&, Matrix<S> a, Real<S> unit, bool hermitian) {
  return measured<S>(
      [&](auto norm) { SystemsOf<S>::scaled_norm(batch(a), batch(unit), hermitian, norm); });
}

template <Batched S>
Real<S> upper_sum_of_squares(Matrix<S> a) {
  return measured<S>([&](auto sum) { SystemsOf<S>::sum_of_squares(batch(a), true, sum); });
}

template <Batched S>
Real<S> frobenius_square(Matrix<S> a) {
  return measured<S>([&](auto sum) { SystemsOf<S>::sum_of_squares(batch(a), false, sum); });
}

template <Batched S>
Real<S> product_of_squares(Vector<S> x, Real<S> unit) {
  return measured<S>(
      [&](auto product) { SystemsOf<S>::product_of_squares(batch(x), batch(unit), product); });
}

template <Batched S>
Mask<S> has_entry_below(Matrix<S> a, Real<S> bound) {
  return {measured<S>(
      [&](auto found) { SystemsOf<S>::has_entry_below(batch(a), batch(bound), found); })};
}

template <Batched S>
Unbounded<S> determinant(Vector<S> diagonal, Vector<Real<S>> pivots) {
  const Real<S> re, im, exponent;
  SystemsOf<S>::determinant(batch(diagonal), batch(pivots), batch(re), batch(im), batch(exponent));
  if constexpr (is_complex<S>) {
    return {S(re, im), exponent};
  } else {
    return {re, exponent};
  }
}

}  // namespace lacli::cuda

// The operations of these names have to qualify their calls, which then look nowhere else.
namespace lacli {

template <bool Downdate, cuda::Batched S>
Real<S> cholesky_update(Arena&, Matrix<S> l, Vector<S> v) {
  return cuda::measured<S>([&](auto failure) {
    cuda::SystemsOf<S>::cholesky_update(batch(l), batch(v), Downdate, failure);
  });
}

template <cuda::Batched S>
void tridiagonal_solve(Matrix<S> bands, Matrix<S> b) {
  cuda::SystemsOf<S>::tridiagonal_solve(batch(bands), batch(b));
}

}  // namespace lacli
