// The kernels around the libraries: their preparations, and tests of what they return.
#pragma once

#include "cuda/kernels/stack.hpp"

namespace lacli::cuda {

// A test sets `doubtful` to 1 where it fails, and leaves the rest alone.
template <class S>
struct Checks {
  using R = Real<S>;
  using C = Complex<R>;

  static void read_pivots(Stack<std::int64_t> counted_from_one, int rows, Stack<R> pivots);
  static void read_codes(Stack<int> info, Stack<R> codes);
  // Scales each column to about unit size, and that of R back.
  static void normalize_columns(Stack<S> a, Stack<R> factors);
  static void restore_columns(Stack<S> r, Stack<R> factors);
  static void scale_columns(Stack<S> a, Stack<R> factors, Stack<S> scaled);
  static void times_eigenvalues(Stack<C> v, Stack<C> w, Stack<C> product);

  // The libraries multiply by reciprocals, and square complex numbers without scaling them.
  static void test_pivots(Stack<S> diagonal, Stack<R> doubtful);
  // A reflector is unitary if |τ|² ‖v‖² = 2 Re τ; a norm that has underflowed spoils that.
  static void test_reflectors(Stack<S> v, Stack<S> tau, Stack<R> doubtful);
  // error ≤ bound · norm, or ≤ bound if there is no norm.
  static void test_error(Stack<R> error, R bound, Stack<R> norm, Stack<R> doubtful);
};

}  // namespace lacli::cuda
