// The Schur form of an input, for the frames that build on it.
#pragma once

#include "algorithms/determinant.hpp"
#include "algorithms/schur_blocks.hpp"
#include "frame/screen.hpp"

namespace lacli {

// A · scaled.factor = Z T Zᴴ
template <class S>
struct SchurForm {
  Matrix<S> t, z;
  Scale<Real<S>> scaled;

  // Without `whole`, only the eigenvalues can be read from T.
  template <Group G>
  LACLI_INLINE SchurForm(G& group, int input, bool whole, bool with_z)
      : t(group.template matrix<S>(group.rows(input), group.rows(input))),
        z(with_z ? group.arena.template column_major<S>(t.rows, t.rows) : Matrix<S>{}),
        scaled((group.load(input, t), screen(group, t, Scaling::unit))) {
    group.retry_or_fail_with(group.kernels.schur(t, whole, z));
    keep_blocks_standard(group);
  }

  // Unscaling may turn an entry beside the diagonal of a 2×2 block into zero. That is done here
  // instead, where the block can be made triangular and its eigenvalues real.
  template <Group G>
  LACLI_INLINE void keep_blocks_standard(G& group) const {
    if constexpr (!is_complex<S>) {
      if (t.rows == 1) return;
      // Arithmetic on subnormal numbers is slow, so the first test stays clear of them.
      const S least_normal = larger(scaled.factor, S(1)) * S(LimitsOf<S>::min);
      const auto has_block_below = [&](S bound) LACLI_LAMBDA {
        return has_entry_below(as_row(t.from(1, 0).diagonal()), bound) ||
               has_entry_below(as_row(t.from(0, 1).diagonal()), bound);
      };
      if (!any_lane(has_block_below(least_normal))) return;
      // Up to half of the smallest subnormal number rounds to zero.
      const S spacing = least_normal * S(LimitsOf<S>::eps);
      if constexpr (LastResort<G>) {
        split_faint_blocks(t, z, spacing / 2);
      } else {
        group.fail(has_block_below(spacing), info::retry);
      }
    }
  }
};

}  // namespace lacli
