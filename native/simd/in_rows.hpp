// What has too little arithmetic to pay for interleaving is first tried in the caller's arrays,
// with a piece of a row in each vector.
#pragma once

#include "algorithms/squaring.hpp"
#include "core/worker.hpp"
#include "simd/panel_product.hpp"
#include "simd/row_product.hpp"
#include "simd/row_solve.hpp"

namespace lacli::simd {

// Whether the inputs and the output are arrays of the caller, and not values of a formula.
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

// Products of one shape. They share a panel.
template <class S>
class RowProducts {
 public:
  LACLI_INLINE explicit RowProducts(Arena& arena) : arena_(arena) {}

  // op(A) B for these matrices. False if that is left undone, or is not finite.
  LACLI_INLINE bool compute(const Job& job, Trans trans_a, std::int64_t first, int count) {
    // A panel pays if B is large, and serves two tiles of C.
    const Input& b = job.inputs[1];
    const int rows = trans_a == Trans::n ? job.inputs[0].rows : job.inputs[0].cols;
    if (b.cols < native_width<S> || b.item_bytes < 4096 || rows < 2 * strip_height)
      return multiply_rows<S>(job, trans_a, first, count);
    if (!panel_) panel_ = Panelled::take_panel(arena_, b.rows);
    return compute_each(Panelled(job, trans_a, panel_), first, count);
  }

 private:
  using Panelled = PanelProduct<PlainOf<S>>;

  Arena& arena_;
  typename Panelled::Wide* panel_ = nullptr;
};

// A power moves into lanes only once for all its products. So rows pay only where the lanes outgrow
// the cache, or for real rows that fill their vectors well.
template <class S>
LACLI_INLINE bool raises_faster_in_rows(int order) {
  const int spare = -order & (native_width<S> - 1);
  return is_complex<S>
             ? order >= 80
             : order >= 48 || (order >= greatest(8, native_width<S>) && 8 * spare <= order);
}

// The products of `raise` in frame/squaring.hpp, for a power of 2 or more, on as many matrices at a
// time as stay in the first-level cache.
template <class S>
LACLI_KERNEL bool raise_in_rows(const Job& job, double power, Worker& worker, std::int64_t first,
                                int count) {
  const Input& base = job.inputs[0];
  const int most = base.index ? 1 : int(4096 / base.item_bytes) + 1;
  Job product;
  product.outputs[0] = job.outputs[0];
  for (const std::int64_t end = first + count; first < end; first += most) {
    // The products fetch ahead as far as their job goes.
    product.count = job.count - first;
    Arena& arena = worker.fresh_arena();
    char *next = arena.take<char>(most * base.item_bytes),
         *after = arena.take<char>(most * base.item_bytes);
    RowProducts<S> products(arena);
    Input a = base;
    a.data = base.item(first), a.index = nullptr;
    Input x = a;
    const bool finite = for_power_steps(power, [&](bool squares, bool last) LACLI_LAMBDA {
      product.inputs[0] = x, product.inputs[1] = squares ? x : a;
      product.outputs[0].data = last ? job.outputs[0].item(first) : next;
      x.data = next, x.shared = false;
      exchange(next, after);
      return products.compute(product, Trans::n, 0, least(most, int(end - first)));
    });
    if (!finite) return false;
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
    return RowProducts<S>(worker.fresh_arena()).compute(job, trans_a.value, first, count);
  }
  if constexpr (requires { Operation::template only_multiplies<Element<S>>; }) {
    const auto& options = options_of<Operation>(job);
    if (!Operation::template only_multiplies<Element<S>>(options) || !has_plain_arrays(job))
      return false;
    return raises_faster_in_rows<S>(job.inputs[0].rows) &&
           raise_in_rows<S>(job, options.power, worker, first, count);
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
