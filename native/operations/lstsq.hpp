#pragma once

#include "frame/least_squares.hpp"
#include "frame/reuse.hpp"

namespace lacli::operations {

struct lstsq : Frame<2> {
  LACLI_SLOTS(x_slot, rank_slot, s_slot)
  struct Options {
    Optional<double> rtol;
    LACLI_FIELDS(rtol)
  };
  static constexpr bool has_wide_lanes = false;
  static constexpr RecordBytes record_bytes = record_bytes_of<LeastSquaresFactors>;

  template <Group G, class S = typename G::Scalar>
  LACLI_FN static void run(G& group, const Options& options) {
    LeastSquaresFactors<S> factors(group, group.wants(s_slot), options.rtol);
    if (!obtain_factors(group, factors)) return;

    const int m = group.rows(), n = group.cols(), columns = group.cols(1);
    const Matrix<S> both = group.template matrix<S>(greatest(m, n), columns);
    const Matrix<S> b = both.block(0, 0, m, columns), x = both.block(0, 0, n, columns);
    group.load(1, b);
    const RightHandSide<S> scaled(group, b, factors.factor());
    if (!options.rtol.given) group.doubted = factors.rank().entry(0) < Real<S>(least(m, n));
    group.store_indices(rank_slot, factors.rank());
    group.store(s_slot, as_row(factors.values()));
    if (!group.wants(x_slot) || columns == 0 || group.all_failed()) return;
    factors.apply(group, both);
    scaled.unscale(x);
    group.store(x_slot, x);
  }
};

}  // namespace lacli::operations
