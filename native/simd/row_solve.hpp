// op(A) X = B in the caller's arrays, with consecutive columns of one B as the lanes. The steps are
// those of `solve_triangular`, in the same order, and so are the bits. Whatever would need scaling,
// an info code or a warning is left to the frame.
#pragma once

#include "core/options.hpp"
#include "core/worker.hpp"
#include "simd/columns.hpp"
#include "simd/prefetch.hpp"

namespace lacli::simd {

struct Triangle {
  Optional<Uplo> uplo;
  Trans trans;
  bool unit_diagonal;
};

// S is a plain real or complex number. A row of B has to fill a vector.
template <class S>
class RowSolve {
 public:
  using T = Real<S>;
  using Wide = Columns<S>;
  static constexpr int width = Pack<T>::width;

  RowSolve(const Job& job, const Triangle& triangle, Arena& arena)
      : job_(job),
        triangle_(triangle),
        order_(job.inputs[0].rows),
        cols_(job.inputs[1].cols),
        inverses_(arena.take<S>(order_)),
        panel_(arena.take<Wide>(std::size_t(order_) * strip_vectors<S>)),
        conjugated_(is_complex<S> && triangle.trans == Trans::c ? arena.take<S>(order_ * order_)
                                                                : nullptr) {
    const int strips = strip_count<S>(cols_), tiles = order_ / strip_height;
    const int lines = (((cols_ - 1) / width + 1) * sizeof(Wide) - 1) / line_bytes + 1;
    ahead_ = PacedFetcher(job, Stride(strips) * tiles * (tiles - 1) / 2 * strip_height,
                          Stride(order_) * lines);
  }

  // False if the matrix is left to the frame.
  LACLI_INLINE bool compute(std::int64_t matrix) {
    Matrix<S> a = view_of<S>(job_.inputs[0].item(matrix), order_, order_);
    Matrix<S> b = view_of<S>(job_.inputs[1].item(matrix), order_, cols_);
    Matrix<S> x = view_of<S>(job_.outputs[0].item(matrix), order_, cols_);
    if (!triangle_.uplo.given && !is_lower_triangular(a)) return false;
    if (is_faint(b)) return false;
    if (conjugated_) {
      for (int k = 0; k < order_ * order_; ++k) conjugated_[k] = conj(a.data[k]);
      a.data = conjugated_;
    }
    if (triangle_.trans != Trans::n) a = a.transposed();
    if ((triangle_.uplo == Uplo::upper) == (triangle_.trans == Trans::n))
      a = a.reversed(), b = b.rows_reversed(), x = x.rows_reversed();

    for (int i = 0; i < order_; ++i) {
      const S pivot = triangle_.unit_diagonal ? constant<S>(1) : a(i, i);
      if (Divisor<S>::is_extreme(pivot)) return false;
      inverses_[i] = reciprocal(pivot);
    }
    ahead_.aim(job_, matrix);
    // NaN or infinity in what is read of A and B always shows in X.
    Pack<T> poison(0);
    for_column_strips<S>(
        cols_, [&](auto strip) LACLI_LAMBDA { poison = poison + solve_strip(strip, a, b, x); });
    return !any_lane(poison != Pack<T>(0));
  }

 private:
  // The first entry nearly always settles it.
  LACLI_INLINE static bool is_faint(Matrix<S> b) {
    for (long k = 0; k < long(b.rows) * b.cols; ++k) {
      if (binade(b.data[k]) >= Limits<T>::faint) return false;
    }
    return true;
  }

  LACLI_INLINE static bool is_lower_triangular(Matrix<S> a) {
    using P = Pack<T>;
    const int length = a.cols * sizeof(S) / sizeof(T);
    P places, sum(0);
    for (int l = 0; l < width; ++l) places.v[l] = l;
    for (int i = 0; i + 1 < a.rows; ++i) {
      const T* const row = reinterpret_cast<const T*>(a.at(i, 0));
      int k = (i + 1) * sizeof(S) / sizeof(T);
      if (length < width) {
        for (; k < length; ++k) sum = sum + P(magnitude(row[k]));
        continue;
      }
      P part(0);
      for (; k + width < length; k += width) part = part + magnitude(load_columns(row + k));
      const P last = magnitude(load_columns(row + length - width));
      sum = sum + (part + select(places < P(k - (length - width)), P(0), last));
    }
    return !any_lane(sum != P(0));
  }

  // Returns zeros, or NaN.
  template <int Vectors>
  LACLI_KERNEL Pack<T> solve_strip(ColumnStrip<S, Vectors> strip, const Matrix<S>& a,
                                   const Matrix<S>& b, const Matrix<S>& x) {
    const Matrix<S> l = a;
    Wide* const panel = panel_;
    PacedFetcher ahead = ahead_;
    Pack<T> poison(0);
    for_strips<strip_height>(0, order_, [&](auto rows, int top) LACLI_LAMBDA {
      Tile<Wide, rows.value, Vectors> tile;
      tile.each([&](Wide& sum, int i, int v) LACLI_LAMBDA { sum = strip.load(b, top + i, v); });
      for (int k = 0; k < top; ++k) {
        tile.each([&](Wide& sum, int i, int v) LACLI_LAMBDA {
          sum = mul_sub(spread(l(top + i, k)), panel[k * Vectors + v], sum);
        });
        if (rows.value == strip_height) ahead.turn(k);
      }
      Pack<T> zeros(0);
      tile.each([&](Wide& sum, int i, int v) LACLI_LAMBDA {
        LACLI_UNROLL
        for (int k = 0; k < i; ++k) sum = mul_sub(spread(l(top + i, top + k)), tile.x[k][v], sum);
        sum = sum * spread(inverses_[top + i]);
        panel[(top + i) * Vectors + v] = sum;
        strip.store(sum, x, top + i, v);
        // A row that is not finite spoils all later ones.
        if (i + 1 == rows.value) zeros = add_poison(sum, zeros);
        if (v * sizeof(Wide) % line_bytes == 0) ahead.step();
        if constexpr (sizeof(Wide) > line_bytes) ahead.step();
      });
      poison = poison + zeros;
    });
    ahead_ = ahead;
    return poison;
  }

  const Job& job_;
  Triangle triangle_;
  int order_, cols_;
  S* inverses_;
  Wide* panel_;
  S* conjugated_;
  PacedFetcher ahead_;
};

}  // namespace lacli::simd
