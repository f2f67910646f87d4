#pragma once

#include "frame/reuse.hpp"
#include "frame/systems.hpp"

namespace lacli::operations {

struct solve : OperationBase {
  enum Slot { x_slot, rcond_slot };
  static constexpr bool may_doubt = true;

  template <class Group>
  LACLI_FN static void run(Group& group) {
    using S = typename Group::Scalar;
    SquareFactors<S> factors(group, group.options.positive, group.wants(rcond_slot));
    if (!obtain_factors(group, factors)) return;

    const Matrix<S> b = group.result(x_slot, group.rows(1), group.cols(1));
    group.load(1, b);
    const RightHandSide<S> scaled(group, b, factors.factor());
    Solvability<S>::judge(group, factors.rcond());
    store_number(group, rcond_slot, factors.rcond());
    if (!group.wants(x_slot) || b.cols == 0 || group.all_failed()) return;
    apply_pivots(b, factors.pivots());
    factors.substitute(group, b);
    scaled.unscale(b);
    group.store(x_slot, b);
  }
};

}  // namespace lacli::operations
