// Aᵖ for a whole p, which needs no eigenvalues.
#pragma once

#include "frame/domain.hpp"
#include "frame/squaring.hpp"
#include "frame/systems.hpp"

namespace lacli::operations {

struct whole_power : Frame<1> {
  LACLI_SLOTS(result_slot)
  struct Options {
    double power;
    LACLI_FIELDS(power)
  };
  static constexpr bool has_wide_lanes = false, has_order_two = true;

  // Whether simd/in_rows.hpp and cuda/kernels/shortcuts.cpp may try first.
  template <class T>
  static bool only_multiplies(const Options& options) {
    return options.power >= 2 && !domain::amplifies_rounding<T>(options.power);
  }

  template <Group G, class S = typename G::Scalar, class R = Real<S>>
  LACLI_FN static void run(G& group, const Options& options) {
    const int n = group.rows();
    const Matrix<S> base = group.arena.template row_major<S>(n, n);
    if (options.power < 0) {
      SquareFactors<S> factors(group, false, false, {});
      factors.compute(group);
      group.info = select(group.info > R(0), R(domain::singular), group.info);
      Solvability<S>::judge(group, factors.rcond(), {});
      if (group.all_failed()) return;
      factors.invert(group, base);
    } else {
      group.load(0, base);
      screen(group, base, Scaling::none);
      if (options.power == 0) set_identity(base);
    }
    const Matrix<S> x = raise(group, base, magnitude(options.power), Pattern::full);
    if (domain::amplifies_rounding<Element<S>>(options.power)) {
      group.doubted = group.doubted || largest_binade(x) > R(0);
    }
    group.store(result_slot, x);
  }
};

}  // namespace lacli::operations
