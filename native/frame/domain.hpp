// Where a function of a matrix, or the solution of an equation, does not exist.
#pragma once

#include "core/lane.hpp"

namespace lacli::domain {

// Info codes, beside 1 for an iteration that did not converge.
constexpr int negative = 2, singular = 3;
constexpr int not_unique = 2;
// No info code: the result exists, but only just. The worst of several verdicts is their largest.
constexpr int barely = 1;

// What rounding usually does to an eigenvalue, relative to the size of the matrix; and what it can
// be blamed for at most.
template <class T>
LACLI_INLINE T usual_noise(int order) {
  return (4 + 2 * root(T(order))) * Limits<T>::eps;
}
template <class T>
LACLI_INLINE T greatest_noise(int order) {
  return 4 * order * Limits<T>::eps;
}

// Whether a power is so large that it makes the rounding of A count in full.
template <class T>
LACLI_INLINE bool amplifies_rounding(double power) {
  return magnitude(power) * Limits<T>::eps > 1.0 / 64;
}
// Whether it is so small that it raises a rounded zero above one or two percent.
template <class T>
LACLI_INLINE bool lifts_rounding(double power) {
  return power > 0 && power * (sizeof(T) == 8 ? 50 : 21) < 6;
}

template <class G, class R>
LACLI_INLINE void pass_verdict(G& group, R verdict) {
  group.doubted = group.doubted || verdict == R(barely);
  group.fail_with(select(verdict > R(barely), verdict, R(0)));
}

}  // namespace lacli::domain
