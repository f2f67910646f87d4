// The frame's passes over the entries of a batch. Most are named after the function of core/,
// frame/ or algorithms/ whose contract they have.
#pragma once

#include "cuda/kernels/batch.hpp"

namespace lacli::cuda {

template <class S>
struct Entries {
  using R = Real<S>;
  using C = Complex<R>;
  // One number per matrix. Those that a pass returns have to start as zeros.
  using Numbers = Batch<R>;

  static void load(const Input& input, Batch<S> a, Numbers largest_binade);
  // `poison` becomes infinite where an entry is not finite.
  static void store(Batch<S> a, const Output& output, Numbers poison);

  static void copy(Batch<S> from, Batch<S> to, bool conjugated = false);
  static void promote(Batch<S> from, Batch<C> to);
  // Sets the entries (i, j) with i - j ≥ first_subdiagonal.
  static void fill_lower(Batch<S> a, int first_subdiagonal, R value);
  static void set_identity(Batch<S> a);
  // `imaginary` may be absent.
  static void scale(Batch<S> a, Numbers factor, Numbers imaginary = {});

  static void largest_binade(Batch<S> a, Numbers largest);
  static void one_norm(Batch<S> a, Numbers norm);
  static void first_zero(Batch<S> x, Numbers place);
  // These zero the upper triangle. `mismatch` is infinite where it held NaN or infinity.
  static void measure_hermitian(Batch<S> a, Numbers largest, Numbers peak, Numbers mismatch);
  static void measure_triangular(Batch<S> a, Numbers largest, Numbers mismatch);

  static void pivots_to_permutation(Batch<R> pivots, Batch<R> permutation);
  static void apply_pivots(Batch<S> a, Batch<R> pivots);
  static void scatter_columns(Batch<S> from, Batch<R> places, Batch<S> to);
  static void fix_signs(Batch<S> vectors, Batch<S> follower);
};

// The same for the loops of the solvers, determinants and updates.
template <class S>
struct Systems {
  using R = Real<S>;
  using Numbers = Batch<R>;

  static void mirror_lower(Batch<S> a);
  static void scale_lower(Batch<S> a, Numbers factor);
  // An absent `from` stands for zeros.
  static void copy_lanes(Batch<S> from, Numbers lanes, Batch<S> to);
  static void set_permutation(Batch<R> pivots, Batch<S> p);
  static void set_probe(Batch<S> x, Numbers size);
  static void keep_phases(Batch<S> x, Numbers size);
  static void scaled_norm(Batch<S> a, Numbers unit, bool hermitian, Numbers norm);
  static void sum_of_squares(Batch<S> a, bool upper, Numbers total);
  static void product_of_squares(Batch<S> x, Numbers unit, Numbers product);
  static void has_entry_below(Batch<S> a, Numbers bound, Numbers found);
  static void determinant(Batch<S> diagonal, Batch<R> pivots, Numbers re, Numbers im,
                          Numbers exponent);
  static void cholesky_update(Batch<S> l, Batch<S> v, bool downdate, Numbers failure);
  static void tridiagonal_solve(Batch<S> bands, Batch<S> b);
};

// How a job ends.
template <class R>
struct Verdicts {
  static void store_indices(Batch<R> x, const Output& output);
  // Writes `info`, and counts.
  static void finish(const Job& job, Batch<R> codes, Batch<R> contradicted);
  static void fill_failures(const Job& job, bool valid_when_singular);
};

}  // namespace lacli::cuda
