// Scans of consecutive plain numbers. Every matrix on the per-matrix routes has them before its
// kernel, and a floating-point maximum does not vectorize, so they work on the bits.
#pragma once

#include "core/matrix.hpp"

namespace lacli {

// Whether x is such a run, and long enough to gain.
template <class S>
LACLI_INLINE bool is_run(Vector<S> x) {
#if defined(__CUDACC__)
  return false;
#else
  return lane_count<S> == 1 && x.stride == Stride(sizeof(S)) && x.size >= 16;
#endif
}

// Folds the 16-bit pieces of x & mask with `merge`, and returns a number made of the results.
template <class S, class Merge>
LACLI_FN Element<S> fold_bits(Vector<S> x, typename LimitsOf<S>::Bits mask, Merge merge) {
  Element<S> result = 0;
#if !defined(__CUDACC__)
  typedef std::int16_t Pieces __attribute__((vector_size(16)));
  const decltype(mask) masks[4] = {mask, mask, mask, mask};
  Pieces kept, folded{};
  memcpy(&kept, masks, sizeof kept);
  const auto take = [&](Stride offset) LACLI_LAMBDA {
    Pieces pieces;
    memcpy(&pieces, advance(x.data, offset), sizeof pieces);
    folded = merge(folded, pieces & kept);
  };
  // The last 16 bytes may overlap the others.
  const Stride last = x.size * x.stride - 16;
  LACLI_UNROLL
  for (Stride offset = 0; offset < last; offset += 16) take(offset);
  take(last);
  Element<S> numbers[16 / sizeof result];
  memcpy(numbers, &folded, sizeof folded);
  for (const Element<S> number : numbers) result = larger(result, number);
#endif
  return result;
}

// An exponent lies within the top piece of its number.
template <class S>
LACLI_FN Element<S> largest_binade_of_run(Vector<S> x) {
  return fold_bits(x, LimitsOf<S>::exponent_bits, [](auto a, auto b) { return a > b ? a : b; });
}

template <class S>
LACLI_FN bool is_zero_run(Vector<S> x) {
  constexpr auto all_but_sign = ~typename LimitsOf<S>::Bits(0) >> 1;
  // Each piece becomes 0 or 1, which cannot add up to a NaN.
  return fold_bits(x, all_but_sign, [](auto a, auto b) { return a | ((b != 0) & 1); }) == 0;
}

}  // namespace lacli
