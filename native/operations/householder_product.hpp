#pragma once

#include "frame/screen.hpp"

namespace lacli::operations {

struct householder_product : Frame<2> {
  LACLI_SLOTS(q_slot)
  struct Options {
    bool full;
    LACLI_FIELDS(full)
  };
  static constexpr bool has_wide_lanes = false;

  template <Group G, class S = typename G::Scalar>
  LACLI_FN static void run(G& group, const Options& options) {
    const int m = group.rows(), n = group.cols(), count = group.rows(1);
    const Matrix<S> a = group.template matrix<S>(m, n);
    const Vector<S> tau = group.template vector<S>(count);
    group.load(0, a);
    group.load(1, as_row(tau));
    // The reflectors lie below the diagonal; R, on and above it, is not read.
    zero_lower(a.transposed(), 0);
    screen(group, a, Scaling::none);
    screen(group, as_row(tau), Scaling::none);
    if (!group.wants(q_slot)) return;
    const Matrix<S> q = group.template matrix<S>(m, options.full ? m : least(m, n));
    group.kernels.form_q(a, tau, q);
    group.store(q_slot, q);
  }
};

}  // namespace lacli::operations
