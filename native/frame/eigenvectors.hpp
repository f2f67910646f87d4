// From the raw eigenvectors of a balanced matrix to the ones that users get.
#pragma once

#include "algorithms/householder.hpp"
#include "algorithms/permute.hpp"
#include "frame/condition.hpp"
#include "frame/signs.hpp"

namespace lacli {

// Gives each column unit length and the conventional sign. For a real matrix, the vector of a real
// eigenvalue becomes exactly real, and those of a pair exact conjugates.
template <bool RealMatrix, class R>
LACLI_KERNEL void normalize_eigenvectors(Matrix<Complex<R>> v, Vector<Complex<R>> w) {
  using L = LimitsOf<R>;
  for (int j = 0; j < v.cols; ++j) {
    const Vector<Complex<R>> x = v.col(j);
    const R square = sum_of_squares(x);
    const Mask<R> extreme = square < R(L::small) || square > R(L::large);
    if (any_lane(extreme)) [[unlikely]]
      rescale(x, extreme);
    fix_sign(x);
    if constexpr (RealMatrix) {
      const Mask<R> is_real = w[j].im == R(0);
      for (int i = 0; i < x.size; ++i) x[i].im = select(is_real, R(0), x[i].im);
    }
    const R factor = inverse_root(sum_of_squares(x));
    const Mask<R> second_of_pair = w[j].im < R(0);
    for (int i = 0; i < x.size; ++i) {
      x[i] = x[i] * factor;
      if (RealMatrix && j > 0) x[i] = select(second_of_pair, conj(v(i, j - 1)), x[i]);
    }
  }
}

// A residual that is well within backward stability, relative to the norm of the matrix.
template <class S>
LACLI_INLINE Element<S> residual_bound(int order) {
  return 8 * order * LimitsOf<S>::eps;
}

// Sets excess[j] to ‖A v - w v‖₁ of column j, less that bound. Returns the lanes where no column
// exceeds it.
template <Group G, class S, class C>
LACLI_FN Mask<S> has_small_residuals(G& group, Matrix<S> a, Real<S> norm, Matrix<C> v, Vector<C> w,
                                     Vector<Real<S>> excess) {
  using R = Real<S>;
  const Matrix<C> product = group.template matrix<C>(v.rows, v.cols);
  group.kernels.gemm(a, v, product);
  Mask<S> small = !no_lanes<S>();
  for (int j = 0; j < v.cols; ++j) {
    R sum = norm * R(-residual_bound<S>(a.rows));
    for (int i = 0; i < v.rows; ++i) sum = sum + abs1(mul_sub(v(i, j), w[j], product(i, j)));
    excess[j] = sum;
    small = small && sum <= R(0);
  }
  return small;
}

template <class R>
LACLI_INLINE R sort_key(Complex<R> w, EigSort sort) {
  return sort == EigSort::real ? w.re : sort == EigSort::imag ? w.im : modulus(w);
}

// Eigenvalues ascend by their keys, ties by real and then imaginary part.
template <class R>
LACLI_INLINE Mask<R> precedes(R key, Complex<R> w, R other_key, Complex<R> other) {
  const Mask<R> tie_break = w.re < other.re || (w.re == other.re && w.im < other.im);
  return key < other_key || (key == other_key && tie_break);
}

// Where each eigenvalue goes.
template <class R>
LACLI_FN Vector<R> eigenvalue_places(Arena& arena, Vector<Complex<R>> w, EigSort sort) {
  const Vector<R> keys = arena.vector<R>(w.size), places = arena.vector<R>(w.size);
  for (int i = 0; i < w.size; ++i) keys[i] = sort_key(w[i], sort);
  rank(places, [&](int i, int j) LACLI_LAMBDA { return precedes(keys[i], w[i], keys[j], w[j]); });
  return places;
}

}  // namespace lacli
