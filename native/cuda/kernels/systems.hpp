// The loops of the solvers, determinants and updates, with the contracts of their namesakes.
#pragma once

#include "cuda/kernels/stack.hpp"

namespace lacli::cuda {

template <class S>
struct Systems {
  using R = Real<S>;
  // One number per matrix. Those that a kernel returns have to start as zeros.
  using Numbers = Stack<R>;

  static void mirror_lower(Stack<S> a);
  static void scale_lower(Stack<S> a, Numbers factor);
  static void copy_lanes(Stack<S> from, Numbers lanes, Stack<S> to);
  static void set_permutation(Stack<R> pivots, Stack<S> p);
  static void set_probe(Stack<S> x, Numbers size);
  static void keep_phases(Stack<S> x, Numbers size);
  static void scaled_norm(Stack<S> a, Numbers unit, bool hermitian, Numbers norm);
  static void sum_of_squares(Stack<S> a, bool upper, Numbers total);
  static void product_of_squares(Stack<S> x, Numbers unit, Numbers product);
  static void has_entry_below(Stack<S> a, Numbers bound, Numbers found);
  static void determinant(Stack<S> diagonal, Stack<R> pivots, Numbers re, Numbers im,
                          Numbers exponent);
  static void cholesky_update(Stack<S> l, Stack<S> v, bool downdate, Numbers failure);
  static void tridiagonal_solve(Stack<S> bands, Stack<S> b);
};

}  // namespace lacli::cuda
