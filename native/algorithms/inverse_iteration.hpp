// Better eigenvectors for given eigenvalues, by a step of inverse iteration on the Hessenberg form.
#pragma once

#include "algorithms/hessenberg.hpp"

namespace lacli {

// One step of an elimination that takes the subdiagonal out by column operations.
template <class R>
struct ColumnStep {
  Complex<R> multiplier;
  // 1 where the columns were exchanged.
  R exchanged;
};

// Overwrites x with a multiple of (H - shift I)⁻¹ x, for a Hessenberg H of about unit size. The
// elimination goes from the last column to the first, and a finished column is substituted at once,
// so that only the one in the works is stored, in `carried`. Tiny pivots are raised to eps.
template <class S, class R = Real<S>, class C = Complex<R>>
LACLI_KERNEL void solve_shifted(Matrix<S> h, const C& shift, C* x, C* carried,
                                ColumnStep<R>* steps) {
  const int n = h.rows;
  const auto inverse_of = [](C pivot) LACLI_LAMBDA {
    const R floor(LimitsOf<S>::eps);
    return reciprocal(select(abs1(pivot) < floor, C(floor), pivot));
  };
  for (int i = 0; i < n; ++i) carried[i] = C(h(i, n - 1));
  carried[n - 1] = carried[n - 1] - shift;
  for (int k = n - 1; k > 0; --k) {
    const C below(h(k, k - 1));
    const Mask<R> exchanged = abs1(below) > abs1(carried[k]);
    const C inverse = inverse_of(select(exchanged, below, carried[k]));
    const C multiplier = select(exchanged, carried[k], below) * inverse;
    steps[k] = {multiplier, select(exchanged, R(1), R(0))};
    x[k] = x[k] * inverse;
    if (const Mask<R> grown = binade(x[k]) > R(0x1p24); any_lane(grown)) [[unlikely]]
      rescale(Vector<C>{x, n}, grown);
    const C solved = x[k];
    const auto eliminate = [&](int i, C fresh) LACLI_LAMBDA {
      const C finished = select(exchanged, fresh, carried[i]);
      carried[i] = mul_sub(multiplier, finished, select(exchanged, carried[i], fresh));
      x[i] = mul_sub(solved, finished, x[i]);
    };
    eliminate(k - 1, C(h(k - 1, k - 1)) - shift);
    for (int i = k - 2; i >= 0; --i) eliminate(i, C(h(i, k - 1)));
  }
  // The column operations, undone on the solution.
  C of_other = x[0] * inverse_of(carried[0]);
  for (int k = 1; k < n; ++k) {
    const Mask<R> exchanged = steps[k].exchanged != R(0);
    const C of_finished = mul_sub(steps[k].multiplier, of_other, x[k]);
    x[k - 1] = select(exchanged, of_finished, of_other);
    of_other = select(exchanged, of_other, of_finished);
  }
  x[n - 1] = of_other;
}

// With M = A - w[j] I, column j of V becomes a multiple of (Mᴴ M)⁻¹ times itself, in the lanes
// where excess[j] is positive. That turns it to where ‖M v‖ is least. `unit` brings A to unit size.
template <class S, class R = Real<S>, class C = Complex<R>>
LACLI_KERNEL void inverse_iteration(Arena& arena, Matrix<S> a, const R& unit, Vector<C> w,
                                    Matrix<C> v, Vector<R> excess) {
  const int n = a.rows;
  if (n < 2) return;
  const Matrix<S> h = arena.row_major<S>(n, n), q = arena.row_major<S>(n, n);
  const Vector<S> tau = arena.vector<S>(n - 1);
  copy(a, h), scale(h, unit);
  hessenberg(arena, h, 0, n, tau);
  form_q(h.from(1, 0), tau, q.from(1, 1));
  border_with_identity(q);

  const Vector<C> x = arena.vector<C>(n), y = arena.vector<C>(n);
  ColumnStep<R>* const steps = arena.take<ColumnStep<R>>(n);
  for (int j = 0; j < n; ++j) {
    const Mask<R> spoiled = excess[j] > R(0);
    if (!any_lane(spoiled)) continue;
    const C shift = w[j] * unit;
    // Mᴴ z = v is Mᵀ conj(z) = conj(v), and the reversed transpose of H is Hessenberg again.
    for (int i = 0; i < n; ++i) y[i] = conj(v(i, j));
    multiply(q.transposed(), as_column(y), as_column(x.reversed()), n);
    solve_shifted(h.transposed().reversed(), shift, x.data, y.data, steps);
    rescale(x, spoiled);
    for (int i = 0; i < n; ++i) y[i] = conj(x[n - 1 - i]);
    solve_shifted(h, shift, y.data, x.data, steps);
    rescale(y, spoiled);
    multiply(q, as_column(y), as_column(x), n);
    for (int i = 0; i < n; ++i) v(i, j) = select(spoiled, x[i], v(i, j));
  }
}

}  // namespace lacli
