// A = Q H Qᴴ by reflectors.
#pragma once

#include "algorithms/householder.hpp"
#include "core/arena.hpp"

namespace lacli {

// Overwrites A with H and the reflectors, as gehrd does for rows and columns low..high.
template <class S>
LACLI_FN void hessenberg(Arena& arena, Matrix<S> a, int low, int high, Vector<S> tau) {
  fill(tau, 0);
  const Vector<S> buffer = arena.vector<S>(a.rows);
  // A real reflector of one entry is the identity.
  for (int k = low; k < high - (is_complex<S> ? 1 : 2); ++k) {
    const int size = high - k - 1;
    reduce_column(a.block(k + 1, k, size, a.cols - k), tau[k]);
    // (A H)ᵀ = (I - τ conj(v) vᵀ) Aᵀ
    const Vector<S> v = buffer.slice(0, size);
    for (int i = 1; i < size; ++i) v[i] = conj(a(k + 1 + i, k));
    reflect(v, tau[k], a.block(0, k + 1, high, size).transposed());
  }
}

// Reflectors below the subdiagonal give Q = diag(1, Q₁). This writes the first row and column.
template <class S>
LACLI_FN void border_with_identity(Matrix<S> q) {
  fill(q.row(0), 0);
  fill(q.col(0), 0);
  q(0, 0) = constant<S>(1);
}

}  // namespace lacli
