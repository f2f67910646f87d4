// op(A) B in the caller's arrays, for factors that are large enough to pay for a panel. The sums
// are those of `multiply`, in the same order, and so are the bits.
#pragma once

#include "core/options.hpp"
#include "core/worker.hpp"
#include "simd/columns.hpp"
#include "simd/prefetch.hpp"

namespace lacli::simd {

// S is a plain real or complex number. A row of B has to fill a vector.
template <class S>
class PanelProduct {
 public:
  using T = Real<S>;
  using Wide = Columns<S>;

  // For a B with so many rows.
  LACLI_INLINE static Wide* take_panel(Arena& arena, int depth) {
    return arena.take<Wide>(std::size_t(depth) * strip_vectors<S>);
  }

  PanelProduct(const Job& job, Trans trans_a, Wide* panel)
      : job_(job),
        trans_a_(trans_a),
        rows_(trans_a == Trans::n ? job.inputs[0].rows : job.inputs[0].cols),
        depth_(job.inputs[1].rows),
        cols_(job.inputs[1].cols),
        panel_(panel) {
    Stride tiles = 0;
    for_column_strips<S>(cols_, [&]<int Vectors>(ColumnStrip<S, Vectors>) LACLI_LAMBDA {
      for_tiles<Vectors>([&](auto, int) LACLI_LAMBDA { ++tiles; });
    });
    ahead_ = PacedFetcher(job, tiles * depth_, 0);
  }

  // Returns whether the product is finite. NaN or infinity in a factor always shows in it.
  LACLI_INLINE bool compute(std::int64_t matrix) {
    const Input& first = job_.inputs[0];
    const Matrix<S> stored = view_of<S>(first.item(matrix), first.rows, first.cols);
    const Matrix<S> a = trans_a_ == Trans::n ? stored : stored.transposed();
    const Matrix<S> b = view_of<S>(job_.inputs[1].item(matrix), depth_, cols_);
    const Matrix<S> c = view_of<S>(job_.outputs[0].item(matrix), rows_, cols_);
    ahead_.aim(job_, matrix);
    Pack<T> poison(0);
    for_column_strips<S>(
        cols_, [&](auto strip) LACLI_LAMBDA { poison = poison + multiply_strip(strip, a, b, c); });
    return !any_lane(poison != Pack<T>(0));
  }

 private:
  // Calls body(Size<height>, top). It takes more than eight sums to keep the units busy.
  template <int Vectors, class Body>
  LACLI_INLINE void for_tiles(Body body) const {
    int top = 0;
    if constexpr (!is_complex<S> && Vectors <= 2) {
      constexpr int tall = Vectors * 8 <= vector_registers / 2 ? 8 : 6;
      for (; top + tall <= rows_; top += tall) body(Size<tall>{}, top);
    }
    for_strips<strip_height>(top, rows_, body);
  }

  // Returns zeros, or NaN.
  template <int Vectors>
  LACLI_KERNEL Pack<T> multiply_strip(ColumnStrip<S, Vectors> strip, const Matrix<S>& left,
                                      const Matrix<S>& b, const Matrix<S>& c) {
    // conj(A) B is the conjugate of A conj(B).
    const Pack<T> sign(trans_a_ == Trans::c ? -1 : 1);
    const auto flipped = [&](Wide x) LACLI_LAMBDA {
      if constexpr (is_complex<S>) x.im = x.im * sign;
      return x;
    };
    const Matrix<S> a = left;
    const int depth = depth_;
    Wide* const panel = panel_;
    for (int k = 0; k < depth; ++k) {
      LACLI_UNROLL
      for (int v = 0; v < Vectors; ++v) panel[k * Vectors + v] = flipped(strip.load(b, k, v));
    }
    PacedFetcher ahead = ahead_;
    Pack<T> poison(0);
    for_tiles<Vectors>([&](auto height, int top) LACLI_LAMBDA {
      Tile<Wide, height.value, Vectors> tile;
      tile.each([](Wide& sum, int, int) LACLI_LAMBDA { sum = constant<Wide>(0); });
      for (int k = 0; k < depth; ++k) {
        tile.each([&](Wide& sum, int i, int v) LACLI_LAMBDA {
          sum = mul_add(spread(a(top + i, k)), panel[k * Vectors + v], sum);
        });
        ahead.turn(k);
      }
      Pack<T> zeros[2] = {Pack<T>(0), Pack<T>(0)};
      tile.each([&](Wide& sum, int i, int v) LACLI_LAMBDA {
        strip.store(flipped(sum), c, top + i, v);
        zeros[i % 2] = add_poison(sum, zeros[i % 2]);
      });
      poison = poison + (zeros[0] + zeros[1]);
    });
    ahead_ = ahead;
    return poison;
  }

  const Job& job_;
  Trans trans_a_;
  int rows_, depth_, cols_;
  Wide* panel_;
  PacedFetcher ahead_;
};

}  // namespace lacli::simd
