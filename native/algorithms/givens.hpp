// Plane rotations G = [c s; -conj(s) c] with real c.
#pragma once

#include "algorithms/tiles.hpp"
#include "core/arena.hpp"

namespace lacli {

template <class S>
struct Rotation {
  Real<S> c;
  S s;

  // (x, y) = G (x, y); a real rotation may turn complex numbers.
  template <class X>
  LACLI_INLINE void apply(X& x, X& y) const {
    const X first = x, second = y;
    x = mul_add(s, second, first * c);
    if constexpr (is_complex<S>) {
      y = conj_mul_sub(s, first, second * c);
    } else {
      y = mul_sub(s, first, second * c);
    }
  }

  // Turns rows 0 and 1 of A.
  LACLI_INLINE void apply_to_rows(Matrix<S> a) const {
    const Rotation held = *this;
    for (int j = 0; j < a.cols; ++j) held.apply(a(0, j), a(1, j));
  }
  // A = A Gᴴ on columns 0 and 1.
  LACLI_INLINE void apply_to_columns(Matrix<S> a) const {
    Rotation{c, conj(s)}.apply_to_rows(a.transposed());
  }
  LACLI_INLINE Rotation inverse() const { return {c, -s}; }
};

// Finds G with G (f, g) = (r, 0), for |f| and |g| far from overflow. (1, 0) and (0, 0) give exactly
// the identity.
template <class S>
LACLI_INLINE Rotation<S> make_rotation(S f, S g, S& r) {
  using R = Real<S>;
  using L = LimitsOf<S>;
  R f_square = abs2(f), square = add_abs2(f, abs2(g)), unscale(1);
  const Mask<S> faint = (is_complex<S> ? f_square : square) < R(L::small_square);
  [[maybe_unused]] R f_counts(1);
  if (any_lane(faint)) [[unlikely]] {
    const R factor = select(faint, unit_scale(larger(binade(f), binade(g))), R(1));
    const Mask<S> nothing = is_zero(f) && is_zero(g);
    f = select(nothing, constant<S>(1), f * factor), g = g * factor;
    unscale = select(nothing, R(0), R(1) / factor);
    f_square = abs2(f), square = add_abs2(f, abs2(g));
    if constexpr (is_complex<S>) {
      // An f that is nothing beside g has no phase worth keeping.
      const Mask<S> negligible = f_square < R(L::min);
      f = select(negligible, constant<S>(1), f);
      f_square = select(negligible, R(1), f_square);
      f_counts = select(negligible, R(0), R(1));
    }
  }
  const R inverse = inverse_root(square), length = square * inverse * unscale;
  if constexpr (is_complex<S>) {
    const R f_inverse = inverse_root(f_square);
    const S phase = f * f_inverse;
    r = phase * length;
    return {f_square * f_inverse * f_counts * inverse, phase * conj(g) * inverse};
  } else {
    r = length;
    return {f * inverse, g * inverse};
  }
}

// The same in the `active` lanes, and the identity in the others.
template <class S>
LACLI_INLINE Rotation<S> make_rotation(Mask<S> active, S f, S g, S& r) {
  return make_rotation(select(active, f, constant<S>(1)), select(active, g, constant<S>(0)), r);
}

}  // namespace lacli
