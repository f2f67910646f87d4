// The sums of formulas/digits.hpp on the CPU.
#pragma once

#include <algorithm>
#include <atomic>

#include "core/stage.hpp"
#include "formulas/digits.hpp"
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
  static_assert(Total::digit_count == digits::count);

  void add_vectors(std::int64_t outer, std::int64_t row, std::int64_t column, int columns) const {
    typedef T Stored __attribute__((vector_size(width * sizeof(T)), aligned(sizeof(T))));
    const T* const values = static_cast<const T*>(sum_.values) + outer * size_;
    const int rows = std::min<std::int64_t>(band_rows, rows_ - row);
    P terms[band_rows], largest(0);
    for (int i = 0; i < rows; ++i) {
      const std::int64_t at = (row + i) * period_ + column;
      if (at + width <= size_) {
        terms[i] = __builtin_convertvector(*reinterpret_cast<const Stored*>(values + at), P::V);
      } else {
        for (int l = 0; l < width; ++l) lane(terms[i], l) = at + l < size_ ? values[at + l] : 0;
      }
      largest = larger(largest, binade(terms[i]));
    }
    const P top = digits::top_for(largest), scale = digits::scale_for(top);
    P sums[digits::count];
    for (P& sum : sums) sum = P(0);
    for (int i = 0; i < rows; ++i) digits::add(terms[i] * scale, sums);

    // Only one piece has these totals, unless there are several bands or rows are taken as one.
    static std::atomic_flag busy;
    const bool shared = bands_ > 1 || (strips_ > 1 && period_ != sum_.inner);
    while (shared && busy.test_and_set(std::memory_order_acquire)) continue;
    for (int l = 0; l < columns; ++l) {
      Total& total = sum_.totals[outer * sum_.inner + (column + l) % sum_.inner];
      raise(total, std::int64_t(lane(top, l)));
      const int lower = total.top - std::int64_t(lane(top, l));
      for (int k = lower; k < Total::digit_count; ++k)
        total.digits[k] += std::int64_t(lane(sums[k - lower], l));
    }
    if (shared) busy.clear(std::memory_order_release);
  }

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
