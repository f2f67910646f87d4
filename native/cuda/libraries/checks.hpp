// The kernels around the libraries: their preparations, and tests of what they return.
#pragma once

#include "cuda/kernels/batch.hpp"

namespace lacli::cuda {

// A test sets `doubtful` to 1 where it fails, and leaves the rest alone.
template <class S>
struct Checks {
  using R = Real<S>;

  static void read_pivots(Batch<std::int64_t> counted_from_one, int rows, Batch<R> pivots);
  static void read_codes(Batch<int> info, Batch<R> codes);
  // Scales each column to about unit size, and that of R back.
  static void normalize_columns(Batch<S> a, Batch<R> factors);
  static void restore_columns(Batch<S> r, Batch<R> factors);
  static void scale_columns(Batch<S> a, Batch<R> factors, Batch<S> scaled);

  // The libraries multiply by reciprocals, and square complex numbers without scaling them.
  static void test_pivots(Batch<S> diagonal, Batch<R> doubtful);
  // A reflector is unitary if |τ|² ‖v‖² = 2 Re τ; a norm that has underflowed spoils that.
  static void test_reflectors(Batch<S> v, Batch<S> tau, Batch<R> doubtful);
  // error ≤ bound · norm, or ≤ bound if there is no norm.
  static void test_error(Batch<R> error, R bound, Batch<R> norm, Batch<R> doubtful);
};

}  // namespace lacli::cuda
