// Inverses from triangular factors, for their norms.
#pragma once

#include "algorithms/triangular.hpp"

namespace lacli {

// X = T⁻¹ for lower or upper triangular T. The zeros of X are not worked on, but for a narrow band.
template <class S>
LACLI_FN void invert_triangular(Arena& arena, Matrix<S> t, bool lower, bool unit_diagonal,
                                Matrix<S> x) {
  constexpr int band = 8;
  set_identity(x);
  if (!lower) t = t.reversed(), x = x.reversed();
  for (int j = 0; j < t.rows; j += band) {
    const Matrix<S> columns = x.block(j, j, t.rows - j, least(band, t.rows - j));
    solve_triangular(arena, t.from(j, j), true, unit_diagonal, columns);
  }
}

// ‖A⁻¹‖₁ from the factors of a unit-sized A, by Cholesky if `positive` and else by LU, which it may
// overwrite. Infinity or NaN if the inverse overflows. LAPACK gives an estimate from below.
template <class S>
LACLI_FN Real<S> inverse_norm(Arena& arena, Matrix<S> factors, bool positive) {
  using R = Real<S>;
  // Pivoting only exchanges the columns of the inverse.
  const Matrix<S> x = arena.row_major<S>(factors.rows, factors.rows);
  invert_triangular(arena, factors, true, !positive, x);
  if (positive) conjugate(factors);
  solve_triangular(arena, positive ? factors.transposed() : factors, false, false, x);
  R norm(0), poison(0);
  for (int j = 0; j < x.cols; ++j) {
    R sum(0);
    for (int i = 0; i < x.rows; ++i) sum = sum + modulus(x(i, j));
    norm = larger(norm, sum), poison = mul_add(sum, R(0), poison);
  }
  return norm + poison;
}

}  // namespace lacli
