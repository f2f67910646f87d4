// geqrt for very long columns. LAPACK takes their norms with nrm2, which OpenBLAS for Arm sums from
// one end to the other. Two million numbers in single precision then keep three digits, and a fit
// no more. Products are summed in blocks everywhere, so only the norms are our own.
#pragma once

#include "algorithms/householder.hpp"
#include "lapack/symbols.hpp"

namespace lacli::lapack {

// Up to here, a sum from one end to the other loses some tens of eps, as the fit itself may.
constexpr int longest_plain_column = 4096;

template <class R>
R sum_of_squares_by_halves(const R* x, std::size_t size) {
  constexpr int at_once = 16;
  if (size > 32 * at_once) {
    const std::size_t half = size / (2 * at_once) * at_once;
    return sum_of_squares_by_halves(x, half) + sum_of_squares_by_halves(x + half, size - half);
  }
  R sums[at_once] = {}, total = 0;
  for (; size >= at_once; size -= at_once, x += at_once) {
    LACLI_FOR (k, 0, at_once) sums[k] += x[k] * x[k];
  }
  for (std::size_t k = 0; k < size; ++k) total += x[k] * x[k];
  for (const R sum : sums) total += sum;
  return total;
}

// For a contiguous vector.
struct SumByHalves {
  template <class S>
  static Real<S> of_squares(Vector<S> x) {
    const std::size_t parts = std::size_t(x.size) * (1 + is_complex<S>);
    return sum_of_squares_by_halves(reinterpret_cast<const Real<S>*>(x.data), parts);
  }
};

// One panel, by Elmroth and Gustavson's recursion. Its reflectors multiply to I - V T Vᴴ.
template <class Kernels, class S>
void factor_long_panel(Kernels& kernels, Matrix<S> a, Matrix<S> t) {
  const int n = a.cols, left = n / 2, right = n - left;
  if (n == 1) {
    t(0, 0) = make_reflector<SumByHalves>(a.col(0));
    return;
  }
  const Matrix<S> first = t.block(0, 0, left, left), second = t.from(left, left);
  factor_long_panel(kernels, a.columns(0, left), first);
  kernels.apply_q(a.columns(0, left), first, true, a.from(0, left));
  factor_long_panel(kernels, a.from(left, left), second);

  // The corner is -T₁ V₁ᴴ V₂ T₂, where V₂ begins with a unit lower triangle.
  const Matrix<S> corner = t.block(0, left, left, right);
  const S one = constant<S>(1);
  const auto multiply = [&](char side, char uplo, char diagonal, S factor, Matrix<S> by,
                            Matrix<S> whole) {
    kernels.blas({"trmm"}, side, uplo, 'N', diagonal, left, right, factor, by, leading(whole),
                 corner, leading(t));
  };
  copy(a.block(left, 0, right, left).transposed(), corner);
  conjugate(corner);
  multiply('R', 'L', 'U', one, a.from(left, left), a);
  kernels.blas({"gemm"}, is_complex<S> ? 'C' : 'T', 'N', left, right, a.rows - n, one, a.from(n, 0),
               leading(a), a.from(n, left), leading(a), one, corner, leading(t));
  multiply('L', 'U', 'N', -one, first, t);
  multiply('R', 'U', 'N', one, second, t);
}

// A is not wide. The panels have as many columns as T has rows.
template <class Kernels, class S>
void long_qr(Kernels& kernels, Matrix<S> a, Matrix<S> t) {
  for (int k = 0; k < a.cols; k += t.rows) {
    const int width = least(t.rows, a.cols - k);
    const Matrix<S> rest = a.from(k, k), own = t.block(0, k, width, width);
    factor_long_panel(kernels, rest.columns(0, width), own);
    if (width < rest.cols) kernels.apply_q(rest.columns(0, width), own, true, rest.from(0, width));
  }
}

}  // namespace lacli::lapack
