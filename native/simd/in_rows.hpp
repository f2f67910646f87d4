// What has too little arithmetic to pay for interleaving is first tried in the caller's arrays,
// with a piece of a row in each vector.
#pragma once

#include "core/worker.hpp"
#include "simd/row_product.hpp"

namespace lacli::simd {

// True if all of these matrices are done, with info 0 and the bits that their frame would give.
template <class Operation, class S>
LACLI_INLINE bool done_in_rows(const Job& job, Worker&, std::int64_t first, int count) {
  if constexpr (requires { Operation::as_row_product; }) {
    const Optional<Trans> trans_a = Operation::as_row_product(options_of<Operation>(job));
    return trans_a.given && multiply_rows<S>(job, trans_a.value, first, count);
  }
  return false;
}

}  // namespace lacli::simd
