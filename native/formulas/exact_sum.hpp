// Sums over the batch that have the same bits in any order, so for any threads, blocks and shards.
//
// Each term is cut into signed digits of 28 bits, at places that are fixed once and for all: digit
// k has the unit 2^(28 k - 990). Whole digits add without rounding. A total keeps the four from the
// `top` one down, the highest that any term has needed, and so 84 bits or more of its largest term.
// Nothing is carried between digits, since a digit that is dropped must leave no trace. This is the
// idea of Demmel and Nguyen (IEEE Trans. Comput. 64, 2015). lacli/backends/totals.py reads totals.
#pragma once

#include <algorithm>
#include <atomic>

#include "core/stage.hpp"
#include "simd/pack.hpp"

namespace lacli::formulas {

template <class T>
class ExactSum {
 public:
  // Short rows are taken several as one, to fill the vectors.
  explicit ExactSum(const Summation& sum)
      : sum_(sum),
        size_(sum.length * sum.inner),
        period_(sum.inner * (sum.inner < 4 * width ? width : 1)),
        rows_((size_ + period_ - 1) / period_),
        bands_((rows_ + band_rows - 1) / band_rows),
        strips_((std::min(period_, size_) + strip_columns - 1) / strip_columns) {}

  std::int64_t count_pieces() const { return sum_.outer * bands_ * strips_; }

  void add_piece(std::int64_t piece) const {
    const std::int64_t outer = piece / strips_ / bands_, row = piece / strips_ % bands_ * band_rows;
    const std::int64_t left = piece % strips_ * strip_columns;
    const std::int64_t right = std::min({left + strip_columns, period_, size_});
    for (std::int64_t column = left; column < right; column += width) {
      add_vectors(outer, row, column, std::min<std::int64_t>(width, right - column));
    }
  }

 private:
  using P = simd::Pack<double>;
  using Total = Summation::Total;
  static constexpr int width = P::width, band_rows = 256, strip_columns = 64;
  static constexpr int digit_bits = 28, lowest_unit = -990;

  void add_vectors(std::int64_t outer, std::int64_t row, std::int64_t column, int columns) const {
    typedef T Stored __attribute__((vector_size(width * sizeof(T)), aligned(sizeof(T))));
    const T* const values = static_cast<const T*>(sum_.values) + outer * size_;
    const int rows = std::min<std::int64_t>(band_rows, rows_ - row);
    P terms[band_rows], largest(Limits<double>::min);
    for (int i = 0; i < rows; ++i) {
      const std::int64_t at = (row + i) * period_ + column;
      if (at + width <= size_) {
        terms[i] = __builtin_convertvector(*reinterpret_cast<const Stored*>(values + at), P::V);
      } else {
        for (int l = 0; l < width; ++l) lane(terms[i], l) = at + l < size_ ? values[at + l] : 0;
      }
      largest = larger(largest, binade(terms[i]));
    }
    // The least k at which every term is at most half the unit of digit k + 1.
    const P needed = (exponent_of(largest) + P(2 - digit_bits - lowest_unit)) / P(digit_bits);
    const P top = larger(rounded(needed + P(0.49)), P(0));
    const P scale = power_of_two(P(-lowest_unit) - top * P(digit_bits));
    P digits[Total::digit_count];
    for (P& digit : digits) digit = P(0);
    for (int i = 0; i < rows; ++i) {
      P rest = terms[i] * scale;
      LACLI_UNROLL
      for (P& digit : digits) {
        const P whole = rounded(rest);
        digit = digit + whole, rest = (rest - whole) * P(1 << digit_bits);
      }
    }

    // Only one piece has these totals, unless there are several bands or rows are taken as one.
    static std::atomic_flag busy;
    const bool shared = bands_ > 1 || (strips_ > 1 && period_ != sum_.inner);
    while (shared && busy.test_and_set(std::memory_order_acquire)) continue;
    for (int l = 0; l < columns; ++l) {
      Total& total = sum_.totals[outer * sum_.inner + (column + l) % sum_.inner];
      raise(total, std::int64_t(lane(top, l)));
      const int lower = total.top - std::int64_t(lane(top, l));
      for (int k = lower; k < Total::digit_count; ++k)
        total.digits[k] += std::int64_t(lane(digits[k - lower], l));
    }
    if (shared) busy.clear(std::memory_order_release);
  }

  LACLI_INLINE static P rounded(P x) { return (x + P(0x1.8p52)) - P(0x1.8p52); }

  static void raise(Total& total, std::int64_t top) {
    if (top <= total.top) return;
    for (int k = Total::digit_count - 1; k >= 0; --k)
      total.digits[k] = k >= top - total.top ? total.digits[k - (top - total.top)] : 0;
    total.top = top;
  }

  const Summation& sum_;
  // The numbers of one outer index, as `rows_` of `period_` each.
  std::int64_t size_, period_, rows_, bands_, strips_;
};

}  // namespace lacli::formulas
