#pragma once

#include "algorithms/determinant.hpp"
#include "frame/condition.hpp"

namespace lacli::operations {

// The first attempt is an ordinary LU. Where that may have left the range of the floats, a later
// one eliminates with unbounded exponents.
struct logdet : Frame<1> {
  LACLI_SLOTS(sign_slot, logabsdet_slot)
  static constexpr bool valid_when_singular = true;

  template <Group G, class S = typename G::Scalar, class R = Real<S>>
  LACLI_FN static void run(G& group, const Options&) {
    const Matrix<S> a = group.template matrix<S>(group.rows(), group.rows());
    group.load(0, a);
    const R largest = largest_binade(a);
    const Scale<R> scaled = admit(group, a, largest, Scaling::lift);
    Unbounded<S> product{constant<S>(1), R(0)};
    if (group.attempt == 0) {
      product = by_lu(group, a, larger(largest, R(1)));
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
  // An underflow changes an entry by less than the smallest number times `reach`.
  template <Group G, class S>
  LACLI_INLINE static Unbounded<S> by_lu(G& group, Matrix<S> a, Real<S> reach) {
    using R = Real<S>;
    using L = LimitsOf<S>;
    const Vector<R> pivots = group.template vector<R>(a.rows);
    group.fail(group.kernels.lu(a, pivots), info::retry);
    const Unbounded<S> product = determinant(a.diagonal(), pivots);
    R least_pivot(L::max), greatest_pivot(0);
    for (int k = 0; k < a.rows; ++k) {
      least_pivot = smaller(least_pivot, binade(a.entry(k, k)));
      greatest_pivot = larger(greatest_pivot, binade(a.entry(k, k)));
    }
    group.fail(greatest_pivot > R(L::max / 16), info::retry);

    const Mask<S> doubtful = least_pivot < reach * R(L::small_square);
    if (any_lane(doubtful)) [[unlikely]] {
      // A zero pivot is an honest one unless some entry is small enough to underflow in a product.
      const R singular = first_zero(a.diagonal());
      Mask<S> underflowed = singular == R(0) || has_entry_below(a, reach * R(L::small));
      group.load(0, a);
      underflowed = underflowed || has_entry_below(a, reach * R(L::small));
      group.fail(doubtful && underflowed, info::retry);
      group.fail_with(singular);
    }
    return product;
  }
};

}  // namespace lacli::operations
