// Sums over the batch that have the same bits in any order, so for any threads, blocks and shards.
//
// Each term is cut into signed digits of 28 bits, at places that are fixed once and for all: digit
// k has the unit 2^(28 k - 990). Whole digits add without rounding. A total keeps the four from the
// `top` one down, the highest that any term has needed, and so 84 bits or more of its largest term.
// Nothing is carried between digits, since a digit that is dropped must leave no trace. This is the
// idea of Demmel and Nguyen (IEEE Trans. Comput. 64, 2015). lacli/backends/totals.py reads totals.
#pragma once

#include "core/scalar.hpp"

namespace lacli::formulas::digits {

constexpr int count = 4, bits = 28, lowest_unit = -990;

template <class R>
LACLI_INLINE R rounded(R x) {
  return (x + R(0x1.8p52)) - R(0x1.8p52);
}

// The least k at which a term of this binade is at most half the unit of digit k + 1.
template <class R>
LACLI_INLINE R top_for(R largest) {
  const R exponent = exponent_of(larger(largest, R(Limits<double>::min)));
  return larger(rounded((exponent + R(2 - bits - lowest_unit)) / R(bits) + R(0.49)), R(0));
}

// What brings a term to the unit of digit `top`.
template <class R>
LACLI_INLINE R scale_for(R top) {
  return power_of_two(R(-lowest_unit) - top * R(bits));
}

// Adds the digits of a scaled term. The sums stay exact for 2²⁵ terms.
template <class R>
LACLI_INLINE void add(R rest, R (&sums)[count]) {
  LACLI_UNROLL
  for (R& sum : sums) {
    const R whole = rounded(rest);
    sum = sum + whole, rest = (rest - whole) * R(1 << bits);
  }
}

}  // namespace lacli::formulas::digits
