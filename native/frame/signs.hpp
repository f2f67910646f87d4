// The sign convention, which makes vectors comparable between routes and devices.
#pragma once

#include "algorithms/householder.hpp"
#include "frame/screen.hpp"

namespace lacli {

// Whether x is within 0.1% of the largest entry, whose square is `peak`.
template <class S>
LACLI_INLINE Mask<S> may_lead(S x, Real<S> peak) {
  return abs2(x) >= peak * Real<S>(0.999 * 0.999);
}

// Turns a vector of about unit length so that the first entry whose magnitude is within 0.1% of
// the largest is real and positive. Returns the factor that it applied.
template <class S>
LACLI_INLINE S fix_sign(Vector<S> x) {
  using R = Real<S>;
  R peak(0);
  for (int i = 0; i < x.size; ++i) peak = larger(peak, abs2(x[i]));
  S leader = constant<S>(1);
  [[maybe_unused]] R place(0), index(x.size);
  for (int i = x.size - 1; i >= 0; --i) {
    const Mask<S> leads = may_lead(x[i], peak);
    leader = select(leads, x[i], leader);
    if constexpr (is_complex<S>) place = select(leads, index = index - R(1), place);
  }
  if constexpr (is_complex<S>) {
    const S phase = conj(leader) * inverse_root(abs2(leader));
    for (int i = 0; i < x.size; ++i, index = index + R(1)) {
      const S turned = x[i] * phase;
      x[i] = {turned.re, select(index == place, R(0), turned.im)};
    }
    return phase;
  } else {
    const S sign = times_sign(R(1), leader);
    for (int i = 0; i < x.size; ++i) x[i] = x[i] * sign;
    return sign;
  }
}

// Fixes the sign of every column. The rows of `follower` turn the other way, so that the product
// of the two stays the same.
template <class S>
LACLI_KERNEL void fix_signs(Matrix<S> vectors, Matrix<S> follower = {}) {
  for (int j = 0; j < vectors.cols; ++j) {
    const S back = conj(fix_sign(vectors.col(j)));
    if (j >= follower.rows) continue;
    for (int k = 0; k < follower.cols; ++k) follower(j, k) = follower(j, k) * back;
  }
}

// The same for columns of any length.
template <class S>
LACLI_FN void fix_signs_at_any_length(Matrix<S> v) {
  using R = Real<S>;
  for (int j = 0; j < v.cols; ++j) {
    const R square = sum_of_squares(v.col(j));
    const Mask<S> extreme = square < R(LimitsOf<S>::small) || square > R(LimitsOf<S>::large);
    const bool rescaled = any_lane(extreme);
    const Scale<R> scaled{rescaled ? rescale(v.col(j), extreme) : R(1), rescaled};
    fix_sign(v.col(j));
    scaled.undo(v.columns(j, 1));
  }
}

}  // namespace lacli
