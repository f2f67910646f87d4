#pragma once

#include "frame/screen.hpp"

namespace lacli::operations {

struct matmul : Frame<2> {
  LACLI_SLOTS(product_slot)
  struct Options {
    Trans trans_a, trans_b;
    LACLI_FIELDS(trans_a, trans_b)
  };
  static constexpr bool has_wide_lanes = false;

  // The op of A, if simd/row_product.hpp may try first.
  static Optional<Trans> as_row_product(const Options& options) {
    return {options.trans_a, options.trans_b == Trans::n};
  }

  template <Group G, class S = typename G::Scalar, class R = Real<S>>
  LACLI_FN static void run(G& group, const Options& options) {
    // Where a sum has overflowed on its way, A is made small enough for the others.
    const bool shrunk = group.attempt > 0;
    const Matrix<S> a = operand(group, 0, options.trans_a, shrunk);
    const Matrix<S> b = operand(group, 1, options.trans_b, false);
    if (b.cols == 0) return;
    const Element<S> room = 8 * binade(Element<S>(a.cols));
    if (shrunk) scale(a, R(1 / room));
    Matrix<S> c;
    if constexpr (InPlace<G>) {
      c = group.target(product_slot, a.rows, b.cols);
    } else {
      c = group.result(product_slot, a.rows, b.cols);
    }
    group.kernels.gemm(a, b, c);
    if (shrunk) scale(c, R(room));
    group.store(product_slot, c);
  }

 private:
  // op of an input, screened. Only a `writable` one may be changed.
  template <Group G, class S = typename G::Scalar>
  LACLI_INLINE static Matrix<S> operand(G& group, int input, Trans trans, bool writable) {
    const bool conjugated = is_complex<S> && trans == Trans::c;
    Matrix<S> a;
    if constexpr (InPlace<G>) {
      if (!writable && !conjugated) {
        a = group.source(input);
        group.fail(largest_binade(a) > LimitsOf<S>::max, info::not_finite);
      }
    }
    if (!a) {
      a = group.arena.template row_major<S>(group.rows(input), greatest(group.cols(input), 1));
      if ((a.cols = group.cols(input)) > 0) group.load(input, a), screen(group, a, Scaling::none);
      if (conjugated) conjugate(a);
    }
    return trans == Trans::n ? a : a.transposed();
  }
};

}  // namespace lacli::operations
