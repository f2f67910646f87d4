#pragma once

#include "algorithms/balance.hpp"
#include "algorithms/combine.hpp"
#include "algorithms/inverse_iteration.hpp"
#include "frame/eigenvectors.hpp"
#include "frame/screen.hpp"

namespace lacli::operations {

// Without balancing some eigenvalues are inaccurate, and with it some eigenvectors are wrong. So
// the first attempt balances, tests the residuals and repairs what it can; later ones do without.
struct eig : Frame<1> {
  LACLI_SLOTS(eigenvalues_slot, eigenvectors_slot, left_eigenvectors_slot)
  struct Options {
    Optional<EigSort> sort;
    bool descending;
    Optional<int> keep;
    LACLI_FIELDS(sort, descending, keep)
  };

  template <Group G, class S = typename G::Scalar, class R = Real<S>>
  LACLI_FN static void run(G& group, const Options& options) {
    using C = Complex<R>;
    const int n = group.rows();
    const Matrix<S> a = group.template matrix<S>(n, n);
    const Vector<C> w = group.template vector<C>(n);
    const Vector<R> d = group.template vector<R>(n);
    Matrix<C> vectors[2];
    for (int side = 0; side < 2; ++side) {
      if (group.wants(eigenvectors_slot + side)) vectors[side] = group.template matrix<C>(n, n);
    }

    // Balancing comes between two scalings: the second could flush entries that it has to raise.
    group.load(0, a);
    const Scale<R> outer = screen(group, a, Scaling::moderate);
    const Mask<S> balanced = group.attempt == 0 ? group.kernels.balance(a, d) : no_lanes<S>();
    const Scale<R> inner = screen(group, a, Scaling::unit);
    group.retry_or_fail_with(group.kernels.eig(a, w, vectors[0], vectors[1]));

    for (int side = 0; side < 2; ++side) {
      const Matrix<C> v = vectors[side];
      if (!v) continue;
      if (any_lane(balanced)) {
        for (int i = 0; i < n; ++i)
          scale(as_row(v.row(i)), side == 0 ? d.entry(i) : R(1) / d.entry(i));
      }
      normalize_eigenvectors<!is_complex<S>>(v, w);
      if (any_lane(balanced)) {
        group.load(0, a);
        scale(a, outer.factor);
        scale(a, inner.factor);
        group.fail(!confirm(group, a, balanced, w, v, side == 1), info::retry);
      }
    }
    inner.undo(as_row(w));
    outer.undo(as_row(w));
    store(group, options, w, vectors);
  }

 private:
  // Whether the vectors of the `balanced` lanes are right for the original A, which is overwritten.
  template <Group G, class S, class C>
  LACLI_FN static Mask<S> confirm(G& group, Matrix<S> a, Mask<S> balanced, Vector<C> w, Matrix<C> v,
                                  bool left) {
    const Real<S> norm = one_norm(a);
    const Vector<Real<S>> excess = group.template vector<Real<S>>(w.size);
    // The conjugates of left eigenvectors are right eigenvectors of Aᵀ.
    if (left) a = a.transposed(), conjugate(v);
    Mask<S> right = !balanced || has_small_residuals(group, a, norm, v, w, excess);
    if constexpr (lane_count<S> > 1) {
      if (any_lane(!right)) right = right || repair(group, a, norm, !right, w, v, excess);
    } else if constexpr (LastResort<G>) {
      if (!right) {
        group.kernels.refine_eigenvectors(a, w, v, excess);
        normalize_eigenvectors<!is_complex<S>>(v, w);
        right = has_small_residuals(group, a, norm, v, w, excess);
      }
    }
    if (left) conjugate(v);
    return right;
  }

  // Returns which of the `spoiled` lanes are right now. The others keep their bits, which
  // normalizing once more would change.
  template <Group G, class S, class C>
  LACLI_KERNEL static Mask<S> repair(G& group, Matrix<S> a, Real<S> norm, Mask<S> spoiled,
                                     Vector<C> w, Matrix<C> v, Vector<Real<S>> excess) {
    const Matrix<C> repaired = group.template matrix<C>(v.rows, v.cols);
    copy(v, repaired);
    inverse_iteration(group.arena, a, unit_scale(largest_binade(a)), w, repaired, excess);
    normalize_eigenvectors<!is_complex<S>>(repaired, w);
    copy_lanes(repaired, spoiled, v);
    return has_small_residuals(group, a, norm, v, w, excess);
  }

  template <Group G, class C>
  LACLI_FN static void store(G& group, const Options& options, Vector<C> w,
                             const Matrix<C> (&vectors)[2]) {
    const bool sorted = options.sort.given;
    const Vector<Real<C>> places =
        sorted ? eigenvalue_places(group.arena, w, options.sort.value) : Vector<Real<C>>{};
    for (int slot = eigenvalues_slot; slot <= left_eigenvectors_slot; ++slot) {
      if (!group.wants(slot)) continue;
      Matrix<C> columns = slot == eigenvalues_slot ? as_row(w) : vectors[slot - eigenvectors_slot];
      if (sorted) {
        const Matrix<C> unsorted = columns;
        columns = group.template matrix<C>(columns.rows, columns.cols);
        scatter_columns(unsorted, places, options.descending ? columns.cols_reversed() : columns);
      }
      group.store(slot, columns.columns(0, options.keep.value_or(w.size)));
    }
  }
};

}  // namespace lacli::operations
