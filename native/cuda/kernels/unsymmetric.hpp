// schur and eig, with the contracts of their namesakes in algorithms/ and frame/.
#pragma once

#include "cuda/kernels/stack.hpp"

namespace lacli::cuda {

template <class S>
struct Schur {
  using R = Real<S>;
  using C = Complex<R>;

  static void balance(Stack<S> a, Stack<R> d, Stack<R> changed);
  static void schur(Stack<S> a, bool whole, Stack<S> z, Stack<R> stuck);
  static void eigenvalues(Stack<S> t, Stack<C> w);

  static void hessenberg_qr(Stack<S> h, bool whole, Stack<S> z, Stack<R> stuck);
};

template <class S>
struct Eigenvectors {
  using R = Real<S>;
  using C = Complex<R>;

  // From the Schur form A = Z T Zᴴ, whose eigenvalues are w.
  static void from_schur(Stack<S> t, Stack<S> z, Stack<C> w, Stack<C> right, Stack<C> left);
  // Two real columns hold the real and imaginary parts of a conjugate pair.
  static void unpack_pairs(Stack<R> packed, Stack<C> w, Stack<C> v);
  static void normalize(Stack<C> v, Stack<C> w);
  // `worst` becomes the largest ‖A v - w v‖₁ of a column.
  static void residual(Stack<S> a, Stack<C> v, Stack<C> w, Stack<R> worst);
  static void sorted_places(Stack<C> w, Sort sort, Stack<R> places);
};

}  // namespace lacli::cuda
