// From a Hermitian input to its eigenvalues and vectors, and back.
#pragma once

#include "algorithms/combine.hpp"
#include "algorithms/tiny/fixed.hpp"
#include "frame/condition.hpp"

namespace lacli {

// Leaves the screened lower triangle of the input, whichever triangle holds it.
template <Group G, class S>
LACLI_INLINE Scale<Real<S>> load_hermitian(G& group, int input, Optional<Uplo> uplo, Matrix<S> a,
                                           Scaling scaling) {
  group.load(input, uplo == Uplo::upper ? a.transposed() : a);
  if (uplo == Uplo::upper) conjugate(a);
  return screen_hermitian(group, a, scaling, !uplo.given);
}

// A = J A J in these lanes, where J reverses, for a Hermitian A given by its lower triangle.
template <class S>
LACLI_RARE void turn_round(Matrix<S> a, Mask<S> lanes) {
  const Matrix<S> image = a.reversed().transposed();
  for (int j = 0; j < a.rows; ++j) {
    for (int i = j; i + j < a.rows; ++i) {
      const S x = a(i, j), y = image(i, j);
      a(i, j) = select(lanes, conj(y), x), image(i, j) = select(lanes, conj(x), y);
    }
  }
}

template <class S>
LACLI_RARE void reverse_rows(Matrix<S> a, Mask<S> lanes) {
  for (int j = 0; j < a.cols; ++j) {
    for (int top = 0, bottom = a.rows - 1; top < bottom; ++top, --bottom) {
      const S x = a(top, j), y = a(bottom, j);
      a(top, j) = select(lanes, y, x), a(bottom, j) = select(lanes, x, y);
    }
  }
}

// The kernels' `eigh`. The small eigenvalues of a graded matrix keep their digits only if the
// reduction and the sweeps run from its large end to its small one. All kernels start at the top
// left, so a matrix that grows towards the bottom right is turned round first.
template <Group G, class S>
LACLI_INLINE Real<S> graded_eigh(G& group, Matrix<S> a, bool descending, int vectors,
                                 Vector<Real<S>> w, Matrix<S>& v) {
  if constexpr (has_tiny_kernels<S>) {
    // Jacobi's method has no direction.
    if (is_tiny(a)) return group.kernels.eigh(a, descending, vectors, w, v);
  }
  const Mask<S> grows =
      one_norm(as_column(a.row(a.rows - 1))) > one_norm(as_column(a.col(0))) * Real<S>(16);
  const bool turned = a.rows > 2 && any_lane(grows);
  if (turned) turn_round(a, grows);
  const Real<S> stuck = group.kernels.eigh(a, descending, vectors, w, v);
  if (turned && vectors) reverse_rows(v, grows);
  return stuck;
}

// X = V diag(w) Vᴴ, exactly Hermitian. `spare` has the shape of V.
template <Group G, class S>
LACLI_INLINE void hermitian_product(G& group, Matrix<S> v, Vector<Real<S>> w, Matrix<S> spare,
                                    Matrix<S> x) {
  weigh_conjugate(v, w, spare);
  group.kernels.gemm(v, spare.transposed(), x, Assign{}, Pattern::lower_half);
  mirror_lower(x);
}

}  // namespace lacli
