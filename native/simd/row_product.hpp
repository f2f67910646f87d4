// A product has too little arithmetic to pay for interleaving. So the lane route first tries it in
// the caller's arrays, with a piece of a row of B in each vector. The sums are those of `multiply`,
// in the same order, and so are the bits.
#pragma once

#include <utility>

#include "algorithms/tiles.hpp"
#include "core/job.hpp"
#include "core/options.hpp"
#include "simd/pack.hpp"

namespace lacli::simd {

// With an `Order`, both factors are square and as they lie, and all loops unroll.
template <class T, int Bytes, bool IsComplex, int Order = 0>
class RowProduct {
 public:
  static constexpr int parts = IsComplex ? 2 : 1, width = Bytes / sizeof(T);

  // A row of B has to fill a vector.
  LACLI_INLINE RowProduct(const Job& job, Trans trans_a)
      : rows_(Order                 ? Order
              : trans_a == Trans::n ? job.inputs[0].rows
                                    : job.inputs[0].cols),
        depth_(Order ? Order : job.inputs[1].rows),
        length_((Order ? Order : job.inputs[1].cols) * parts),
        down_((trans_a == Trans::n ? depth_ : 1) * parts),
        right_((trans_a == Trans::n ? 1 : rows_) * parts) {
    LACLI_UNROLL
    for (int l = 0; l < width; ++l) times_i_[l] = (l % 2 == 0) == (trans_a == Trans::c) ? 1 : -1;
  }

  // Returns whether all products are finite. NaN or infinity in a factor always shows in them.
  LACLI_INLINE bool run(const Job& job, std::int64_t first, int count) const {
    V poison{};
    for (std::int64_t matrix = first; matrix < first + count; ++matrix) {
      const T* const a = reinterpret_cast<const T*>(job.inputs[0].item(matrix));
      const T* const b = reinterpret_cast<const T*>(job.inputs[1].item(matrix));
      T* const c = reinterpret_cast<T*>(job.outputs[0].item(matrix));
      for_strips<most_vectors>(
          0, (length_ + width - 1) / width, [&](auto vectors, int v) LACLI_LAMBDA {
            Strip<vectors.value> strip(b, length_, v * width);
            for_strips<4>(0, rows_, [&](auto height, int i) LACLI_LAMBDA {
              poison += tile<height.value>(a + i * down_, strip, c + i * length_);
            });
          });
    }
    bool finite = true;
    for (int l = 0; l < width; ++l) finite &= poison[l] == 0;
    return finite;
  }

 private:
  typedef T V __attribute__((vector_size(Bytes)));
  // As a template's argument, V itself would lose its size.
  struct Sum {
    V v;
  };
  typedef T Unaligned __attribute__((vector_size(Bytes), aligned(sizeof(T))));
  static constexpr int most_vectors = Bytes == 64 && !IsComplex ? 4 : 2;

  // Some vectors of each row of B. The last one of a row overlaps the one before it.
  template <int Vectors>
  struct Strip {
    const T* row;
    // The step to the next row, and where each vector lies in a row.
    Stride down, places[Vectors];

    LACLI_INLINE Strip(const T* b, Stride length, int start) : row(b), down(length) {
      LACLI_UNROLL
      for (int v = 0; v < Vectors; ++v) places[v] = least(start + v * width, length - width);
    }
    LACLI_INLINE V vector(int v) const {
      return *reinterpret_cast<const Unaligned*>(row + places[v]);
    }
  };

  LACLI_INLINE static V fused(V a, V b, V c) {
    if constexpr (Bytes == vector_bytes) {
      return Instructions<T>::mul_add(a, b, c);
#if defined(__FMA__)
    } else if constexpr (sizeof(T) == 8) {
      if constexpr (Bytes == 32) return _mm256_fmadd_pd(a, b, c);
      if constexpr (Bytes == 16) return _mm_fmadd_pd(a, b, c);
    } else {
      if constexpr (Bytes == 32) return _mm256_fmadd_ps(a, b, c);
      if constexpr (Bytes == 16) return _mm_fmadd_ps(a, b, c);
#endif
    }
  }

  LACLI_INLINE static V splat(T x) { return x - V{}; }

  template <std::size_t... Lane>
  LACLI_INLINE static V parts_exchanged(V x, std::index_sequence<Lane...>) {
    return __builtin_shufflevector(x, x, (Lane ^ 1)...);
  }

  // Returns zeros, or NaN.
  template <int Rows, int Vectors>
  LACLI_INLINE V tile(const T* a, Strip<Vectors> b, T* c) const {
    Tile<Sum, Rows, Vectors> sums{};
    const auto step = [&]() LACLI_LAMBDA {
      sums.each([&](Sum& sum, int i, int v) LACLI_LAMBDA {
        const V piece = b.vector(v);
        sum.v = fused(splat(a[i * down_]), piece, sum.v);
        if constexpr (IsComplex) {
          const V turned = parts_exchanged(piece, std::make_index_sequence<width>{}) * times_i_;
          sum.v = fused(splat(a[i * down_ + 1]), turned, sum.v);
        }
      });
      a += right_, b.row += b.down;
    };
    LACLI_UNROLL
    for (int k = 0; k < Order; ++k) step();
    for (int k = Order; k < depth_; ++k) step();
    V poison{};
    sums.each([&](Sum& sum, int i, int v) LACLI_LAMBDA {
      *reinterpret_cast<Unaligned*>(c + i * length_ + b.places[v]) = sum.v + V{};
      poison = fused(sum.v, V{}, poison);
    });
    return poison;
  }

  int rows_, depth_;
  // In real numbers: a row of B, and the steps in op(A).
  Stride length_, down_, right_;
  // The signs that make i b of exchanged parts, or -i b for a conjugated A.
  V times_i_;
};

// op(A) B for these matrices, in the widest vectors that a row fills. False if that is left undone,
// or is not finite.
template <class S, int Bytes = vector_bytes>
LACLI_KERNEL bool multiply_rows(const Job& job, Trans trans_a, std::int64_t first, int count) {
  using T = Element<S>;
  constexpr int entry_bytes = sizeof(T) * (is_complex<S> ? 2 : 1);
  const Input &a = job.inputs[0], &b = job.inputs[1];
  if (b.cols < Bytes / entry_bytes) {
    if constexpr (Bytes > 16) return multiply_rows<S, Bytes / 2>(job, trans_a, first, count);
    return false;
  }
  // Up to order 3 the counting of loops would take longer than the arithmetic.
  if constexpr (Bytes <= 3 * entry_bytes) {
    const int order = trans_a == Trans::n && a.rows == a.cols && a.cols == b.cols ? a.rows : 0;
    if (order == 2)
      return RowProduct<T, Bytes, is_complex<S>, 2>(job, Trans::n).run(job, first, count);
    if (order == 3)
      return RowProduct<T, Bytes, is_complex<S>, 3>(job, Trans::n).run(job, first, count);
  }
  return RowProduct<T, Bytes, is_complex<S>>(job, trans_a).run(job, first, count);
}

}  // namespace lacli::simd
