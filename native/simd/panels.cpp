// Triangular solves for the per-matrix route. With many right-hand sides the lanes can be columns
// of one B: nothing is interleaved across matrices, and a panel of B stays in the first-level cache
// while T passes by. At medium sizes that is much faster than OpenBLAS's trsm.
#include "algorithms/triangular.hpp"
#include "simd/columns.hpp"

namespace lacli::simd {
namespace {

// Moves the columns of B into the lanes of a panel, or back. Spare lanes hold zeros.
template <bool Into, class S, class Wide>
LACLI_KERNEL void move_panel(Matrix<S> b, Matrix<Wide> panel) {
  using T = Real<S>;
  constexpr int width = lane_count<Wide>, parts = is_complex<S> ? 2 : 1;
  if (b.cols == panel.cols * width && b.right == Stride(sizeof(S))) {
    for (int i = 0; i < b.rows; ++i) {
      for (int v = 0; v < panel.cols; ++v) {
        S* const entries = b.at(i, v * width);
        Into ? void(panel(i, v) = load_columns(entries)) : store_columns(panel(i, v), entries);
      }
    }
    return;
  }
  for (int i = 0; i < b.rows; ++i) {
    for (int v = 0; v < panel.cols; ++v) {
      const int count = least(width, b.cols - v * width);
      T* const lanes = reinterpret_cast<T*>(panel.at(i, v));
      if (Into && count < width) panel(i, v) = constant<Wide>(0);
      for (int l = 0; l < count; ++l) {
        T* const entry = reinterpret_cast<T*>(b.at(i, v * width + l));
        LACLI_UNROLL
        for (int p = 0; p < parts; ++p) {
          Into ? lanes[p * width + l] = entry[p] : entry[p] = lanes[p * width + l];
        }
      }
    }
  }
}

template <class S>
void solve_by_panels(Arena& arena, Matrix<S> t, bool lower, bool unit_diagonal, Matrix<S> b) {
  using Wide = Columns<S>;
  constexpr int width = lane_count<Wide>;
  // A row of a panel has at most 256 bytes, or the panel would outgrow the cache.
  constexpr int most_vectors = is_complex<S> ? 2 : 4;
  if (!lower) t = t.reversed(), b = b.rows_reversed();
  Divisor<S>* const diagonal = arena.take<Divisor<S>>(t.rows);
  for (int i = 0; i < t.rows; ++i) {
    diagonal[i] = Divisor<S>::of(unit_diagonal ? constant<S>(1) : t(i, i));
  }
  const auto divide = [&](int i, Wide x) LACLI_LAMBDA {
    return Divisor<Wide>{spread(diagonal[i].prescale), spread(diagonal[i].inverse)}.divide(x);
  };
  const auto subtract = [](S entry, Wide x, Wide sum)
                            LACLI_LAMBDA { return mul_sub(spread(entry), x, sum); };
  Wide* const buffer = arena.take<Wide>(std::size_t(b.rows) * most_vectors);
  for_strips<most_vectors>(
      0, (b.cols + width - 1) / width, [&](auto vectors, int first) LACLI_LAMBDA {
        constexpr int size = decltype(vectors)::value;
        const Matrix<Wide> panel{buffer, b.rows, size, size * sizeof(Wide), sizeof(Wide)};
        const Matrix<S> columns =
            b.columns(first * width, least(size * width, b.cols - first * width));
        move_panel<true>(columns, panel);
        substitute_strip<size>(t, t.rows, panel, divide, subtract);
        move_panel<false>(columns, panel);
      });
}

}  // namespace

// The per-matrix route finds these among the routines of LAPACK, as "dtrsm_panels" and so on.
#define LACLI_EXPORT_PANELS(LETTER, S)                                                        \
  LACLI_EXPORT void lacli_##LETTER##trsm_panels(Arena& arena, const Matrix<S>& t, bool lower, \
                                                bool unit_diagonal, const Matrix<S>& b) {     \
    solve_by_panels(arena, t, lower, unit_diagonal, b);                                       \
  }
LACLI_EXPORT_PANELS(s, float)
LACLI_EXPORT_PANELS(d, double)
LACLI_EXPORT_PANELS(c, Complex<float>)
LACLI_EXPORT_PANELS(z, Complex<double>)

}  // namespace lacli::simd
