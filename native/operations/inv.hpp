#pragma once

#include "frame/systems.hpp"

namespace lacli::operations {

struct inv : OperationBase {
  enum Slot { inverse_slot, rcond_slot };
  static constexpr bool may_doubt = true;

  template <class Group>
  LACLI_FN static void run(Group& group) {
    using S = typename Group::Scalar;
    using R = Real<S>;
    const int n = group.rows();
    SquareFactors<S> factors(group, false, group.wants(rcond_slot));
    factors.compute(group);
    Solvability<S>::judge(group, factors.rcond());
    store_number(group, rcond_slot, factors.rcond());
    if (!group.wants(inverse_slot) || group.all_failed()) return;

    // L U X = P
    const Matrix<S> x = group.result(inverse_slot, n, n);
    set_permutation(group.arena, factors.pivots(), x);
    factors.substitute(group, x);
    scale_by_quotient(x, factors.factor(), R(1));
    group.store(inverse_slot, x);
  }
};

}  // namespace lacli::operations
