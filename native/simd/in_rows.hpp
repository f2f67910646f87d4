// What has too little arithmetic to pay for interleaving is first tried in the caller's arrays,
// with a piece of a row in each vector.
#pragma once

#include "core/worker.hpp"
#include "simd/panel_product.hpp"
#include "simd/row_product.hpp"
#include "simd/row_solve.hpp"

namespace lacli::simd {

// Whether the two inputs and the output are arrays of the caller, and not values of a formula.
LACLI_INLINE bool has_plain_arrays(const Job& job) {
  const Output& output = job.outputs[0];
  return output.wanted && !output.in_lanes && !job.inputs[0].in_lanes && !job.inputs[1].in_lanes;
}

template <class Kernel>
LACLI_INLINE bool compute_each(Kernel kernel, std::int64_t first, int count) {
  for (std::int64_t matrix = first; matrix < first + count; ++matrix) {
    if (!kernel.compute(matrix)) return false;
  }
  return true;
}

// True if all of these matrices are done, with info 0 and the bits that their frame would give.
template <class Operation, class S>
LACLI_INLINE bool done_in_rows(const Job& job, Worker& worker, std::int64_t first, int count) {
  const Input& b = job.inputs[1];
  if constexpr (requires { Operation::as_row_product; }) {
    const Optional<Trans> trans_a = Operation::as_row_product(options_of<Operation>(job));
    if (!trans_a.given || !has_plain_arrays(job)) return false;
    // A panel pays if B is large, and serves two tiles of C.
    const int rows = trans_a.value == Trans::n ? job.inputs[0].rows : job.inputs[0].cols;
    if (b.cols < native_width<S> || b.item_bytes < 4096 || rows < 2 * strip_height)
      return multiply_rows<S>(job, trans_a.value, first, count);
    return compute_each(PanelProduct<PlainOf<S>>(job, trans_a.value, worker.fresh_arena()), first,
                        count);
  }
  if constexpr (requires { Operation::solves_by_rows; }) {
    const auto& options = options_of<Operation>(job);
    // The lanes are quicker for the smallest orders.
    if (b.cols < native_width<S> || b.rows < 7) return false;
    if (!Operation::solves_by_rows(options) || !has_plain_arrays(job)) return false;
    const Triangle triangle{options.uplo, options.trans, options.unit_diagonal};
    return compute_each(RowSolve<PlainOf<S>>(job, triangle, worker.fresh_arena()), first, count);
  }
  return false;
}

}  // namespace lacli::simd
