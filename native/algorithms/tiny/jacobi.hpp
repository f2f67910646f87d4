// Jacobi's methods. Up to order 4 they take fewer steps than a reduction and QR sweeps in lock
// step, and the small values of a graded matrix keep their digits, whichever way it is graded, if
// its diagonal is not weak.
#pragma once

#include "algorithms/givens.hpp"
#include "algorithms/tiny/fixed.hpp"

namespace lacli {

// Convergence is quadratic, and five sweeps are typical at order 4.
constexpr int most_jacobi_sweeps = 24;

// Pairs of indices with none in common, whose rotations hide each other's latency.
template <int Count>
struct Planes {
  struct {
    int p, q;
  } of[Count];
};

// Covers all p < q < N with calls of visit(planes).
template <int N, class Visit>
LACLI_INLINE void for_jacobi_planes(Visit visit) {
  if constexpr (N == 4) {
    LACLI_FOR (k, 1, 4) visit(Planes<2>{{{0, k}, {k == 1 ? 2 : 1, k == 3 ? 2 : 3}}});
  } else {
    LACLI_FOR (k, 0, N * (N - 1) / 2) visit(Planes<1>{{{k / 2, k ? 2 : 1}}});
  }
}

// Overwrites p and q with the eigenvalues of [p conj(b); b q], and returns the rotation of at most
// 45° that turns the columns of the identity into its eigenvectors. Only in the `active` lanes.
template <class S>
LACLI_INLINE Rotation<S> jacobi_rotation(Mask<S> active, Real<S>& p, Real<S>& q, S b) {
  using R = Real<S>;
  const R gap = p - q, square = abs2(b + b);
  const R radius = root(mul_add(gap, gap, square));
  // (u, ±2b) is the first eigenvector, and its squared length is 2 radius u.
  const R u = magnitude(gap) + radius, inverse = inverse_root(mul_add(u, u, square));
  const R shift = (square * inverse) * (times_sign(radius, gap) * inverse);
  p = select(active, p + shift, p), q = select(active, q - shift, q);
  const S twice = is_complex<S> ? (b + b) * times_sign(R(1), gap) : S(times_sign(real(b + b), gap));
  return {select(active, u * inverse, R(1)), select(active, twice * inverse, constant<S>(0))};
}

// One sweep over the Hermitian matrix whose diagonal is d. take(p, q) gives its entry (q, p), which
// is worth a rotation if its square is above bound(|dₚ d_q|); turn(p, q, rotation) does the rest.
// Returns the lanes that have had a rotation.
template <class S, int N, class Take, class Bound, class Turn, class R = Real<S>>
LACLI_INLINE Mask<S> jacobi_sweep(Fixed<R, 1, N>& d, Take take, Bound bound, Turn turn) {
  Mask<S> turned = no_lanes<S>();
  for_jacobi_planes<N>([&]<int Count>(Planes<Count> planes) LACLI_LAMBDA {
    S entries[Count];
    Mask<S> active[Count];
    LACLI_FOR (k, 0, Count) {
      const auto [p, q] = planes.of[k];
      entries[k] = take(p, q);
      active[k] = abs2(entries[k]) > bound(magnitude(d[p] * d[q]));
    }
    const Mask<S> any = active[0] || active[Count - 1];
    if (!any_lane(any)) return;
    turned = turned || any;
    Rotation<S> rotations[Count];
    LACLI_FOR (k, 0, Count) {
      rotations[k] = jacobi_rotation(active[k], d[planes.of[k].p], d[planes.of[k].q], entries[k]);
    }
    LACLI_FOR (k, 0, Count) turn(planes.of[k].p, planes.of[k].q, rotations[k]);
  });
  return turned;
}

// A stable sort of the values, which the columns of the matrices follow.
template <class R, int N, class... Followers>
LACLI_INLINE void sort_columns(Fixed<R, 1, N>& values, bool descending, Followers&... matrices) {
  if (descending) values.scale(R(-1));
  LACLI_FOR (sorted, 0, N - 1) {
    LACLI_FOR (j, 0, N - 1 - sorted) {
      const Mask<R> wrong = values[j + 1] < values[j];
      exchange_if(wrong, values[j], values[j + 1]);
      LACLI_FOR (i, 0, N) (exchange_if(wrong, matrices(i, j), matrices(i, j + 1)), ...);
    }
  }
  if (descending) values.scale(R(-1));
}

// The sorted eigenvalues of a Hermitian matrix of about unit size, given by its lower triangle, and
// with `vectors` V. Returns the lanes that did not converge.
template <class S, int N>
LACLI_INLINE Mask<S> jacobi_eigh(Fixed<S, N> a, bool descending, bool vectors,
                                 Fixed<Real<S>, 1, N>& w, Fixed<S, N>& v) {
  using R = Real<S>;
  using L = LimitsOf<S>;
  // As large as its squares allow, so that those of the small entries do not underflow.
  constexpr Element<S> lift = L::large * 0x1p-12f;
  a.each([](S& entry, int i, int j) LACLI_LAMBDA {
    if (j <= i) entry = entry * R(lift);
  });
  LACLI_FOR (i, 0, N) w[i] = real(a(i, i));
  v = v.identity();
  const auto take = [&](int p, int q) LACLI_LAMBDA {
    const S entry = a(q, p);
    a(q, p) = constant<S>(0);
    return entry;
  };
  // Beside the geometric mean, so that the smaller neighbour keeps its digits too.
  const auto bound = [](R product) LACLI_LAMBDA {
    return mul_add(product, R(L::eps * L::eps), R(L::small_square));
  };
  const auto turn = [&](int p, int q, Rotation<S> rotation) LACLI_LAMBDA {
    LACLI_FOR (k, 0, N) {
      if (k == p || k == q) continue;
      S x = k > p ? a(k, p) : conj(a(p, k)), y = k > q ? a(k, q) : conj(a(q, k));
      rotation.apply(x, y);
      k > p ? a(k, p) = x : a(p, k) = conj(x);
      k > q ? a(k, q) = y : a(q, k) = conj(y);
    }
    if (!vectors) return;
    LACLI_FOR (k, 0, N) rotation.apply(v(k, p), v(k, q));
  };
  Mask<S> turned;
  int sweep = 0;
  do {
    turned = jacobi_sweep<S>(w, take, bound, turn);
    if (N == 2) turned = no_lanes<S>();
  } while (N > 2 && any_lane(turned) && ++sweep < most_jacobi_sweeps);
  w.scale(R(1 / lift));
  vectors ? sort_columns(w, descending, v) : sort_columns(w, descending);
  return turned;
}

// The lanes with two small diagonal entries or more, of which one is small also beside an entry
// that couples it to another, as in [B C; Cᴴ εD]. No semidefinite matrix is among them.
template <class S>
LACLI_KERNEL Mask<S> has_weak_diagonal(Matrix<S> lower) {
  using R = Real<S>;
  Mask<S> one = no_lanes<S>(), two = one, weak = one;
  for (int i = 0; i < lower.rows; ++i) {
    const R raised = abs1(lower(i, i)) * R(0x1p8f);
    const Mask<S> small = raised < R(2);
    two = two || (one && small), one = one || small;
    for (int j = 0; j < lower.rows; ++j) {
      const R coupling = abs1(lower(greatest(i, j), least(i, j)));
      weak = weak || raised * larger(abs1(lower(j, j)), coupling) < coupling * coupling;
    }
  }
  return two && weak;
}

// The lanes in which `jacobi_eigh` has found a small eigenvalue that may have lost digits. Its
// rotations mix large entries into a weak diagonal, where reflectors would keep them apart.
template <class S>
LACLI_INLINE Mask<S> jacobi_loses_digits(Matrix<S> lower, Vector<Real<S>> w) {
  using R = Real<S>;
  if (lower.rows == 2) return no_lanes<S>();
  R least_value = magnitude(w[0]);
  for (int i = 1; i < lower.rows; ++i) least_value = smaller(least_value, magnitude(w[i]));
  const Mask<S> small = least_value < R(0x1p-7f);
  return any_lane(small) ? small && has_weak_diagonal(lower) : small;
}

template <class S, int N>
LACLI_INLINE S determinant_by_minors(Fixed<S, N>& a) {
  const auto minor = [&](int i, int j, int k) LACLI_LAMBDA {
    return mul_sub(a(i, k), a(i + 1, j), a(i, j) * a(i + 1, k));
  };
  if constexpr (N == 2) {
    return minor(0, 0, 1);
  } else if constexpr (N == 3) {
    return mul_add(a(2, 2), minor(0, 0, 1),
                   mul_sub(a(2, 1), minor(0, 0, 2), a(2, 0) * minor(0, 1, 2)));
  } else {
    S sum = constant<S>(0);
    // Each pair of columns in the upper half, with the other two in the lower half.
    constexpr int pairs[3][4] = {{0, 1, 2, 3}, {0, 2, 3, 1}, {0, 3, 1, 2}};
    LACLI_FOR (k, 0, 3) {
      const auto [i, j, p, q] = pairs[k];
      sum = mul_add(minor(0, i, j), minor(2, p, q), mul_add(minor(0, p, q), minor(2, i, j), sum));
    }
    return sum;
  }
}

// The lanes that `jacobi_svd` may have as they are, of a matrix of about unit size. It makes U of
// the columns that it has turned, so none may vanish: |det A| / ‖A‖ᴺ is a bound from below on
// 1 / cond A. A bidiagonal matrix determines all digits of all its values, so fewer of those pass.
template <class S, int N>
LACLI_INLINE Mask<S> suits_jacobi_svd(Fixed<S, N>& a) {
  using R = Real<S>;
  R bound = select(is_zero(a(1, 0)) && is_zero(a(N - 1, 0)), R(0x1p-14f), R(0x1p-36f));
  const R square = a.square();
  LACLI_FOR (k, 0, N) bound = bound * square;
  return abs2(determinant_by_minors(a)) > bound;
}

// Turns the columns of A until they are orthogonal: A V = U diag(s), with s descending. With
// `vectors`, U overwrites A. Returns the lanes that did not converge.
template <class S, int N>
LACLI_INLINE Mask<S> jacobi_svd(Fixed<S, N>& a, bool vectors, Fixed<Real<S>, 1, N>& s,
                                Fixed<S, N>& v) {
  using R = Real<S>;
  using L = LimitsOf<S>;
  v = v.identity();
  // The Hermitian matrix is AᴴA.
  const auto take = [&](int p, int q) LACLI_LAMBDA {
    S product = conj(a(0, q)) * a(0, p);
    LACLI_FOR (i, 1, N) product = conj_mul_add(a(i, q), a(i, p), product);
    return product;
  };
  const auto bound = [](R product) LACLI_LAMBDA { return product * R(N * L::eps * L::eps); };
  const auto turn = [&](int p, int q, Rotation<S> rotation) LACLI_LAMBDA {
    LACLI_FOR (i, 0, N) rotation.apply(a(i, p), a(i, q));
    if (!vectors) return;
    LACLI_FOR (i, 0, N) rotation.apply(v(i, p), v(i, q));
  };
  Mask<S> turned = !no_lanes<S>();
  for (int sweep = 0;; ++sweep) {
    // The squared lengths follow the rotations, but lose digits on the way.
    LACLI_FOR (j, 0, N) {
      s[j] = abs2(a(0, j));
      LACLI_FOR (i, 1, N) s[j] = add_abs2(a(i, j), s[j]);
    }
    if (sweep == most_jacobi_sweeps) break;
    turned = jacobi_sweep<S>(s, take, bound, turn);
    if (!any_lane(turned)) break;
  }
  vectors ? sort_columns(s, true, a, v) : sort_columns(s, true);
  LACLI_FOR (j, 0, N) {
    if (vectors) {
      const R inverse = inverse_root(s[j]);
      LACLI_FOR (i, 0, N) a(i, j) = a(i, j) * inverse;
    }
    s[j] = root(s[j]);
  }
  return turned;
}

}  // namespace lacli
