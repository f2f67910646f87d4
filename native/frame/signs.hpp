// The sign convention, which makes vectors comparable between routes and devices.
#pragma once

#include <utility>

#include "algorithms/householder.hpp"
#include "algorithms/tiny/fixed.hpp"
#include "frame/screen.hpp"

namespace lacli {

// Whether x is within 0.1% of the largest entry, whose square is `peak`.
template <class S>
LACLI_INLINE Mask<S> may_lead(S x, Real<S> peak) {
  return abs2(x) >= peak * Real<S>(0.999 * 0.999);
}

template <class X>
using EntryOf = std::remove_reference_t<decltype(std::declval<X>()[0])>;

// The largest square.
template <class X, class R = Real<EntryOf<X>>>
LACLI_INLINE R peak_of(X x) {
  R peak(0);
  for_places(x, [&](int i) LACLI_LAMBDA { peak = larger(peak, abs2(x[i])); });
  return peak;
}

// Turns a vector of about unit length so that the first entry whose magnitude is within 0.1% of
// the largest is real and positive. Returns the factor that it applied.
template <class X, class S = EntryOf<X>, class R = Real<S>>
LACLI_INLINE S fix_sign(X x, R peak) {
  S leader = constant<S>(1);
  [[maybe_unused]] R place(0), index(x.size);
  for_places(x, [&](int back) LACLI_LAMBDA {
    const S entry = x[x.size - 1 - back];
    const Mask<S> leads = may_lead(entry, peak);
    leader = select(leads, entry, leader);
    if constexpr (is_complex<S>) place = select(leads, index = index - R(1), place);
  });
  if constexpr (is_complex<S>) {
    const S phase = conj(leader) * inverse_root(abs2(leader));
    for_places(x, [&](int i) LACLI_LAMBDA {
      const S turned = x[i] * phase;
      x[i] = {turned.re, select(index == place, R(0), turned.im)};
      index = index + R(1);
    });
    return phase;
  } else {
    const S sign = times_sign(R(1), leader);
    for_places(x, [&](int i) LACLI_LAMBDA { x[i] = x[i] * sign; });
    return sign;
  }
}

template <class X>
LACLI_INLINE EntryOf<X> fix_sign(X x) {
  return fix_sign(x, peak_of(x));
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
