// From the raw eigenvectors of a balanced matrix to the ones that users get.
#pragma once

#include "algorithms/householder.hpp"
#include "algorithms/permute.hpp"
#include "frame/condition.hpp"
#include "frame/signs.hpp"

namespace lacli {

// Gives the vector of the eigenvalue w unit length and the conventional sign. For a real matrix,
// that of a real eigenvalue becomes exactly real, and the second of a pair the exact conjugate of
// the one `before` it.
template <bool RealMatrix, class X, class R>
LACLI_INLINE void normalize_eigenvector(X x, R peak, Complex<R> w, X before) {
  fix_sign(x, peak);
  R squares[2] = {R(0), R(0)};
  const Mask<R> is_real = w.im == R(0), second_of_pair = w.im < R(0);
  for_places(x, [&](int i) LACLI_LAMBDA {
    if (RealMatrix) x[i].im = select(is_real, R(0), x[i].im);
    squares[0] = mul_add(x[i].re, x[i].re, squares[0]);
    squares[1] = mul_add(x[i].im, x[i].im, squares[1]);
  });
  const R factor = inverse_root(squares[0] + squares[1]);
  for_places(x, [&](int i) LACLI_LAMBDA {
    x[i] = RealMatrix ? select(second_of_pair, conj(before[i]), x[i] * factor) : x[i] * factor;
  });
}

template <bool RealMatrix, class R>
LACLI_KERNEL void normalize_eigenvectors(Matrix<Complex<R>> v, Vector<Complex<R>> w) {
  using L = LimitsOf<R>;
  for (int j = 0; j < v.cols; ++j) {
    const Vector<Complex<R>> x = v.col(j);
    R peak = peak_of(x);
    const Mask<R> extreme = peak < R(L::small) || peak > R(L::large);
    if (any_lane(extreme)) [[unlikely]]
      rescale(x, extreme), peak = peak_of(x);
    // A first column has no pair before it.
    const Complex<R> value = j ? w[j] : Complex<R>{w[j].re, magnitude(w[j].im)};
    normalize_eigenvector<RealMatrix>(x, peak, value, v.col(greatest(j - 1, 0)));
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
