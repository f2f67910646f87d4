// Exact similarities that make eigenvalues easier to find.
#pragma once

#include "algorithms/permute.hpp"

namespace lacli {

// The sums of magnitudes in row i and in column i, without the diagonal entry.
template <class S>
LACLI_INLINE void off_diagonal_sums(Matrix<S> a, int i, Real<S>& row, Real<S>& column) {
  row = column = Real<S>(0);
  for (int k = 0; k < a.rows; ++k) {
    if (k != i) row = row + abs1(a(i, k)), column = column + abs1(a(k, i));
  }
}

// By what to multiply a column, and divide its row, that has been scaled by `so_far`. The sums are
// those off the diagonal. A matrix that is `uneven` already is balanced more finely.
template <class R>
LACLI_INLINE R balancing_factor(R row, R column, R diagonal, R so_far, Mask<R> uneven) {
  using L = LimitsOf<R>;
  const Mask<R> coupled = row > R(0) && column > R(0);
  // Counting the diagonal stops the scaling where it no longer helps the eigenvalues.
  row = row + diagonal, column = column + diagonal;
  const R ratio = select(uneven, R(2.2), R(8));
  const Mask<R> skewed = coupled && (row > column * ratio || column > row * ratio);
  if (!any_lane(skewed)) return R(1);
  const R ideal = binade(root(row) / root(column) * R(1.4142135623730951));
  const R total = smaller(larger(so_far * ideal, R(L::small)), R(L::large));
  return select(skewed, total / so_far, R(1));
}

// Whether `balance` would leave one matrix as it is.
template <class S>
bool is_nearly_balanced(Matrix<S> a) {
  for (int i = 0; i < a.rows; ++i) {
    Real<S> row, column;
    off_diagonal_sums(a, i, row, column);
    if (balancing_factor(row, column, abs1(a(i, i)), Real<S>(1), false) != 1) return false;
  }
  return true;
}

// A = D⁻¹ A D with powers of two in D, so that each row is about as large as its column. Matrices
// that are nearly balanced stay as they are. Returns the lanes that changed.
template <class S>
LACLI_KERNEL Mask<S> balance(Matrix<S> a, Vector<Real<S>> d) {
  using R = Real<S>;
  fill(d, 1);
  Mask<S> uneven = no_lanes<S>();
  for (int sweep = 0; sweep < 100; ++sweep) {
    Mask<S> changed = no_lanes<S>();
    for (int i = 0; i < a.rows; ++i) {
      R row, column;
      off_diagonal_sums(a, i, row, column);
      const R factor = balancing_factor(row, column, abs1(a(i, i)), d[i], uneven);
      if (!any_lane(factor != R(1))) continue;
      const R inverse = R(1) / factor;
      for (int k = 0; k < a.rows; ++k) {
        if (k != i) a(k, i) = a(k, i) * factor, a(i, k) = a(i, k) * inverse;
      }
      d[i] = d[i] * factor;
      changed = changed || factor != R(1);
      uneven = uneven || changed;
    }
    if (!any_lane(changed)) break;
  }
  return uneven;
}

// Peels off rows and columns that are zero but for their diagonal entry, which is then an exact
// eigenvalue. Row and column i belong at places[i].
template <class S>
LACLI_RARE void find_isolated_eigenvalues(Matrix<S> a, Vector<Real<S>> places) {
  using R = Real<S>;
  const int n = a.rows;
  const R unplaced(-1);
  fill(places, -1);
  R front(0), back(n - 1);
  for (bool peeled = true; peeled;) {
    peeled = false;
    for (int i = n - 1; i >= 0; --i) {
      Mask<S> empty_row = places[i] == unplaced, empty_column = empty_row;
      for (int k = 0; k < n && any_lane(empty_row || empty_column); ++k) {
        if (k == i) continue;
        const Mask<S> gone = places[k] != unplaced;
        empty_row = empty_row && (gone || is_zero(a(i, k)));
        empty_column = empty_column && (gone || is_zero(a(k, i)));
      }
      empty_column = empty_column && !empty_row;
      places[i] = select(empty_row, back, select(empty_column, front, places[i]));
      back = select(empty_row, back - R(1), back);
      front = select(empty_column, front + R(1), front);
      peeled = peeled || any_lane(empty_row || empty_column);
    }
  }
  for (int i = 0; i < n; ++i) {
    const Mask<S> remains = places[i] == unplaced;
    places[i] = select(remains, front, places[i]);
    front = select(remains, front + R(1), front);
  }
}

template <class S>
LACLI_RARE void isolate_eigenvalues(Arena& arena, Matrix<S> a, Vector<Real<S>> places) {
  find_isolated_eigenvalues(a, places);
  permute_columns(arena, a, places);
  permute_columns(arena, a.transposed(), places);
}

// Whether some lane has such a row or column. Dense matrices show at once that they have none.
template <class S>
LACLI_FN bool has_isolated_eigenvalue(Matrix<S> a) {
  for (int i = 0; i < a.rows; ++i) {
    Mask<S> empty_row = !no_lanes<S>(), empty_column = empty_row;
    for (int k = 0; k < a.rows && any_lane(empty_row || empty_column); ++k) {
      if (k == i) continue;
      empty_row = empty_row && is_zero(a(i, k));
      empty_column = empty_column && is_zero(a(k, i));
    }
    if (any_lane(empty_row || empty_column)) return true;
  }
  return false;
}

}  // namespace lacli
