// Lanes that are consecutive columns of one matrix.
#pragma once

#include "algorithms/tiles.hpp"
#include "simd/pack.hpp"

namespace lacli::simd {

// One number in every lane.
template <Plain T>
LACLI_INLINE Pack<T> spread(T x) {
  return Pack<T>(x);
}
template <class T>
LACLI_INLINE Complex<Pack<T>> spread(Complex<T> z) {
  return {Pack<T>(z.re), Pack<T>(z.im)};
}

template <Plain T>
LACLI_INLINE Pack<T> load_columns(const T* entries) {
  typedef T Unaligned __attribute__((vector_size(vector_bytes), aligned(sizeof(T))));
  return typename Pack<T>::V(*reinterpret_cast<const Unaligned*>(entries));
}
template <Plain T>
LACLI_INLINE void store_columns(Pack<T> lanes, T* entries) {
  typedef T Unaligned __attribute__((vector_size(vector_bytes), aligned(sizeof(T))));
  *reinterpret_cast<Unaligned*>(entries) = lanes.v;
}

// Complex columns come in an order of their own, which storing undoes.
template <class T>
LACLI_INLINE Complex<Pack<T>> load_columns(const Complex<T>* entries) {
  using I = Instructions<T>;
  const T* const parts = reinterpret_cast<const T*>(entries);
  const Pack<T> first = load_columns(parts), second = load_columns(parts + Pack<T>::width);
  const typename I::V low = I::low_pairs(first.v, second.v),
                      high = I::high_pairs(first.v, second.v);
  if constexpr (sizeof(T) == 8) return {low, high};
  return {I::low_pairs(low, high), I::high_pairs(low, high)};
}
template <class T>
LACLI_INLINE void store_columns(Complex<Pack<T>> lanes, Complex<T>* entries) {
  using I = Instructions<T>;
  T* const parts = reinterpret_cast<T*>(entries);
  store_columns<T>(I::low_pairs(lanes.re.v, lanes.im.v), parts);
  store_columns<T>(I::high_pairs(lanes.re.v, lanes.im.v), parts + Pack<T>::width);
}

// The lane type for the columns of a matrix of plain numbers S, and the reverse.
template <class S>
using Columns = decltype(spread(S()));
template <class Lanes>
using PlainOf = std::conditional_t<is_complex<Lanes>, Complex<Element<Lanes>>, Element<Lanes>>;

// One item of a job.
template <class S>
LACLI_INLINE Matrix<S> view_of(const char* item, int rows, int cols) {
  S* const data = reinterpret_cast<S*>(const_cast<char*>(item));
  return {data, rows, cols, Stride(cols * sizeof(S)), sizeof(S)};
}

// `poison`, or NaN where x is not finite.
template <class Wide>
LACLI_INLINE Real<Wide> add_poison(Wide x, Real<Wide> poison) {
  if constexpr (is_complex<Wide>) poison = mul_add(x.im, Real<Wide>(0), poison);
  return mul_add(real(x), Real<Wide>(0), poison);
}

// A tile of a strip fills half of the registers.
constexpr int strip_height = 4;
template <class S>
constexpr int strip_vectors = registers_for<Columns<S>> / 2 / strip_height;

// Some vectors of each row. The last one of a row overlaps the one before it. Kernels keep a strip
// in a panel, because long rows compete for the same few cache sets, and straddle cache lines.
template <class S, int Vectors>
struct ColumnStrip {
  int first, last;

  LACLI_INLINE S* at(const Matrix<S>& a, int i, int v) const {
    return advance(a.data, i * a.down) +
           (v + 1 < Vectors ? first + v * lane_count<Columns<S>> : last);
  }
  LACLI_INLINE Columns<S> load(const Matrix<S>& a, int i, int v) const {
    return load_columns(at(a, i, v));
  }
  // Turns -0 into 0, as every store of a frame does.
  LACLI_INLINE void store(Columns<S> x, const Matrix<S>& a, int i, int v) const {
    store_columns(x + constant<Columns<S>>(0), at(a, i, v));
  }
};

template <class S>
LACLI_INLINE int strip_count(int cols) {
  return (cols - 1) / (strip_vectors<S> * lane_count<Columns<S>>)+1;
}

// Covers the columns from `first` on with calls of body(ColumnStrip). A row has to fill a vector.
template <class S, int Vectors = strip_vectors<S>, class Body>
LACLI_INLINE void for_column_strips(int cols, Body body, int first = 0) {
  constexpr int width = lane_count<Columns<S>>, before_last = (Vectors - 1) * width;
  for (; first + before_last < cols; first += Vectors * width)
    body(ColumnStrip<S, Vectors>{first, least(first + before_last, cols - width)});
  if constexpr (Vectors > 1) for_column_strips<S, Vectors - 1>(cols, body, first);
}

}  // namespace lacli::simd
