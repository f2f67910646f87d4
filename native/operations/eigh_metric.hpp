#pragma once

#include "frame/hermitian.hpp"
#include "frame/signs.hpp"
#include "frame/systems.hpp"

namespace lacli::operations {

// A V = B V diag(w). With B = L Lᴴ, the eigenvectors Y of C = L⁻¹ A L⁻ᴴ give V = L⁻ᴴ Y.
struct eigh_metric : Frame<2> {
  LACLI_SLOTS(eigenvalues_slot, eigenvectors_slot)
  struct Options {
    Optional<Uplo> uplo;
    bool descending;
    Optional<int> keep;
    Optional<double> min_rcond;
    LACLI_FIELDS(uplo, descending, keep, min_rcond)
  };

  template <Group G, class S = typename G::Scalar, class R = Real<S>>
  LACLI_FN static void run(G& group, const Options& options) {
    const int n = group.rows(), kept = options.keep.value_or(n);
    const Matrix<S> a = group.template matrix<S>(n, n), l = group.template matrix<S>(n, n);
    const Vector<R> w = group.template vector<R>(n);
    load_hermitian(group, 0, options.uplo, a, Scaling::none);
    const auto load_metric = [&](Matrix<S> b) LACLI_LAMBDA {
      return load_hermitian(group, 1, options.uplo, b, Scaling::moderate);
    };
    const Scale<R> b_scaled = load_metric(l);
    const R b_factor = b_scaled.factor;
    const Solvability<S> solvability(group, l, b_scaled, true, false, options.min_rcond);
    const R a_factor = factor_for_reduction(largest_binade(a), largest_binade(as_row(l.diagonal())),
                                            group.attempt);
    if (any_lane(a_factor != R(1))) scale(a, a_factor);
    const R minor = group.kernels.cholesky(l);
    group.fail_with(select(minor != R(0), minor + R(n), minor));
    Solvability<S>::judge(group, solvability.rcond(group, l, load_metric), options.min_rcond);
    if (group.all_failed()) return;

    mirror_lower(a);
    group.kernels.solve_triangular(l, true, false, a);
    conjugate(l);
    group.kernels.solve_triangular(l, true, false, a.transposed());
    // Both inputs are finite, so what the screen finds now is an overflow.
    const R largest = largest_binade(a);
    group.overflow(largest > R(LimitsOf<S>::max));
    const R codes = group.info;
    const Scale<R> scaled = admit(group, a, largest, Scaling::unit);
    group.info = codes;

    Matrix<S> v;
    const int vectors = group.wants(eigenvectors_slot) ? kept : 0;
    const R stuck = graded_eigh(group, a, options.descending, vectors, w, v);
    group.retry_or_fail_with(smaller(stuck, R(n)));  // The codes above n speak of B.
    scaled.undo(as_row(w));
    scale_by_quotient(as_row(w), b_factor, a_factor);
    group.store(eigenvalues_slot, as_row(w.slice(0, kept)));
    if (!vectors) return;
    group.kernels.solve_triangular(l.transposed(), false, false,
                                   v.right < 0 ? v.cols_reversed() : v);
    fix_signs_at_any_length(v);
    if (any_lane(b_factor != R(1))) scale(v, root(b_factor));
    group.store(eigenvectors_slot, v);
  }

 private:
  // C has the size of the eigenvalues. Where they underflow, their vectors must not. Lifting
  // makes C overflow if B spans the whole range, so later attempts lift less, and then not at all.
  template <class R>
  LACLI_INLINE static R factor_for_reduction(R of_a, R of_b, int attempt) {
    using L = LimitsOf<R>;
    const R lowering = select(of_a > R(L::towering), R(L::drop), R(1));
    const Mask<R> faint = of_a < R(L::faint) * larger(of_b, R(1));
    const R lifting =
        attempt == 0 ? larger(unit_scale(of_a), R(1)) : R(attempt < last_attempt ? L::lift : 1);
    return select(faint, lifting, lowering);
  }
};

}  // namespace lacli::operations
