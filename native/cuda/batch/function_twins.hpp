// The twins, as in twins.hpp, of the loops of the matrix functions and equations.
#pragma once

#include "algorithms/block_turns.hpp"
#include "algorithms/combine.hpp"
#include "cuda/batch/lanes.hpp"
#include "cuda/kernels/factorizations.hpp"
#include "cuda/kernels/functions.hpp"
#include "frame/group.hpp"

namespace lacli::cuda {

template <class S>
using FunctionsOf = Functions<Number<S>>;
template <class R>
using TrianglesOf = Triangles<Element<R>>;

template <Batched S, int Terms, int Sums>
void combine(const Views<S, Terms>& from, const double (&weights)[Sums][Terms],
             const Views<S, Sums>& to, const Real<S>* factors = nullptr) {
  Combination<Number<S>> combination{Terms, Sums};
  static_assert(Terms <= combination.most_terms && Sums <= combination.most_sums);
  for (int j = 0; j < Terms; ++j) {
    combination.from[j] = from[j];
    if (factors) combination.factors[j] = factors[j];
    for (int k = 0; k < Sums; ++k) combination.weights[k][j] = weights[k][j];
  }
  for (int k = 0; k < Sums; ++k) combination.to[k] = to[k];
  FunctionsOf<S>::combine(combination);
}

template <Batched S>
void weigh_conjugate(Matrix<S> from, Vector<Real<S>> weights, Matrix<S> to) {
  FunctionsOf<S>::weigh_conjugate(from, weights, to);
}

template <Group G, Batched S>
Mask<S> square_once(G&, Matrix<S> n, Matrix<S> square, Vector<S> d, Vector<S> offsets,
                    Mask<S> lanes, Pattern) {
  Products<Number<S>>::square_off_diagonal(n, square, d, lanes.truth);
  return {measured<S>(FunctionsOf<S>::square_diagonal, square, d, offsets, lanes.truth)};
}

template <Batched R>
R evaluate_at(const ScalarFunction& f, Vector<R> w, R factor, Matrix<R> values) {
  return measured<R>(TrianglesOf<R>::evaluate_at, f, w, factor, values);
}

template <Batched R>
void copy_real_parts(Matrix<Complex<R>> from, Matrix<R> to) {
  TrianglesOf<R>::copy_real_parts(from, to);
}

template <Batched R>
void find_turns(Matrix<R> t, Matrix<R> turns) {
  TrianglesOf<R>::find_turns(t, turns);
}

template <Batched R>
void turn_rows(Matrix<Complex<R>> x, Matrix<R> turns, bool adjoint, Extent) {
  TrianglesOf<R>::turn_rows(x, turns, adjoint);
}

template <Batched R>
void set_turned_blocks(Matrix<R> t, Matrix<Complex<R>> turned) {
  TrianglesOf<R>::set_turned_blocks(t, turned);
}

template <Batched R>
void substitute(const TriangularEquation<R>& given, R one) {
  TrianglesOf<R>::substitute(given.kind, given.a, given.b, given.x, given.p, one);
}

template <Batched R>
void take_roots(Vector<Complex<R>> x) {
  TrianglesOf<R>::take_roots(x);
}

template <Batched R>
Mask<R> eigenvalues_clash(Equation kind, Vector<Complex<R>> a, Vector<Complex<R>> b, R one,
                          R noise) {
  return {measured<R>(TrianglesOf<R>::eigenvalues_clash, kind, a, b, one, noise)};
}

template <Batched R>
R settle_on_cut(Vector<Complex<R>> w, R noise, R width, bool real_matrix) {
  return measured<R>(TrianglesOf<R>::settle_on_cut, w, noise, width, real_matrix);
}

template <Batched S>
Real<S> iterated_size(Matrix<Complex<Real<S>>> t, Matrix<S> z, Vector<Real<S>> touched) {
  return measured<S>(FunctionsOf<S>::iterated_size, t, z, touched);
}

template <Batched R>
Mask<R> is_unsteady_root(Matrix<Complex<R>> u, R noise) {
  return {measured<R>(TrianglesOf<R>::is_unsteady_root, u, noise)};
}

template <Batched R>
R count_up_to(Vector<Complex<R>> w, R size) {
  return measured<R>(TrianglesOf<R>::count_up_to, w, size);
}

template <Batched R>
R extreme_modulus(Vector<Complex<R>> w, bool least) {
  return measured<R>(TrianglesOf<R>::extreme_modulus, w, least);
}

template <Batched R>
Mask<R> uncouple_faint(Matrix<Complex<R>> t, R noise, Mask<R> lanes) {
  return {measured<R>(TrianglesOf<R>::uncouple_faint, t, noise, lanes.truth)};
}

template <Batched R>
void set_log_sizes(Vector<Complex<R>> w, R exponent, Vector<Complex<R>> x) {
  TrianglesOf<R>::set_log_sizes(w, exponent, x);
}

template <Batched R>
R accept_root(Matrix<Complex<R>> t, Matrix<Complex<R>> root, Vector<Complex<R>> offsets,
              Mask<R> lanes) {
  return measured<R>(TrianglesOf<R>::accept_root, t, root, offsets, lanes.truth);
}

}  // namespace lacli::cuda
