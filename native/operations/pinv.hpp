// The shortest solutions of A X = I. A tall A is taken for its transpose, so that I is the smaller
// of the two identities.
#pragma once

#include "frame/least_squares.hpp"

namespace lacli::operations {

struct pinv : Frame<1> {
  LACLI_SLOTS(inverse_slot, rank_slot)
  struct Options {
    Optional<double> rtol;
    LACLI_FIELDS(rtol)
  };
  static constexpr bool has_wide_lanes = false;

  template <Group G, class S = typename G::Scalar>
  LACLI_FN static void run(G& group, const Options& options) {
    const int m = group.rows(), n = group.cols();
    LeastSquaresFactors<S> factors(group, false, options.rtol, m >= n);
    factors.compute(group);
    group.store_indices(rank_slot, factors.rank());
    if (!group.wants(inverse_slot) || group.all_failed()) return;
    const Matrix<S> x = group.template matrix<S>(greatest(m, n), least(m, n));
    set_identity(x);
    factors.apply(group, x);
    scale(x, factors.factor());
    group.store(inverse_slot, m >= n ? x.transposed() : x);
  }
};

}  // namespace lacli::operations
