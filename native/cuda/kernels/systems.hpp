// The loops of the solvers, determinants and updates, with the contracts of their namesakes.
#pragma once

#include "cuda/kernels/batch.hpp"

namespace lacli::cuda {

template <class S>
struct Systems {
  using R = Real<S>;
  // One number per matrix. Those that a kernel returns have to start as zeros.
  using Numbers = Batch<R>;

  static void mirror_lower(Batch<S> a);
  static void scale_lower(Batch<S> a, Numbers factor);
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

}  // namespace lacli::cuda
