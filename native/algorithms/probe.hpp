// Vectors to try a matrix on. One product or solution with them tells in O(n²) what the whole
// matrix would in O(n³).
#pragma once

#include "core/matrix.hpp"

namespace lacli {

// Entry i of a fixed vector that looks random, with magnitudes from 0.5 to 1.5. No structured
// matrix has a reason to annihilate it.
LACLI_INLINE float probe_entry(int i) {
  std::uint32_t bits = std::uint32_t(i + 1) * 2654435761u;
  bits = (bits ^ bits >> 15) * 2246822519u;
  const float fraction = float(std::int32_t(bits)) * 0x1p-31f;
  return fraction + ::copysignf(0.5f, fraction);
}

template <class S>
LACLI_INLINE void set_probe(Vector<S> x, Real<S> size) {
  for (int i = 0; i < x.size; ++i) x[i] = S(size * Real<S>(probe_entry(i)));
}

// x / |x|, and 1 for a zero.
template <class S>
LACLI_INLINE S phase_of(S x) {
  if constexpr (is_complex<S>) {
    x = select(is_zero(x), constant<S>(1), x * unit_scale(binade(x)));
    return x * inverse_root(abs2(x));
  } else {
    return times_sign(S(1), x);
  }
}

// Gives every entry this magnitude.
template <class S>
LACLI_FN void keep_phases(Vector<S> x, Real<S> size) {
  for (int i = 0; i < x.size; ++i) x[i] = phase_of(x[i]) * size;
}

}  // namespace lacli
