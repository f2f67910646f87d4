// Reductions over the items of the session, whose bits do not depend on their order.
#pragma once

#include <cstdint>

namespace lacli::cuda {

struct Reduction {
  enum Function { sum, min, max };

  Function function;
  // So many real numbers for each item.
  const char* terms;
  int reals;
  bool single_precision;
  // The total that each item goes to, or null for the first. Items whose code is not 0 stay out.
  const std::int64_t* places;
  const std::int32_t* codes;
  // Both start as zeros. Each real number of a sum is a top place and digits, as
  // formulas/digits.hpp says. That of an extreme is a double.
  std::int64_t *counts, *numbers;
  int totals;
};

void reduce(const Reduction& reduction);

}  // namespace lacli::cuda
