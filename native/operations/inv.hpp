#pragma once

#include "algorithms/tiny/direct.hpp"
#include "frame/systems.hpp"

namespace lacli::operations {

struct inv : Frame<1> {
  LACLI_SLOTS(inverse_slot, rcond_slot)
  struct Options {
    Optional<double> min_rcond;
    LACLI_FIELDS(min_rcond)
  };
  static constexpr bool has_order_two = true;

  template <Group G, class S = typename G::Scalar, class R = Real<S>>
  LACLI_FN static void run(G& group, const Options& options) {
    const int n = group.rows();
    SquareFactors<S> factors(group, false, group.wants(rcond_slot), options.min_rcond);
    factors.compute(group);
    Solvability<S>::judge(group, factors.rcond(), options.min_rcond);
    store_number(group, rcond_slot, factors.rcond());
    if (!group.wants(inverse_slot) || group.all_failed()) return;

    const Matrix<S> x = group.result(inverse_slot, n, n);
    factors.invert(group, x);
    if constexpr (has_tiny_kernels<S> && !is_complex<S>) {
      if (n == 2) take_closed_form(group, x);
    }
    group.store(inverse_slot, x);
  }

 private:
  // It is more accurate, and the shortcut of this frame gives it.
  template <Group G, class R>
  static void take_closed_form(G& group, Matrix<R> x) {
    Fixed<R, 2> a;
    group.load(0, a.view());
    const Mask<R> regular = invert_by_cramer(a);
    copy_lanes(a.view(), regular, x);
  }
};

}  // namespace lacli::operations
