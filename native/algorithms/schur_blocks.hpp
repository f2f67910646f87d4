// The 2×2 diagonal blocks of a real Schur form.
#pragma once

#include "algorithms/givens.hpp"

namespace lacli {

// Brings [a b; c d] to standard form, in the lanes where c ≠ 0: triangular if its eigenvalues are
// real, else a = d and b c < 0. Returns the rotation G of the similarity G A Gᵀ.
template <class R>
LACLI_FN Rotation<R> standardize_block(R& a, R& b, R& c, R& d) {
  const Mask<R> is_block = c != R(0);
  const R factor = unit_scale(larger(binade(a - d), larger(binade(b), binade(c))));
  const auto discriminant = [&](R half_gap) LACLI_LAMBDA {
    return mul_add(half_gap, half_gap, (b * factor) * (c * factor));
  };
  R unused, half_gap = (a - d) * factor * R(0.5);

  // Complex eigenvalues: the diagonal is level after a turn by θ, tan 2θ = (d - a) / (b + c).
  const Mask<R> level = is_block && discriminant(half_gap) < R(0) && a != d;
  const R sum = (b + c) * factor;
  const Rotation<R> twice =
      make_rotation(level, magnitude(sum), times_sign(half_gap * R(-2), sum), unused);
  const Rotation<R> first = make_rotation(level, twice.c + R(1), twice.s, unused);
  first.apply(a, b), first.apply(c, d);
  first.apply(a, c), first.apply(b, d);
  const R mean = (a + d) * R(0.5);
  a = select(level, mean, a), d = select(level, mean, d);
  half_gap = select(level, R(0), half_gap);

  // Real eigenvalues, perhaps only now: (z, c) is the eigenvector of d + z.
  const R square = discriminant(half_gap);
  const Mask<R> split = c != R(0) && square >= R(0);
  const R z = (half_gap + times_sign(root(larger(square, R(0))), half_gap)) / factor;
  const Rotation<R> second = make_rotation(split, z, c, unused);
  a = select(split, d + z, a);
  d = select(split && z != R(0), d - b / z * c, d);
  b = select(split, b - c, b);
  c = select(split, R(0), c);
  return {mul_sub(first.s, second.s, first.c * second.c),
          mul_add(first.c, second.s, first.s * second.c)};
}

// Standardizes all blocks. Z may be absent; without `whole` only the blocks themselves change.
template <class R>
LACLI_KERNEL void standardize_blocks(Matrix<R> t, bool whole, Matrix<R> z) {
  for (int k = 0; k + 1 < t.rows; ++k) {
    if (!any_lane(t(k + 1, k) != R(0))) continue;
    const Rotation<R> turn = standardize_block(t(k, k), t(k, k + 1), t(k + 1, k), t(k + 1, k + 1));
    if (whole) {
      turn.apply_to_rows(t.from(k, k + 2));
      turn.apply_to_columns(t.block(0, k, k, 2));
    }
    if (z) turn.apply_to_columns(z.from(0, k));
  }
}

// Makes each standard block triangular in which an entry beside the diagonal is at most `bound`.
template <Plain R>
void split_faint_blocks(Matrix<R> t, Matrix<R> z, R bound) {
  for (int k = 0; k + 1 < t.rows; ++k) {
    R &below = t(k + 1, k), &above = t(k, k + 1);
    if (below == 0 || smaller(magnitude(below), magnitude(above)) > bound) continue;
    if (magnitude(above) < magnitude(below)) {
      const Rotation<R> quarter_turn{0, 1};
      quarter_turn.apply_to_rows(t.from(k, k));
      quarter_turn.apply_to_columns(t.block(0, k, k + 2, 2));
      if (z) quarter_turn.apply_to_columns(z.from(0, k));
    }
    below = 0;
  }
}

// The eigenvalues of a Schur form, in its order. In a pair the positive imaginary part is first.
template <class S>
LACLI_FN void schur_eigenvalues(Matrix<S> t, Vector<Complex<Real<S>>> w) {
  using R = Real<S>;
  [[maybe_unused]] R previous(0);
  for (int k = 0; k < t.rows; ++k) {
    if constexpr (is_complex<S>) {
      w[k] = t(k, k);
    } else {
      R frequency(0);
      if (k + 1 < t.rows && any_lane(t(k + 1, k) != R(0))) {
        frequency = root(magnitude(t(k + 1, k))) * root(magnitude(t(k, k + 1)));
      }
      w[k] = {t(k, k), frequency - previous};
      previous = frequency;
    }
  }
}

}  // namespace lacli
