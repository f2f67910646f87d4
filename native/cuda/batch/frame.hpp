// The loops of the frame, as kernels. Each has the signature of its namesake in core/, frame/ or
// algorithms/, and is chosen over it because it is constrained to Batched scalars. Without such a
// twin, a loop over entries does not compile for a batch; see `is_whole_batch`.
#pragma once

#include "cuda/batch/lanes.hpp"
#include "cuda/kernels/entries.hpp"
#include "cuda/kernels/unsymmetric.hpp"
#include "frame/eigenvectors.hpp"
#include "frame/screen.hpp"

namespace lacli::cuda {

template <class S>
using EntriesOf = Entries<Number<S>>;

template <Batched S>
void zero_lower(Matrix<S> a, int first_subdiagonal = 1) {
  EntriesOf<S>::fill_lower(batch(a), first_subdiagonal, 0);
}

template <Batched S>
void fill(Vector<S> x, Element<S> value) {
  EntriesOf<S>::fill_lower(batch(x), -x.size, value);
}

template <Batched S>
void set_identity(Matrix<S> a) {
  EntriesOf<S>::set_identity(batch(a));
}

template <Batched S, class Factor>
void scale(Matrix<S> a, Factor factor) {
  const Real<S> real_part = real(factor), imaginary_part = imag(factor);
  EntriesOf<S>::scale(batch(a), batch(real_part),
                      is_complex<Factor> ? batch(imaginary_part) : Batch<Element<S>>{});
}

template <Batched S>
void conjugate(Matrix<S> a) {
  if (is_complex<S>) EntriesOf<S>::copy(batch(a), batch(a), true);
}

template <Batched From, class To>
void copy(Matrix<From> from, Matrix<To> to) {
  if constexpr (std::is_same_v<From, To>) {
    EntriesOf<From>::copy(batch(from), batch(to));
  } else {
    EntriesOf<From>::promote(batch(from), batch(to));
  }
}

template <Batched S>
void clear_lanes(Matrix<S> a, Mask<S> lanes) {
  EntriesOf<S>::clear(batch(a), batch(lanes.truth));
}

template <Batched S>
Real<S> largest_binade(Matrix<S> a) {
  return measured<S>([&](auto largest) { EntriesOf<S>::largest_binade(batch(a), largest); });
}

template <Batched S>
Real<S> one_norm(Matrix<S> a) {
  return measured<S>([&](auto norm) { EntriesOf<S>::one_norm(batch(a), norm); });
}

template <Batched S>
Real<S> first_zero(Vector<S> x) {
  return measured<S>([&](auto place) { EntriesOf<S>::first_zero(batch(x), place); });
}

template <Group G, Batched S>
Scale<Real<S>> screen(G& group, Matrix<S> a, Scaling scaling) {
  return admit(group, a, group.was_just_loaded(a) ? group.loaded_binade : largest_binade(a),
               scaling);
}

template <Group G, Batched S>
Scale<Real<S>> screen_hermitian(G& group, Matrix<S> a, Scaling scaling, bool checked) {
  const Real<S> largest, peak, mismatch;
  EntriesOf<S>::measure_hermitian(batch(a), batch(largest), batch(peak), batch(mismatch));
  const Mask<S> differs =
      mismatch > peak * Real<S>(hermitian_tolerance) || mismatch > Real<S>(LimitsOf<S>::max);
  if (checked) note_contradiction(group, differs, largest);
  return admit(group, a, largest, scaling);
}

template <Group G, Batched S>
Scale<Real<S>> screen_triangular(G& group, Matrix<S> a, Scaling scaling, bool checked) {
  const Real<S> largest, mismatch;
  EntriesOf<S>::measure_triangular(batch(a), batch(largest), batch(mismatch));
  if (checked) note_contradiction(group, mismatch != Real<S>(0), largest);
  return admit(group, a, largest, scaling);
}

template <Batched S>
void apply_pivots(Matrix<S> a, Vector<Real<S>> pivots) {
  EntriesOf<S>::apply_pivots(batch(a), batch(pivots));
}

template <Batched R>
void pivots_to_permutation(Vector<R> pivots, Vector<R> permutation) {
  EntriesOf<R>::pivots_to_permutation(batch(pivots), batch(permutation));
}

template <Batched From, class To>
void scatter_columns(Matrix<From> from, Vector<Real<From>> places, Matrix<To> to) {
  EntriesOf<From>::scatter_columns(batch(from), batch(places), batch(to));
}

template <Batched S>
void fix_signs(Matrix<S> vectors, Matrix<S> follower = {}) {
  EntriesOf<S>::fix_signs(batch(vectors), batch(follower));
}

template <Batched S>
void fix_signs_at_any_length(Matrix<S> v) {
  fix_signs(v);
}

template <Batched S>
void schur_eigenvalues(Matrix<S> t, Vector<Complex<Real<S>>> w) {
  Schur<Number<S>>::eigenvalues(batch(t), batch(w));
}

template <bool RealMatrix, Batched R>
void normalize_eigenvectors(Matrix<Complex<R>> v, Vector<Complex<R>> w) {
  using Entry = std::conditional_t<RealMatrix, R, Complex<R>>;
  Eigenvectors<Number<Entry>>::normalize(batch(v), batch(w));
}

// The excess of each column is of use only to kernels that repair vectors, and these do not.
template <Group G, Batched S, class C>
Mask<S> has_small_residuals(G&, Matrix<S> a, Real<S> norm, Matrix<C> v, Vector<C> w,
                            Vector<Real<S>>) {
  const Real<S> worst = measured<S>([&](auto residual) {
    Eigenvectors<Number<S>>::residual(batch(a), batch(v), batch(w), residual);
  });
  return worst <= norm * Real<S>(residual_bound<S>(a.rows));
}

template <Batched R>
Vector<R> eigenvalue_places(Arena& arena, Vector<Complex<R>> w, EigSort sort) {
  const Vector<R> places = arena.vector<R>(w.size);
  Eigenvectors<Number<R>>::sorted_places(batch(w), sort, batch(places));
  return places;
}

}  // namespace lacli::cuda
