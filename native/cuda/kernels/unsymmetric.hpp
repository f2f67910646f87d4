// schur and eig, with the contracts of their namesakes in algorithms/ and frame/.
#pragma once

#include "core/options.hpp"
#include "cuda/kernels/batch.hpp"

namespace lacli::cuda {

template <class S>
struct Schur {
  using R = Real<S>;
  using C = Complex<R>;

  static void balance(Batch<S> a, Batch<R> d, Batch<R> changed);
  static void schur(Batch<S> a, bool whole, Batch<S> z, Batch<R> stuck);
  static void eigenvalues(Batch<S> t, Batch<C> w);

  static void hessenberg_qr(Batch<S> h, bool whole, Batch<S> z, Batch<R> stuck);
};

template <class S>
struct Eigenvectors {
  using R = Real<S>;
  using C = Complex<R>;

  // From the Schur form A = Z T Zᴴ, whose eigenvalues are w.
  static void from_schur(Batch<S> t, Batch<S> z, Batch<C> w, Batch<C> right, Batch<C> left);
  // Two real columns hold the real and imaginary parts of a conjugate pair.
  static void unpack_pairs(Batch<R> packed, Batch<C> w, Batch<C> v);
  static void normalize(Batch<C> v, Batch<C> w);
  // `worst` becomes the largest ‖A v - w v‖₁ of a column.
  static void residual(Batch<S> a, Batch<C> v, Batch<C> w, Batch<R> worst);
  static void sorted_places(Batch<C> w, EigSort sort, Batch<R> places);
};

}  // namespace lacli::cuda
