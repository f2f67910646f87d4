#pragma once

#include "algorithms/hessenberg.hpp"
#include "frame/condition.hpp"

namespace lacli::operations {

struct hessenberg : Frame<1> {
  LACLI_SLOTS(h_slot, q_slot, reflectors_slot, tau_slot)
  struct Options {
    int low;
    Optional<int> high;
    LACLI_FIELDS(low, high)
  };

  template <Group G, class S = typename G::Scalar, class R = Real<S>>
  LACLI_FN static void run(G& group, const Options& options) {
    const int n = group.rows(), low = options.low;
    const int high = options.high.value_or(n);
    const Matrix<S> a = group.template matrix<S>(n, n);
    const Vector<S> tau = group.template vector<S>(n - 1);
    group.load(0, a);
    const Scale<R> scaled = screen(group, a, Scaling::moderate);
    if (low > 0 || high < n) group.fail(!is_triangular_outside(a, low, high), info::outside_range);
    group.kernels.hessenberg(a, low, high, tau);
    scaled.undo_upper(a, 1);

    group.store(reflectors_slot, a);
    group.store(tau_slot, as_row(tau));
    if (group.wants(q_slot)) {
      const Matrix<S> q = group.template matrix<S>(n, n);
      if (n > 1) group.kernels.form_q(a.from(1, 0), tau, q.from(1, 1));
      border_with_identity(q);
      group.store(q_slot, q);
    }
    if (group.wants(h_slot)) {
      zero_lower(a, 2);
      group.store(h_slot, a);
    }
  }

 private:
  template <class S>
  LACLI_FN static Mask<S> is_triangular_outside(Matrix<S> a, int low, int high) {
    Mask<S> triangular = !no_lanes<S>();
    for (int i = 1; i < a.rows; ++i) {
      const int end = i >= high ? i : least(i, low);
      if (end > 0) triangular = triangular && is_zero(one_norm(as_column(a.row(i).slice(0, end))));
    }
    return triangular;
  }
};

}  // namespace lacli::operations
