// rcond = 1 / (‖A‖₁ ‖A⁻¹‖₁). Either norm may be out of range where their product is not, so both
// are taken of A brought to unit size.
#pragma once

#include "algorithms/triangular.hpp"
#include "frame/screen.hpp"

namespace lacli {

// With |re| + |im| for the modulus.
template <class S>
LACLI_FN Real<S> one_norm(Matrix<S> a) {
  Real<S> norm(0);
  for (int j = 0; j < a.cols; ++j) {
    Real<S> sum(0);
    for (int i = 0; i < a.rows; ++i) sum = sum + abs1(a(i, j));
    norm = larger(norm, sum);
  }
  return norm;
}

// ‖unit · A‖₁ of an A of about 1 / unit, or of the `hermitian` one that its lower triangle
// gives.
template <class S>
LACLI_INLINE Real<S> scaled_norm(Arena& arena, Matrix<S> a, Real<S> unit, bool hermitian) {
  using R = Real<S>;
  R norm(0);
  const Vector<R> sums = arena.vector<R>(a.cols);
  fill(sums, 0);
  const bool by_rows = a.runs_along_rows();
  for (int outer = 0; outer < (by_rows ? a.rows : a.cols); ++outer) {
    for (int inner = 0; inner < (by_rows ? a.cols : a.rows); ++inner) {
      const int i = by_rows ? outer : inner, j = by_rows ? inner : outer;
      const S x = a(i, j) * unit;
      const R size = is_complex<S> ? root(abs2(x)) : abs1(x);
      sums[j] = sums[j] + size;
      if (hermitian && i > j) sums[i] = sums[i] + size;
    }
  }
  for (int j = 0; j < a.cols; ++j) norm = larger(norm, sums[j]);
  return norm;
}

template <class S>
LACLI_INLINE void scale_lower(Matrix<S> a, Real<S> factor) {
  for_lower_entries(a, 0, [&](S& x) LACLI_LAMBDA { x = x * factor; });
}

template <class S>
struct Condition {
  using R = Real<S>;

  // Whether A is Hermitian, given by its lower triangle, and factored by Cholesky rather than LU.
  bool positive;
  R unit = R(1), norm = R(0);

  // Before A is factored.
  LACLI_KERNEL void measure(Arena& arena, Matrix<S> a) {
    unit = unit_scale(largest_binade(a));
    norm = scaled_norm(arena, a, unit, positive);
  }

  template <Group G>
  LACLI_KERNEL R rcond(G& group, Matrix<S> factors) const {
    const Matrix<S> scaled = group.template matrix<S>(factors.rows, factors.cols);
    copy(factors, scaled);
    const R factor = positive ? root(unit) : unit;
    scale_lower(positive ? scaled : scaled.transposed(), factor);
    const Mask<S> regular = first_zero(scaled.diagonal()) == R(0);
    const R value = R(1) / (norm * group.kernels.inverse_norm(scaled, positive));
    // An inverse that overflows leaves 0 or NaN.
    return select(regular && value > R(0), smaller(value, R(1)), R(0));
  }
};

template <Group G, class Entry>
LACLI_INLINE void store_number(G& group, int slot, Entry x) {
  if (group.wants(slot)) group.store(slot, as_row(Vector<Entry>{&x, 1}));
}

}  // namespace lacli
