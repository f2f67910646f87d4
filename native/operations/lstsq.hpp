#pragma once

#include "frame/least_squares.hpp"
#include "frame/reuse.hpp"

namespace lacli::operations {

struct lstsq : OperationBase {
  enum Slot { x_slot, rank_slot, s_slot };
  static constexpr bool may_doubt = true;
  static constexpr bool has_wide_lanes = false;

  template <class Group>
  LACLI_FN static void run(Group& group) {
    using S = typename Group::Scalar;
    LeastSquaresFactors<S> factors(group, group.wants(s_slot));
    if (!obtain_factors(group, factors)) return;

    const int m = group.rows(), n = group.cols(), columns = group.cols(1);
    const Matrix<S> both = group.template matrix<S>(greatest(m, n), columns);
    const Matrix<S> b = both.block(0, 0, m, columns), x = both.block(0, 0, n, columns);
    group.load(1, b);
    const RightHandSide<S> scaled(group, b, factors.factor());
    if (group.options.rtol < 0) group.doubted = factors.rank()[0] < Real<S>(least(m, n));
    group.store_indices(rank_slot, factors.rank());
    group.store(s_slot, as_row(factors.values()));
    if (!group.wants(x_slot) || columns == 0 || group.all_failed()) return;
    factors.apply(group, both);
    scaled.unscale(x);
    group.store(x_slot, x);
  }
};

}  // namespace lacli::operations
