// The loops of the frame, as kernels. Each has the signature of its namesake in core/, frame/ or
// algorithms/, and is chosen over it because it is constrained to Batched scalars. Without such a
// twin, a loop over entries does not compile for a batch; see `needs_twins`.
#pragma once

#include "algorithms/determinant.hpp"
#include "cuda/batch/lanes.hpp"
#include "cuda/kernels/entries.hpp"
#include "cuda/kernels/factorizations.hpp"
#include "frame/eigenvectors.hpp"
#include "frame/screen.hpp"

namespace lacli::cuda {

template <class S>
using EntriesOf = Entries<Number<S>>;
template <class S>
using SystemsOf = Systems<Number<S>>;

// clang-format off
template <Batched S>
void fill(Vector<S> x, Element<S> value) { EntriesOf<S>::fill_lower(x, -x.size, value); }
template <Batched S>
void set_identity(Matrix<S> a) { EntriesOf<S>::set_identity(a); }
template <Batched S>
void conjugate(Matrix<S> a) { if (is_complex<S>) EntriesOf<S>::copy(a, a, true); }
template <Batched S>
void clear_lanes(Matrix<S> a, Mask<S> lanes) { SystemsOf<S>::copy_lanes({}, lanes.truth, a); }
template <Batched S>
Real<S> largest_binade(Matrix<S> a) { return measured<S>(EntriesOf<S>::largest_binade, a); }
template <Batched S>
Real<S> one_norm(Matrix<S> a) { return measured<S>(EntriesOf<S>::one_norm, a); }
template <Batched S>
Real<S> first_zero(Vector<S> x) { return measured<S>(EntriesOf<S>::first_zero, x); }
template <Batched S>
void apply_pivots(Matrix<S> a, Vector<Real<S>> pivots) { EntriesOf<S>::apply_pivots(a, pivots); }
template <Batched S>
void mirror_lower(Matrix<S> a) { SystemsOf<S>::mirror_lower(a); }
template <Batched S>
void scale_lower(Matrix<S> a, Real<S> factor) { SystemsOf<S>::scale_lower(a, factor); }
template <Batched S>
void set_probe(Vector<S> x, Real<S> size) { SystemsOf<S>::set_probe(x, size); }
template <Batched S>
void keep_phases(Vector<S> x, Real<S> size) { SystemsOf<S>::keep_phases(x, size); }
// clang-format on

template <Batched S>
void zero_lower(Matrix<S> a, int first_subdiagonal = 1) {
  EntriesOf<S>::fill_lower(a, first_subdiagonal, 0);
}

template <Batched S, class Factor>
void scale(Matrix<S> a, Factor factor) {
  const Real<S> real_part = real(factor), imaginary_part = imag(factor);
  EntriesOf<S>::scale(a, real_part, is_complex<Factor> ? imaginary_part : Batch<Element<S>>{});
}

template <Batched From, class To>
void copy(Matrix<From> from, Matrix<To> to) {
  if constexpr (std::is_same_v<From, To>) {
    EntriesOf<From>::copy(from, to);
  } else {
    EntriesOf<From>::promote(from, to);
  }
}

template <Group G, Batched S>
Real<S> load_and_measure(G& group, int input, Matrix<S> a) {
  group.load(input, a);
  return group.loaded_binade;
}

template <Group G, Batched S>
Scale<Real<S>> screen(G& group, Matrix<S> a, Scaling scaling) {
  return admit(group, a, group.was_just_loaded(a) ? group.loaded_binade : largest_binade(a),
               scaling);
}

template <Group G, Batched S>
Scale<Real<S>> screen_hermitian(G& group, Matrix<S> a, Scaling scaling, bool checked) {
  const Real<S> largest, peak, mismatch;
  EntriesOf<S>::measure_hermitian(a, largest, peak, mismatch);
  const Mask<S> differs =
      mismatch > peak * Real<S>(hermitian_tolerance) || mismatch > Real<S>(LimitsOf<S>::max);
  if (checked) note_contradiction(group, differs, largest);
  return admit(group, a, largest, scaling);
}

template <Group G, Batched S>
Scale<Real<S>> screen_triangular(G& group, Matrix<S> a, Scaling scaling, bool checked) {
  const Real<S> largest, mismatch;
  EntriesOf<S>::measure_triangular(a, largest, mismatch);
  if (checked) note_contradiction(group, mismatch != Real<S>(0), largest);
  return admit(group, a, largest, scaling);
}

template <Batched R>
void pivots_to_permutation(Vector<R> pivots, Vector<R> permutation) {
  EntriesOf<R>::pivots_to_permutation(pivots, permutation);
}

template <Batched From, class To>
void scatter_columns(Matrix<From> from, Vector<Real<From>> places, Matrix<To> to) {
  EntriesOf<From>::scatter_columns(from, places, to);
}

template <Batched S>
void fix_signs(Matrix<S> vectors, Matrix<S> follower = {}) {
  EntriesOf<S>::fix_signs(vectors, follower);
}

template <Batched S>
void fix_signs_at_any_length(Matrix<S> v) {
  fix_signs(v);
}

template <Batched S>
void schur_eigenvalues(Matrix<S> t, Vector<Complex<Real<S>>> w) {
  Schur<Number<S>>::eigenvalues(t, w);
}

template <bool RealMatrix, Batched R>
void normalize_eigenvectors(Matrix<Complex<R>> v, Vector<Complex<R>> w) {
  using Entry = std::conditional_t<RealMatrix, R, Complex<R>>;
  Eigenvectors<Number<Entry>>::normalize(v, w);
}

// The excess of each column is of use only to kernels that repair vectors, and these do not.
template <Group G, Batched S, class C>
Mask<S> has_small_residuals(G&, Matrix<S> a, Real<S> norm, Matrix<C> v, Vector<C> w,
                            Vector<Real<S>>) {
  const Real<S> worst = measured<S>(Eigenvectors<Number<S>>::residual, a, v, w);
  return worst <= norm * Real<S>(residual_bound<S>(a.rows));
}

template <Batched R>
Vector<R> eigenvalue_places(Arena& arena, Vector<Complex<R>> w, EigSort sort) {
  const Vector<R> places = arena.vector<R>(w.size);
  Eigenvectors<Number<R>>::sorted_places(w, sort, places);
  return places;
}

template <Batched S>
void copy_lanes(Matrix<S> from, Mask<S> lanes, Matrix<S> to) {
  SystemsOf<S>::copy_lanes(from, lanes.truth, to);
}

template <Batched S>
void turn_round(Matrix<S> a, Mask<S> lanes) {
  const auto image = Batch<Number<S>>::row_major(a.rows, a.cols);
  EntriesOf<S>::copy(a.reversed().transposed(), image, true);
  SystemsOf<S>::copy_lanes(image, lanes.truth, a);
}

template <Batched S>
void reverse_rows(Matrix<S> a, Mask<S> lanes) {
  const auto image = Batch<Number<S>>::row_major(a.rows, a.cols);
  EntriesOf<S>::copy(a.rows_reversed(), image);
  SystemsOf<S>::copy_lanes(image, lanes.truth, a);
}

template <Batched S>
void set_permutation(Arena&, Vector<Real<S>> pivots, Matrix<S> p) {
  SystemsOf<S>::set_permutation(pivots, p);
}

template <Batched S>
Real<S> scaled_norm(Arena&, Matrix<S> a, Real<S> unit, bool hermitian) {
  return measured<S>(SystemsOf<S>::scaled_norm, a, unit, hermitian);
}

template <Batched S>
Real<S> frobenius_square(Matrix<S> a, bool upper = false) {
  return measured<S>(SystemsOf<S>::sum_of_squares, a, upper);
}

template <Batched S>
Real<S> product_of_squares(Vector<S> x, Real<S> unit) {
  return measured<S>(SystemsOf<S>::product_of_squares, x, unit);
}

template <Batched S>
Mask<S> has_entry_below(Matrix<S> a, Real<S> bound) {
  return {measured<S>(SystemsOf<S>::has_entry_below, a, bound)};
}

template <Batched S>
Unbounded<S> determinant(Vector<S> diagonal, Vector<Real<S>> pivots) {
  const Real<S> re, im, exponent;
  SystemsOf<S>::determinant(diagonal, pivots, re, im, exponent);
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
  return cuda::measured<S>(cuda::SystemsOf<S>::cholesky_update, l, v, Downdate);
}

template <cuda::Batched S>
void tridiagonal_solve(Matrix<S> bands, Matrix<S> b) {
  cuda::SystemsOf<S>::tridiagonal_solve(bands, b);
}

}  // namespace lacli
