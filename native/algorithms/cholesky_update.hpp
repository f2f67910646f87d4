// The Cholesky factor of L Lᴴ ± v vᴴ in O(n²): one 2×2 transformation per column moves v into L.
#pragma once

#include "algorithms/tiles.hpp"
#include "core/arena.hpp"

namespace lacli {

// A plane rotation for an update. For a downdate it is a hyperbolic one in mixed form, the stable
// one: the new v comes from the new L.
template <bool Downdate, class S>
struct UpdateStep {
  using R = Real<S>;

  S l_from_l, l_from_v, v_from_v, v_from_l;

  // The step that turns (l, v) into (r, 0). Overwrites l with r, and says where r is positive.
  LACLI_INLINE Mask<S> find(S& l, S v) {
    const R size = larger(binade(l), binade(v));
    const Mask<S> extreme = size < R(LimitsOf<S>::small) || size > R(LimitsOf<S>::large);
    R unscale(1);
    if (any_lane(extreme)) [[unlikely]] {
      const R factor = select(extreme, unit_scale(size), R(1));
      l = l * factor, v = v * factor, unscale = R(1) / factor;
    }
    R square = add_abs2(v, abs2(l));
    [[maybe_unused]] R length = abs1(l);
    if constexpr (Downdate) {
      if constexpr (is_complex<S>) length = root(abs2(l));
      const R other = is_complex<S> ? root(abs2(v)) : abs1(v);
      square = (length - other) * (length + other);
    }
    const Mask<S> positive = square > R(0);
    const R r = root(select(positive, square, R(1))), inverse = R(1) / r;
    l_from_l = conj(l) * inverse, l_from_v = conj(Downdate ? -v : v) * inverse;
    if constexpr (Downdate) {
      const R ratio = R(1) / select(positive, length, R(1));
      v_from_v = S(r * ratio), v_from_l = v * ratio;
    } else {
      v_from_v = conj(l_from_l), v_from_l = conj(l_from_v);
    }
    l = S(r * unscale);
    return positive && real(l) > R(0);
  }

  LACLI_INLINE void apply(S& l, S& v) const {
    const S old = l, updated = mul_add(l_from_v, v, l_from_l * old);
    l = updated;
    v = mul_sub(v_from_l, Downdate ? updated : old, v_from_v * v);
  }
};

// Overwrites the lower triangle L, whose diagonal may have any signs or phases, and v. Returns the
// order of the first leading minor that is not positive definite, or 0.
template <bool Downdate, class S>
LACLI_KERNEL Real<S> cholesky_update(Arena& arena, Matrix<S> l, Vector<S> v) {
  using R = Real<S>;
  using Step = UpdateStep<Downdate, S>;
  Step* const steps = arena.take<Step>(l.rows);
  R failure(0);
  // The steps along one row wait for each other, so a few rows go together.
  constexpr int height = strip_width<S>;
  for (int top = 0; top < l.rows; top += height) {
    const int bottom = least(top + height, l.rows), done = bottom - top == height ? top : 0;
    if (done > 0) {
      Tile<S, height, 1> carried;
      carried.load(as_column(v.from(top)));
      for (int k = 0; k < done; ++k) {
        const Step step = steps[k];
        carried.each([&](S& x, int i, int) LACLI_LAMBDA { step.apply(l(top + i, k), x); });
      }
      carried.store(as_column(v.from(top)));
    }
    for (int k = done; k < bottom; ++k) {
      if (k >= top) {
        const Mask<S> positive = steps[k].find(l(k, k), v[k]);
        failure = select(positive || failure != R(0), failure, R(k + 1));
      }
      for (int i = greatest(top, k + 1); i < bottom; ++i) steps[k].apply(l(i, k), v[i]);
    }
  }
  return failure;
}

}  // namespace lacli
