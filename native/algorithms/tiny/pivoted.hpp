// Drmač and Veselić's preconditioner for Jacobi's SVD. A = Q R with complete pivoting makes R well
// conditioned but for the sizes of its rows, so no column of Rᴴ vanishes as they are turned, and
// small values keep their digits. On a bidiagonal matrix it subtracts nothing.
#pragma once

#include "algorithms/tiny/fixed.hpp"

namespace lacli {

// A = Q D R with a diagonal D. It takes up the gaps between rows that are too wide for the rows to
// affect each other, which keeps the fourth powers of R in range. A row of zeros, which has no
// direction, becomes a small one with a zero in D. The columns of R stay where they were in A.
template <class S, int N>
class PivotedRows {
 public:
  using R = Real<S>;

  Fixed<S, N> r;

  // For A of about unit size.
  LACLI_INLINE explicit PivotedRows(const Fixed<S, N>& a) : r(a) {
    Mask<S> used[N], chosen[N];
    LACLI_FOR (j, 0, N) used[j] = no_lanes<S>();
    R least(first_size);
    LACLI_FOR (k, 0, N) {
      const R size = raise_largest_row(k);
      const Mask<S> empty = size < R(vanishing);
      Mask<S> open = !no_lanes<S>();
      LACLI_FOR (j, 0, N) {
        chosen[j] = open && !used[j] && abs1(r(k, j)) == size;
        open = open && !chosen[j], used[j] = used[j] || chosen[j];
        r(k, j) = select(chosen[j] && empty, S(least), r(k, j));
      }
      const R found = select(empty, least, binade(size)), lifted = larger(found, least);
      if (k == 0 || any_lane(found < least)) {
        const R factor = lifted * inverse_power(found);
        LACLI_FOR (i, k, N)
          LACLI_FOR (j, 0, N) r(i, j) = r(i, j) * factor;
      }
      if (k + 1 < N) clear_column(k, chosen);
      drops_[k] = select(empty, R(0), found * inverse_power(lifted));
      least = lifted * R(gap);
    }
  }

  // From the descending singular values of R to those of A.
  LACLI_INLINE void weigh(Fixed<R, 1, N>& s) const {
    R weight(1);
    LACLI_FOR (k, 0, N) weight = weight * drops_[k], s[k] = s[k] * weight;
  }

  // The same for the left vectors. Their entries across a gap are in proportion to it.
  LACLI_INLINE void restore(Fixed<S, N>& w) const {
    LACLI_FOR (j, 0, N - 1) {
      R drop(1);
      LACLI_FOR (i, j + 1, N) {
        drop = drop * drops_[i];
        w(i, j) = w(i, j) * drop, w(j, i) = w(j, i) * drop;
      }
    }
    for (int j = 0; j < N; ++j) {
      LACLI_FOR (back, 2, N + 1) {
        const int k = N - back;
        reflect<true>(k, w, j);
        LACLI_FOR (up, 1, back) exchange_if(steps_[k].raised[N - up], w(k, j), w(N - up, j));
      }
    }
  }

 private:
  // The first row is as large as the fourth powers allow in single precision. One that is smaller
  // than another by `gap` adds far less than rounding to its square.
  static constexpr Element<S> first_size = 0x1p28f;
  static constexpr Element<S> gap = sizeof(Element<S>) == 8 ? 0x1p-56f : 0x1p-18f;
  // The factor that lifts a smaller row could overflow. Beside the first row it is subnormal.
  static constexpr Element<S> vanishing = 0x1p10f * LimitsOf<S>::min;

  // Row k changes places with each `raised` row in turn. Then the pivot's column is (1, v) times
  // the pivot, of length ρ, and is reflected along (1 + ρ, v).
  struct Step {
    Mask<S> raised[N];
    S v[N];
    R by_length, by_head;
  };

  // Brings the largest entry from row k on into that row, and returns its size.
  LACLI_INLINE R raise_largest_row(int k) {
    R best;
    LACLI_FOR (i, k, N) {
      R size = abs1(r(i, 0));
      LACLI_FOR (j, 1, N) size = larger(size, abs1(r(i, j)));
      if (i > k) exchange_rows_if(steps_[k].raised[i] = size > best, r, k, i);
      best = i > k ? larger(best, size) : size;
    }
    return best;
  }

  LACLI_INLINE void clear_column(int k, const Mask<S> (&chosen)[N]) {
    Step& step = steps_[k];
    LACLI_FOR (i, k, N) {
      step.v[i] = r(i, 0);
      LACLI_FOR (j, 1, N) step.v[i] = select(chosen[j], r(i, j), step.v[i]);
    }
    const S inverse = reciprocal(step.v[k]);
    R square(1);
    LACLI_FOR (i, k + 1, N) step.v[i] = step.v[i] * inverse, square = add_abs2(step.v[i], square);
    step.by_length = inverse_root(square);
    step.by_head = R(1) / mul_add(square, step.by_length, R(1));
    for (int j = 0; j < N; ++j) {
      reflect<false>(k, r, j);
      LACLI_FOR (i, k + 1, N) r(i, j) = select(chosen[j], constant<S>(0), r(i, j));
    }
  }

  // Of column j. Row k changes its sign too, so v = 0 gives the identity and -v the inverse.
  template <bool Inverse>
  LACLI_INLINE void reflect(int k, Fixed<S, N>& x, int j) const {
    const Step& step = steps_[k];
    S top = x(k, j);
    LACLI_FOR (i, k + 1, N)
      top =
          (Inverse ? conj_mul_sub(step.v[i], x(i, j), top) : conj_mul_add(step.v[i], x(i, j), top));
    top = top * step.by_length;
    const S along = (x(k, j) + top) * step.by_head;
    x(k, j) = top;
    LACLI_FOR (i, k + 1, N)
      x(i, j) = (Inverse ? mul_add(step.v[i], along, x(i, j)) : mul_sub(step.v[i], along, x(i, j)));
  }

  Step steps_[N - 1];
  // The ratio of each entry of D to the one before it.
  R drops_[N];
};

}  // namespace lacli
