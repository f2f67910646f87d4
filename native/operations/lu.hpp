#pragma once

#include "algorithms/permute.hpp"
#include "algorithms/triangular.hpp"
#include "frame/condition.hpp"

namespace lacli::operations {

struct lu : Frame<1> {
  LACLI_SLOTS(lu_slot, pivots_slot, permutation_slot, l_slot, u_slot, rcond_slot)
  static constexpr bool valid_when_singular = true, has_order_two = true;

  template <Group G, class S = typename G::Scalar, class R = Real<S>>
  LACLI_FN static void run(G& group, const Options&) {
    const int m = group.rows(), n = group.cols(), k = least(m, n);
    const bool in_result = group.prefers_results() && !group.wants(u_slot);
    const Matrix<S> a = in_result ? group.result(lu_slot, m, n) : group.template matrix<S>(m, n);
    const Vector<R> pivots = group.template vector<R>(k);
    const Scale<R> scaled = load_screened(group, 0, a, scaling_for_elimination(group));
    Condition<S> condition{.positive = false};
    if (group.wants(rcond_slot)) condition.measure(group.arena, a);
    group.fail(group.kernels.lu(a, pivots), info::retry);
    const R rcond = group.wants(rcond_slot) ? condition.rcond(group, a) : R(0);
    scaled.undo_upper(a);
    group.fail_with(first_zero(a.diagonal()));

    if (group.wants(rcond_slot)) {
      group.overflow(largest_binade(as_row(a.diagonal())) > R(LimitsOf<S>::max));
      store_number(group, rcond_slot, select(group.info == R(0), rcond, R(0)));
    }
    group.store(lu_slot, a);
    group.store_indices(pivots_slot, pivots);
    if (group.wants(permutation_slot)) {
      const Vector<R> permutation = group.template vector<R>(m);
      pivots_to_permutation(pivots, permutation);
      group.store_indices(permutation_slot, permutation);
    }
    if (group.wants(l_slot)) {
      const Matrix<S> l = group.template matrix<S>(m, k);
      copy(a.columns(0, k), l);
      zero_lower(l.transposed());
      fill(l.diagonal(), 1);
      group.store(l_slot, l);
    }
    if (group.wants(u_slot)) {
      zero_lower(a);
      group.store(u_slot, a.block(0, 0, k, n));
    }
  }
};

}  // namespace lacli::operations
