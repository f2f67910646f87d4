#pragma once

#include "frame/reuse.hpp"
#include "frame/systems.hpp"

namespace lacli::operations {

LACLI_CHOICE(Assume, general, positive)

struct solve : Frame<2> {
  LACLI_SLOTS(x_slot, rcond_slot)
  struct Options {
    Assume assume;
    Optional<double> min_rcond;
    LACLI_FIELDS(assume, min_rcond)
  };
  static constexpr RecordBytes record_bytes = record_bytes_of<SquareFactors>;

  template <Group G, class S = typename G::Scalar>
  LACLI_FN static void run(G& group, const Options& options) {
    SquareFactors<S> factors(group, options.assume == Assume::positive, group.wants(rcond_slot),
                             options.min_rcond);
    if (!obtain_factors(group, factors)) return;

    const Matrix<S> b = group.result(x_slot, group.rows(1), group.cols(1));
    group.load(1, b);
    const RightHandSide<S> scaled(group, b, factors.factor());
    Solvability<S>::judge(group, factors.rcond(), options.min_rcond);
    store_number(group, rcond_slot, factors.rcond());
    if (!group.wants(x_slot) || b.cols == 0 || group.all_failed()) return;
    apply_pivots(b, factors.pivots());
    factors.substitute(group, b);
    scaled.unscale(b);
    group.store(x_slot, b);
  }
};

}  // namespace lacli::operations
