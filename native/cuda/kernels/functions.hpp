// The loops of the matrix functions and equations. Each is named after the function of algorithms/
// or frame/ whose contract it has. Numbers that they return have to start as zeros.
#pragma once

#include "algorithms/sylvester.hpp"
#include "cuda/kernels/batch.hpp"
#include "frame/scalar_function.hpp"

namespace lacli::cuda {

// The arguments of `combine`. A factor may be absent.
template <class S>
struct Combination {
  static constexpr int most_terms = 4, most_sums = 5;

  int terms, sums;
  Batch<S> from[most_terms], to[most_sums];
  Batch<Real<S>> factors[most_terms];
  Real<S> weights[most_sums][most_terms];
};

template <class S>
struct Functions {
  using R = Real<S>;
  using Numbers = Batch<R>;

  static void combine(const Combination<S>& combination);
  static void weigh_conjugate(Batch<S> from, Batch<R> weights, Batch<S> to);
  static void square_diagonal(Batch<S> square, Batch<S> d, Batch<S> offsets, Numbers lanes,
                              Numbers mixed);
  static void iterated_size(Batch<Complex<R>> t, Batch<S> z, Batch<R> touched, Numbers size);
};

// Those on eigenvalues and triangular forms, whose types do not depend on whether A is complex.
template <class R>
struct Triangles {
  using C = Complex<R>;
  using Numbers = Batch<R>;

  static void evaluate_at(ScalarFunction f, Batch<R> w, Numbers factor, Batch<R> values,
                          Numbers verdict);

  static void copy_real_parts(Batch<C> from, Batch<R> to);
  static void find_turns(Batch<R> t, Batch<R> turns);
  static void turn_rows(Batch<C> x, Batch<R> turns, bool adjoint);
  static void set_turned_blocks(Batch<R> t, Batch<C> turned);

  static void substitute(Equation kind, Batch<C> a, Batch<C> b, Batch<C> x, Batch<C> p,
                         Numbers one);
  static void take_roots(Batch<C> x);
  static void eigenvalues_clash(Equation kind, Batch<C> a, Batch<C> b, Numbers one, Numbers noise,
                                Numbers found);

  static void settle_on_cut(Batch<C> w, Numbers noise, Numbers width, bool real_matrix,
                            Numbers verdict);
  static void is_unsteady_root(Batch<C> u, Numbers noise, Numbers found);
  static void count_up_to(Batch<C> w, Numbers size, Numbers count);
  static void extreme_modulus(Batch<C> w, bool least, Numbers extreme);
  static void uncouple_faint(Batch<C> t, Numbers noise, Numbers lanes, Numbers coupled);
  static void set_log_sizes(Batch<C> w, Numbers exponent, Batch<C> x);
  static void accept_root(Batch<C> t, Batch<C> root, Batch<C> offsets, Numbers lanes,
                          Numbers distance);
};

}  // namespace lacli::cuda
