// Entry by entry arithmetic on whole matrices.
#pragma once

#include "core/matrix.hpp"

namespace lacli {

template <class S, int Count>
struct Views {
  Matrix<S> of[Count];

  LACLI_INLINE const Matrix<S>& operator[](int k) const { return of[k]; }
};

template <class S, class... More>
LACLI_INLINE Views<S, 1 + sizeof...(More)> views(Matrix<S> first, More... more) {
  return {{first, more...}};
}

// to[k] = Σⱼ weights[k][j] · factors[j] · from[j]. A result may take the place of a term.
template <class S, int Terms, int Sums>
LACLI_KERNEL void combine(const Views<S, Terms>& from, const double (&weights)[Sums][Terms],
                          const Views<S, Sums>& to, const Real<S>* factors = nullptr) {
  using R = Real<S>;
  const bool flipped = !to[0].runs_along_rows();
  Matrix<S> terms[Terms], sums[Sums];
  R w[Sums][Terms];
  LACLI_UNROLL
  for (int k = 0; k < Sums; ++k) {
    sums[k] = flipped ? to[k].transposed() : to[k];
    LACLI_UNROLL
    for (int j = 0; j < Terms; ++j) {
      w[k][j] = R(Element<S>(weights[k][j]));
      if (factors) w[k][j] = w[k][j] * factors[j];
    }
  }
  LACLI_UNROLL
  for (int j = 0; j < Terms; ++j) terms[j] = flipped ? from[j].transposed() : from[j];

  for (int row = 0; row < sums[0].rows; ++row) {
    for (int column = 0; column < sums[0].cols; ++column) {
      S x[Terms];
      LACLI_UNROLL
      for (int j = 0; j < Terms; ++j) x[j] = terms[j](row, column);
      LACLI_UNROLL
      for (int k = 0; k < Sums; ++k) {
        // The last terms of a series are its smallest.
        S sum = x[Terms - 1] * w[k][Terms - 1];
        LACLI_UNROLL
        for (int j = Terms - 2; j >= 0; --j) sum = mul_add(w[k][j], x[j], sum);
        sums[k](row, column) = sum;
      }
    }
  }
}

// to = conj(from) diag(weights)
template <class S>
LACLI_FN void weigh_conjugate(Matrix<S> from, Vector<Real<S>> weights, Matrix<S> to) {
  for (int j = 0; j < to.cols; ++j) {
    const Real<S> weight = weights[j];
    for (int i = 0; i < to.rows; ++i) to(i, j) = conj(from(i, j)) * weight;
  }
}

template <class R>
LACLI_FN void copy_real_parts(Matrix<Complex<R>> from, Matrix<R> to) {
  if (!to.runs_along_rows()) from = from.transposed(), to = to.transposed();
  for (int i = 0; i < to.rows; ++i) {
    for (int j = 0; j < to.cols; ++j) to(i, j) = from(i, j).re;
  }
}

template <class S>
LACLI_INLINE void copy_lanes(Matrix<S> from, Mask<S> lanes, Matrix<S> to) {
  for (int j = 0; j < to.cols; ++j) {
    for (int i = 0; i < to.rows; ++i) to(i, j) = select(lanes, from(i, j), to(i, j));
  }
}

}  // namespace lacli
