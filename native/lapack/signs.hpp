// `fix_sign` for one vector, with the same result. The form for lanes visits every entry three
// times, each step waiting for the last, which for long vectors takes as long as LAPACK did.
#pragma once

#include <concepts>

#include "frame/signs.hpp"

namespace lacli {
namespace lapack {

// The largest abs2 of so many entries, in chains that do not wait for each other.
template <int Count, class Entries>
LACLI_INLINE auto peak_from(const Entries& x, int start) {
  constexpr int chains = 8;
  decltype(abs2(x[0])) peaks[chains] = {}, peak = 0;
  for (int i = start; i < start + Count; i += chains) {
    LACLI_UNROLL
    for (int k = 0; k < chains; ++k) peaks[k] = larger(peaks[k], abs2(x[i + k]));
  }
  for (const auto each : peaks) peak = larger(peak, each);
  return peak;
}

// The place of the first entry that may lead, or `size` if NaN leaves none.
template <class Entries>
int leading_place(const Entries& x, int size) {
  constexpr int block = 32;
  decltype(abs2(x[0])) peak = 0;
  int place = 0, i = 0;
  for (; i + block <= size; i += block) {
    const auto own = peak_from<block>(x, i);
    if (own > 2 * peak) place = i;  // Nothing before it comes close.
    peak = larger(peak, own);
  }
  for (; i < size; ++i) peak = larger(peak, abs2(x[i]));
  while (place < size && !may_lead(x[place], peak)) ++place;
  return place;
}

template <class S, class Entries>
S turn_to_leader(const Entries& x, int size) {
  const int place = leading_place(x, size);
  if (place == size) return constant<S>(1);
  if constexpr (is_complex<S>) {
    const S phase = conj(x[place]) * inverse_root(abs2(x[place]));
    for (int i = 0; i < size; ++i) x[i] = x[i] * phase;
    x[place].im = 0;
    return phase;
  } else {
    const S sign = times_sign(S(1), x[place]);
    for (int i = 0; sign < 0 && i < size; ++i) x[i] = -x[i];
    return sign;
  }
}

// Only through a plain pointer do the loops vectorize.
template <class S>
S fix_sign_of_one(Vector<S> x) {
  const bool consecutive = x.stride == Stride(sizeof(S));
  return consecutive ? turn_to_leader<S>(x.data, x.size) : turn_to_leader<S>(x, x.size);
}

}  // namespace lapack

template <std::floating_point T>
T fix_sign(Vector<T> x) {
  return lapack::fix_sign_of_one(x);
}

template <std::floating_point T>
Complex<T> fix_sign(Vector<Complex<T>> x) {
  return lapack::fix_sign_of_one(x);
}

}  // namespace lacli
