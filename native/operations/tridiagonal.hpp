#pragma once

#include "algorithms/hessenberg.hpp"
#include "frame/screen.hpp"

namespace lacli::operations {

struct tridiagonal : Frame<1> {
  LACLI_SLOTS(d_slot, e_slot, q_slot, reflectors_slot, tau_slot)
  struct Options {
    Optional<Uplo> uplo;
    LACLI_FIELDS(uplo)
  };
  static constexpr bool has_wide_lanes = false;

  template <Group G, class S = typename G::Scalar, class R = Real<S>>
  LACLI_FN static void run(G& group, const Options& options) {
    const int n = group.rows();
    // From the upper triangle sytrd works backwards: it is the same reduction with all axes
    // reversed.
    const auto as_stored = [&](auto view) LACLI_LAMBDA {
      return options.uplo == Uplo::upper ? view.reversed() : view;
    };
    const Matrix<S> a = group.template matrix<S>(n, n);
    const Vector<R> d = group.template vector<R>(n), e = group.template vector<R>(n - 1);
    const Vector<S> tau = group.template vector<S>(n - 1);
    group.load(0, as_stored(a));
    const Scale<R> scaled = screen_hermitian(group, a, Scaling::moderate, !options.uplo.given);
    group.kernels.tridiagonalize(a, d, e, tau);
    scaled.undo(as_row(d));
    scaled.undo(as_row(e));

    group.store(d_slot, as_stored(as_row(d)));
    group.store(e_slot, as_stored(as_row(e)));
    group.store(tau_slot, as_stored(as_row(tau)));
    if (group.wants(reflectors_slot)) {
      scaled.undo_upper(a, 1);
      group.store(reflectors_slot, as_stored(a));
    }
    if (group.wants(q_slot)) {
      const Matrix<S> q = group.template matrix<S>(n, n);
      if (n > 1) group.kernels.form_q(a.from(1, 0), tau, q.from(1, 1));
      border_with_identity(q);
      group.store(q_slot, as_stored(q));
    }
  }
};

}  // namespace lacli::operations
