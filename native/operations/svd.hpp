#pragma once

#include "frame/signs.hpp"
#include "frame/singular_values.hpp"

namespace lacli::operations {

struct svd : Frame<1> {
  LACLI_SLOTS(u_slot, s_slot, vh_slot)
  struct Options {
    bool full;
    Optional<int> keep;
    LACLI_FIELDS(full, keep)
  };

  template <Group G, class S = typename G::Scalar>
  LACLI_FN static void run(G& group, const Options& options) {
    const int m = group.rows(), n = group.cols(), k = least(m, n), kept = options.keep.value_or(k);
    const bool full = options.full, with_u = group.wants(u_slot), with_vh = group.wants(vh_slot);
    // The signs of vh follow those of u, written or not.
    const int u_columns = with_u && full ? m : with_u || with_vh ? k : 0;
    const int vh_rows = with_vh ? full ? n : k : 0;
    const auto [u, vh, s, scaled] =
        SingularFactors<S>(group, 0, u_columns, vh_rows, full ? greatest(m, n) : kept, false);
    scaled.undo(as_row(s));
    group.store(s_slot, as_row(s.slice(0, kept)));
    if (!u) return;
    fix_signs(u, vh);
    group.store(u_slot, u);
    group.store(vh_slot, vh);
  }
};

}  // namespace lacli::operations
