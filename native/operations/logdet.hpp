#pragma once

#include "algorithms/determinant.hpp"
#include "algorithms/probe.hpp"
#include "frame/condition.hpp"
#include "frame/singularity.hpp"

namespace lacli::operations {

// The first attempt is an ordinary LU. Where that may leave the range of the floats, the CPU scales
// the rows and columns first. If that does not do, a later attempt has unbounded exponents.
struct logdet : Frame<1> {
  LACLI_SLOTS(sign_slot, logabsdet_slot)
  static constexpr bool valid_when_singular = true, has_order_two = true;

  template <Group G, class S = typename G::Scalar, class R = Real<S>>
  LACLI_FN static void run(G& group, const Options&) {
    const Matrix<S> a = group.template matrix<S>(group.rows(), group.rows());
    const Scale<R> scaled = load_screened(group, 0, a, Scaling::lift);
    Unbounded<S> product{constant<S>(1), R(0)};
    if (group.attempt == 0) {
      product = in_range(group, a, larger(scaled.largest, R(1)));
    } else if constexpr (lane_count<S> == 1) {
      group.fail_with(R(unbounded_determinant(group.arena, a, product)));
    }
    if (scaled.applied)
      product.exponent = product.exponent - exponent_of(scaled.factor) * R(a.rows);

    const Mask<S> regular = group.info == R(0);
    store_number(group, sign_slot, select(regular, product.sign(), constant<S>(0)));
    store_number(group, logabsdet_slot, select(regular, product.log_of_size(), R(-INFINITY)));
    group.poison = select(regular, group.poison, R(0));
  }

 private:
  // Only there may this frame loop over entries itself; a GPU has twins for the shared loops alone.
  template <Group G>
  static constexpr bool is_on_cpu = lane_count<typename G::Scalar> > 1 || LastResort<G>;

  template <class S>
  struct Elimination {
    Unbounded<S> product;
    // The binade of the least pivot, and the place of the first that is zero.
    Real<S> least_pivot, singular;
    // Whether it may have left the range.
    Mask<S> unsafe;
  };

  template <Group G, class S>
  LACLI_INLINE static Unbounded<S> in_range(G& group, Matrix<S> a, Real<S> reach) {
    Elimination<S> outcome;
    if constexpr (is_on_cpu<G>) {
      // A lane that fails the way that was foretold tries the other one.
      Mask<S> uneven = foretells_underflow(a, reach);
      for (bool first = true;; first = false) {
        outcome = any_lane(uneven) ? evened_out(group, a, reach, uneven) : by_lu(group, a, reach);
        if (!first || !any_lane(outcome.unsafe)) break;
        uneven = (uneven && !outcome.unsafe) || (!uneven && outcome.unsafe);
        load_screened(group, 0, a, Scaling::lift);
      }
    } else {
      outcome = by_lu(group, a, reach);
    }
    group.fail(outcome.unsafe, info::retry);
    group.fail_with(outcome.singular);
    return outcome.product;
  }

  // Whether a diagonal entry is too small for a pivot, and its whole row or column is small too.
  // Two small rows or columns tell as much, since their pivots are tiny together.
  template <class S>
  LACLI_INLINE static Mask<S> foretells_underflow(Matrix<S> a, Real<S> reach) {
    using R = Real<S>;
    const R small = reach * R(1024 * LimitsOf<S>::small);
    const R least = reach * R(1024 * LimitsOf<S>::small_square);
    Mask<S> found = no_lanes<S>(), seen = no_lanes<S>();
    for (int k = a.rows - 1; k >= 0; --k) {
      const R entry = binade(a(k, k));
      if (!any_lane(entry < small && !found)) continue;
      const R size = smaller(largest_binade(a.row(k)), largest_binade(a.col(k)));
      const Mask<S> faint = size > R(0) && size < small;
      found = found || (faint && (seen || entry < least));
      seen = seen || faint;
    }
    return found;
  }

  // Scaling the rows changes the pivots. So it is trusted only if it leaves none of them small.
  template <Group G, class S>
  LACLI_KERNEL static Elimination<S> evened_out(G& group, Matrix<S> a, Real<S> reach,
                                                Mask<S> uneven) {
    using R = Real<S>;
    Mask<S> lossy;
    const R raised = equilibrate(group.arena, a, uneven, lossy);
    // No entry exceeds the sum of its column.
    Elimination<S> outcome = by_lu(group, a, select(uneven, R(2 * a.rows), reach));
    outcome.product.exponent = outcome.product.exponent - raised;
    // The error grows as the pivot falls. Those of a larger matrix are smaller anyway.
    const R loose = root(R(LimitsOf<S>::eps));
    const R least_pivot = larger(loose, root(loose) * R(9 / (Element<S>(a.rows) * a.rows)));
    outcome.unsafe = outcome.unsafe || lossy || (uneven && outcome.least_pivot < least_pivot);
    return outcome;
  }

  // An underflow changes an entry by less than the smallest number times `reach`.
  template <Group G, class S>
  LACLI_INLINE static Elimination<S> by_lu(G& group, Matrix<S> a, Real<S> reach) {
    using R = Real<S>;
    using L = LimitsOf<S>;
    const Vector<R> pivots = group.template vector<R>(a.rows);
    Mask<S> unsafe = group.kernels.lu(a, pivots);
    const Unbounded<S> product = determinant(a.diagonal(), pivots);
    const R unit = R(1) / reach;
    R least_pivot(L::max), greatest_pivot(0), together(1), singular(0);
    // Even with a large pivot, a step may treble the inverse of U and double that of L.
    Element<S> safe_together = L::small_square;
    for (int k = 0; k < a.rows; ++k) {
      if (safe_together <= 1) safe_together *= 8;
      const R pivot = binade(a.entry(k, k));
      least_pivot = smaller(least_pivot, pivot), greatest_pivot = larger(greatest_pivot, pivot);
      together = together * smaller(pivot * unit, R(1));
    }
    unsafe = unsafe || greatest_pivot > R(L::max / 16);

    // Each small pivot may magnify what has underflowed, so many can do the harm of one tiny one.
    const Mask<S> tiny = least_pivot < reach * R(L::small_square);
    const Mask<S> compound = !tiny && together < R(safe_together);
    Mask<S> doubtful = tiny;
    if (any_lane(compound)) [[unlikely]] {
      doubtful = tiny || (compound && has_huge_inverse(group, a, reach));
    }
    if (any_lane(doubtful)) [[unlikely]] {
      // Such pivots are honest unless some entry is small enough to underflow in a product.
      singular = first_zero(a.diagonal());
      const R columns = select(doubtful && !tiny, R(a.cols), singular);
      Mask<S> underflowed = (tiny && singular == R(0)) || has_faint_entry<G>(a, reach, columns);
      group.load(0, a);
      underflowed = underflowed || has_faint_entry<G>(a, reach, columns);
      unsafe = unsafe || (doubtful && underflowed);
    }
    return {product, least_pivot, singular, unsafe};
  }

  // Whether ‖A⁻¹‖ exceeds about 1 / (reach · small_square), by one solution with the factors.
  template <Group G, class S, class R = Real<S>>
  LACLI_KERNEL static Mask<S> has_huge_inverse(G& group, Matrix<S> factors, R reach) {
    using L = LimitsOf<S>;
    const Scratch<S> scratch(group.arena);
    const Matrix<S> x = group.template matrix<S>(factors.rows, 1);
    set_probe(x.col(0), reach * R(L::small));
    solve_factored(group, factors, false, x);
    return largest_binade(x) > R(L::large / 16);
  }

  // A pivot depends only on the columns up to its own, so the CPU looks at no more than so many.
  template <Group G, class S, class R = Real<S>>
  LACLI_INLINE static Mask<S> has_faint_entry(Matrix<S> a, R reach, R columns) {
    const R bound = reach * R(LimitsOf<S>::small);
    if constexpr (is_on_cpu<G>) {
      Mask<S> found = no_lanes<S>();
      for (int j = 0; any_lane(columns > R(j)); ++j) {
        Mask<S> here = no_lanes<S>();
        for (int i = 0; i < a.rows; ++i)
          here = here || (abs1(a(i, j)) < bound && !is_zero(a(i, j)));
        found = found || (here && columns > R(j));
      }
      return found;
    } else {
      return has_entry_below(a, bound);
    }
  }
};

}  // namespace lacli::operations
