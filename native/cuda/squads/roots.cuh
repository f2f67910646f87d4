// The eigenvalues of a tridiagonal matrix, or the squares of the singular values of a bidiagonal
// one, with a thread for each: bisection until it is alone, and then Laguerre's iteration. The QR
// iteration would keep one thread busy and the others waiting. For a squad within one warp.
#pragma once

#include "cuda/squads/sheet.cuh"

namespace lacli::cuda::squad {

// A polynomial at some point, with `Terms` - 1 further terms of its Taylor series.
template <class R, int Terms>
using Series = Run<R, Terms>;

// The leading minors of T - x, by Sturm's recurrence. Row i holds its d, and the square of the e
// before it.
struct TridiagonalMinors {
  template <class R>
  __device__ static R point(R x) {
    return x;
  }
  template <class R, int Terms>
  __device__ static void start(R, Series<R, Terms>&) {}

  // `other` is the minor before.
  template <class R, int Terms>
  __device__ static void extend(Run<R, 2> row, R x, Series<R, Terms>& minor,
                                Series<R, Terms>& other) {
    const Series<R, Terms> last = minor;
    LACLI_FOR (t, 0, Terms) {
      const R rest = t == 0 ? row[1] * other[0] : mul_add(row[1], other[t], last[t - (t > 0)]);
      minor[t] = mul_add(row[0] - x, last[t], -rest);
    }
    other = last;
  }
};

// Those of BᵀB - x, by the stationary qd transform without its divisions, which keeps the digits of
// small values. Row i holds the squares of its d and e. Bisection halves in √x.
struct BidiagonalMinors {
  template <class R>
  __device__ static R point(R x) {
    return x * x;
  }
  template <class R, int Terms>
  __device__ static void start(R x, Series<R, Terms>& other) {
    other[0] = -x;
    if constexpr (Terms > 1) other[1] = -1;
  }

  // `other` is the auxiliary of the transform, times the minor.
  template <class R, int Terms>
  __device__ static void extend(Run<R, 2> row, R x, Series<R, Terms>& minor,
                                Series<R, Terms>& other) {
    LACLI_FOR (t, 0, Terms) {
      minor[t] = mul_add(row[0], minor[t], other[t]);
      const R rest = t == 0 ? x * minor[0] : mul_add(x, minor[t], minor[t - (t > 0)]);
      other[t] = mul_add(row[1], other[t], -rest);
    }
  }
};

// The characteristic polynomial of a matrix of about unit size.
template <class Minors, class R>
struct Polynomial {
  Strip<Run<R, 2>> rows;
  int degree;

  // Up to a positive factor; NaN if it has left the range. Calls see(last minor, minor) on the way.
  template <int Terms, class See>
  __device__ Series<R, Terms> at(R x, See see) const {
    Series<R, Terms> minor{{1}}, other{};
    Minors::start(x, other);
    const auto extend = [&](auto count, int first) {
      LACLI_FOR (k, 0, count.value) {
        const R last = minor[0];
        Minors::extend(rows[first + k], x, minor, other);
        see(last, minor[0]);
      }
    };
#pragma unroll 1
    for (int first = 0; first < degree; first += 8) {
      if (first + 8 <= degree) {
        extend(Size<8>{}, first);
      } else {
        in_fours(first, degree, extend);
      }
      const unsigned word =
          max(max(binade_word(minor[0]), binade_word(minor[Terms > 1])), binade_word(other[0]));
      const bool lost = word < high_word(Limits<R>::small_square);
      const R factor = of_high_word<R>(lost ? ~0u : 2 * high_word(R(1)) - word);
      LACLI_FOR (t, 0, Terms) minor[t] = minor[t] * factor, other[t] = other[t] * factor;
    }
    return minor;
  }

  __device__ int roots_below(R x) const {
    unsigned changes = 0;
    at<1>(x, [&](R last, R minor) { changes += (high_word(last) ^ high_word(minor)) >> 31; });
    return changes;
  }
};

// Values that are closer than this, relative to the largest, get no vector each from twisting.
template <class R>
constexpr R least_gap = Limits<R>::eps * (sizeof(R) == 8 ? 0x1p22f : 0x1p7f);

// The distance from this thread's value to the nearer of its neighbours', which ascend.
template <class R>
__device__ inline R gap_around(R value, int count) {
  const int j = rank();
  const R before = shuffle(value, greatest(j - 1, 0)), after = shuffle(value, j + 1);
  return smaller(j > 0 ? value - before : R(1 << 20), j + 1 < count ? after - value : R(1 << 20));
}

// Narrows low..high down until it holds the root of this thread's rank, and no other. Returns
// whether that has worked for the whole squad.
template <class Minors, class R>
__device__ inline bool isolate_root(Polynomial<Minors, R> p, bool hopeful, R& low, R& high) {
  const int j = least(rank(), p.degree - 1);
  // The first halvings are looked up on a grid, whose points have a thread each.
  const int points = p.degree <= 8 ? 8 : p.degree <= 16 ? 16 : 32;
  const R origin = low, spacing = (high - low) / R(points);
  const auto grid = [&](int place) { return mul_add(R(place), spacing, origin); };
  const int counted = p.roots_below(Minors::point(grid(rank())));
  int place = 0, below_low = 0, below_high = p.degree;
  for (int half = points / 2; half > 0; half /= 2) {
    const int count = shuffle(counted, place + half);
    if (count <= j) place += half, below_low = count;
    if (count > j) below_high = count;
  }
  low = grid(place), high = grid(place + 1);

  constexpr int most_halvings = sizeof(R) == 8 ? 28 : 14;
  const auto is_open = [&] { return hopeful && below_high - below_low > 1; };
#pragma unroll 1
  for (int halvings = 0; halvings < most_halvings && anywhere(is_open()); ++halvings) {
    const R middle = (low + high) * R(0.5);
    const int count = p.roots_below(Minors::point(middle));
    if (!is_open()) continue;
    if (count <= j) low = middle, below_low = count;
    if (count > j) high = middle, below_high = count;
  }
  return !any(is_open()) && hopeful;
}

// Sets x to the root of this thread's rank. They all lie between the points of `low` and `high`.
// Returns whether the squad has found them all; one that is not `hopeful` does not try.
template <class Minors, class R>
__device__ inline bool find_roots(Polynomial<Minors, R> p, bool hopeful, R low, R high, R& x) {
  constexpr R eps = Limits<R>::eps;
  const int j = least(rank(), p.degree - 1);
  const R n(p.degree);
  bool searching = isolate_root(p, hopeful, low, high), found = false;
  x = Minors::point((low + high) * R(0.5));
  low = Minors::point(low), high = Minors::point(high);
#pragma unroll 1
  for (int steps = 0; steps < 24 && anywhere(searching); ++steps) {
    const Series<R, 3> f = p.template at<3>(x, [](R, R) {});
    // The sign of the polynomial says on which side the root lies. With only real roots, a step
    // that way cannot pass it, and near it the error is cubed.
    const bool rightwards = (f[0] < 0) == (j % 2 == 1);
    const R slope = (f[0] < 0) == rightwards ? f[1] : -f[1];
    const R spread = (n - 1) * mul_sub(2 * n * f[0], f[2], (n - 1) * f[1] * f[1]);
    const R step = f[0] == 0 ? 0 : n * magnitude(f[0]) / (root(larger(spread, R(0))) + slope);
    if (searching) x = smaller(larger(rightwards ? x + step : x - step, low), high);
    const R gap = gap_around(x, p.degree), size = magnitude(x);
    const bool is_near = step >= 0 && (slope > 0 || step == 0) && step <= size &&
                         (step * step) * (step * (4 / eps / eps)) <= (gap * gap) * (size / eps);
    const bool all_near = !any(rank() < p.degree && !is_near);
    found = found || (searching && all_near);
    searching = searching && !all_near;
  }
  return found;
}

}  // namespace lacli::cuda::squad
