#pragma once

#include "frame/screen.hpp"

namespace lacli::operations {

struct qr : Frame<1> {
  LACLI_SLOTS(q_slot, r_slot, permutation_slot, reflectors_slot, tau_slot)
  struct Options {
    bool full, pivoting;
    LACLI_FIELDS(full, pivoting)
  };

  template <Group G, class S = typename G::Scalar, class R = Real<S>>
  LACLI_FN static void run(G& group, const Options& options) {
    const int m = group.rows(), n = group.cols(), k = least(m, n);
    const int inner = options.full ? m : k;
    const Matrix<S> a = group.template matrix<S>(m, n);
    const Vector<S> tau = group.template vector<S>(k);
    const Scale<R> scaled = load_screened(group, 0, a, Scaling::moderate);
    if (!options.pivoting) {
      group.kernels.qr(a, tau);
    } else if constexpr (LastResort<G>) {
      const Vector<R> permutation = group.template vector<R>(n);
      group.kernels.pivoted_qr(a, tau, permutation);
      group.store_indices(permutation_slot, permutation);
    } else {
      return group.fail_with(R(info::retry));
    }
    scaled.undo_upper(a);

    group.store(reflectors_slot, a);
    group.store(tau_slot, as_row(tau));
    if (group.wants(q_slot)) {
      const Matrix<S> q = group.template matrix<S>(m, inner);
      group.kernels.form_q(a, tau, q);
      group.store(q_slot, q);
    }
    if (group.wants(r_slot)) {
      const Matrix<S> r = a.block(0, 0, inner, n);
      zero_lower(r);
      group.store(r_slot, r);
    }
  }
};

}  // namespace lacli::operations
