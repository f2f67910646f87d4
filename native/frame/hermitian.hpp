// From a Hermitian input to its eigenvalues and vectors, and back.
#pragma once

#include "algorithms/combine.hpp"
#include "algorithms/eigh.hpp"
#include "algorithms/tiny/jacobi.hpp"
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

// The small eigenvalues of a graded matrix keep their digits only if the reduction and the sweeps
// run from its large end to its small one. solve() starts at the top left, so a matrix that grows
// towards the bottom right is turned round first.
template <class S, class Solve>
LACLI_INLINE Real<S> from_large_end(Matrix<S> a, int vectors, Matrix<S>& v, Solve solve) {
  const Mask<S> grows =
      one_norm(as_column(a.row(a.rows - 1))) > one_norm(as_column(a.col(0))) * Real<S>(16);
  const bool turned = a.rows > 2 && any_lane(grows);
  if (turned) turn_round(a, grows);
  const Real<S> stuck = solve();
  if (turned && vectors) reverse_rows(v, grows);
  return stuck;
}

// Replaces w and V in these lanes by those of the QR iteration.
template <class S, class R = Real<S>>
LACLI_RARE R redo_by_reflectors(Arena& arena, Matrix<S> a, Mask<S> lanes, bool descending,
                                int vectors, Vector<R> w, Matrix<S> v) {
  const Vector<R> own_w = arena.vector<R>(w.size);
  Matrix<S> own_v;
  const R stuck = from_large_end(a, vectors, own_v, [&]() LACLI_LAMBDA {
    return eigh(arena, a, descending, vectors, own_w, own_v);
  });
  copy_lanes(as_row(own_w), lanes, as_row(w));
  if (vectors) copy_lanes(own_v, lanes, v);
  return stuck;
}

// The kernels' `eigh`, with care for graded matrices.
template <Group G, class S>
LACLI_INLINE Real<S> graded_eigh(G& group, Matrix<S> a, bool descending, int vectors,
                                 Vector<Real<S>> w, Matrix<S>& v) {
  const auto solve = [&]()
                         LACLI_LAMBDA { return group.kernels.eigh(a, descending, vectors, w, v); };
  if constexpr (has_tiny_kernels<S>) {
    // Jacobi's method has no direction, and leaves A as it is.
    if (is_tiny(a)) {
      const Real<S> stuck = solve();
      const Mask<S> lossy = jacobi_loses_digits(a, w);
      if (!any_lane(lossy)) return stuck;
      return select(lossy, redo_by_reflectors(group.arena, a, lossy, descending, vectors, w, v),
                    stuck);
    }
  }
  return from_large_end(a, vectors, v, solve);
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
