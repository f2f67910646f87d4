// The frame's passes over the entries of a stack. Most are named after the function of core/,
// frame/ or algorithms/ whose contract they have.
#pragma once

#include "cuda/kernels/stack.hpp"

namespace lacli::cuda {

template <class S>
struct Entries {
  using R = Real<S>;
  using C = Complex<R>;
  // One number per matrix. Those that a pass returns have to start as zeros.
  using Numbers = Stack<R>;

  static void load(const Input& input, Stack<S> a, Numbers largest_binade);
  // `poison` becomes infinite where an entry is not finite.
  static void store(Stack<S> a, const Output& output, Numbers poison);

  static void copy(Stack<S> from, Stack<S> to, bool conjugated = false);
  static void promote(Stack<S> from, Stack<C> to);
  // Sets the entries (i, j) with i - j ≥ first_subdiagonal.
  static void fill_lower(Stack<S> a, int first_subdiagonal, R value);
  static void set_identity(Stack<S> a);
  static void clear(Stack<S> a, Numbers lanes);
  // `imaginary` may be absent.
  static void scale(Stack<S> a, Numbers factor, Numbers imaginary = {});

  static void largest_binade(Stack<S> a, Numbers largest);
  static void one_norm(Stack<S> a, Numbers norm);
  static void first_zero(Stack<S> x, Numbers place);
  // These zero the upper triangle. `mismatch` is infinite where it held NaN or infinity.
  static void measure_hermitian(Stack<S> a, Numbers largest, Numbers peak, Numbers mismatch);
  static void measure_triangular(Stack<S> a, Numbers largest, Numbers mismatch);

  static void pivots_to_permutation(Stack<R> pivots, Stack<R> permutation);
  static void apply_pivots(Stack<S> a, Stack<R> pivots);
  static void scatter_columns(Stack<S> from, Stack<R> places, Stack<S> to);
  static void fix_signs(Stack<S> vectors, Stack<S> follower);
};

// How a job ends.
template <class R>
struct Verdicts {
  static void store_indices(Stack<R> x, const Output& output);
  // Writes `info`, and counts.
  static void finish(const Job& job, Stack<R> codes, Stack<R> contradicted);
  static void fill_failures(const Job& job, bool valid_when_singular);
};

}  // namespace lacli::cuda
