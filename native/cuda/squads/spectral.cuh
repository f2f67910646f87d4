// eigh and svd by a squad: reflectors, then a thread for each value and its vector. Values that are
// too close for that go to the QR iteration, as do all in a squad of several warps. The values do
// not depend on whether vectors are wanted.
#pragma once

#include "cuda/squads/roots.cuh"
#include "cuda/squads/sweeps.cuh"
#include "cuda/squads/twisted.cuh"

namespace lacli::cuda::squad {

// Of a symmetric or Golub-Kahan matrix, from the bands in the threads.
template <bool Singular, class R>
class Spectrum {
 public:
  // The threads' values ascend.
  R value = 0;
  bool converged = true;

  // Sets U and V to the vectors; V is for singular values only. Either may be without rows.
  __device__ Spectrum(Arena arena, int n, Bands<R> own, Sheet<R> u, Sheet<R> v) : n_(n), own_(own) {
    bool has_values = false, has_vectors = u.rows == 0 && v.rows == 0;
    if constexpr (!spans_warps) {
      Arena scratch = arena;
      const Strip<Run<R, 2>> rows = Strip<Run<R, 2>>::take(scratch, n);
      has_values = find_values(rows);
      if (!has_vectors) has_vectors = find_vectors(scratch, rows, has_values, u, v);
    }
    const bool done = has_values && has_vectors;
    if (!anywhere(!done)) return;
    R iterated;
    converged = iterate<Singular>(arena, n, own, !done, u, v, iterated);
    if (!has_values) value = iterated;
  }

 private:
  using Minors = std::conditional_t<Singular, BidiagonalMinors, TridiagonalMinors>;

  __device__ bool find_values(Strip<Run<R, 2>> rows) {
    const int j = rank();
    const R above = shuffle(own_.e, greatest(j - 1, 0)), before = j > 0 ? magnitude(above) : 0;
    share_writes(n_, [&](int) {
      rows[j] = Singular ? Run<R, 2>{{own_.d * own_.d, own_.e * own_.e}}
                         : Run<R, 2>{{own_.d, before * before}};
    });
    // Gershgorin's bounds.
    const R after = magnitude(own_.e), size = magnitude(own_.d);
    const R radius = Singular ? larger(before, after) : before + after;
    const R bound = of_high_word<R>(maximum(j < n_ ? high_word(size + radius) : 0) + 256);
    R low = 0, high = bound;
    if constexpr (!Singular) {
      const auto farthest = [&](R x) {
        return of_high_word<R>(maximum(j < n_ ? high_word(x + radius + bound) : 0) + 256) - bound;
      };
      low = -farthest(-own_.d), high = farthest(own_.d);
    }
    const R negligible = bound * Limits<R>::eps;
    const bool splits = (j + 1 < n_ && !(after > negligible)) ||
                        (Singular && j < n_ && !(size > negligible)) || !(bound > Limits<R>::eps);
    const bool hopeful = !any(splits);
    if (!anywhere(hopeful)) return false;
    const bool found = find_roots(Polynomial<Minors, R>{rows, n_}, hopeful, low, high, value);

    if (Singular) value = root(value);
    norm_ = larger(magnitude(shuffle(value, 0)), magnitude(shuffle(value, n_ - 1)));
    R gap = gap_around(value, n_);
    if (Singular) gap = smaller(gap, value + value);
    return !any(j < n_ && !(gap > norm_ * least_gap<R>)) && found;
  }

  __device__ bool find_vectors(Arena& arena, Strip<Run<R, 2>> rows, bool hopeful, Sheet<R> u,
                               Sheet<R> v) const {
    constexpr int parts = Singular ? 2 : 1;
    Twisting<R, parts> twisting{rows, Strip<Run<R, 2>>::take(arena, parts * n_)};
    twisting.parts[parts - 1] = u;
    if constexpr (Singular) {
      // (v₀, u₀, v₁, u₁, ...) is the vector, so neither can be left out.
      twisting.parts[0] = v;
      if (u.rows == 0 || v.rows == 0) {
        const int down = (n_ | 1) * sizeof(R);
        const Sheet<R> spare{Strip<char>::take(arena, n_ * down).address, n_, n_, down, sizeof(R)};
        u.rows == 0 ? twisting.parts[1] = spare : twisting.parts[0] = spare;
      }
    }
    if (!anywhere(hopeful)) return false;
    share_writes(n_, [&](int j) {
      if (Singular) twisting.couplings[2 * j] = {{own_.d, 1 / own_.d}};
      twisting.couplings[parts * j + parts - 1] = {{own_.e, 1 / (j + 1 < n_ ? own_.e : 1)}};
    });
    return twisted_vectors(twisting, value, norm_, hopeful);
  }

  int n_;
  Bands<R> own_;
  R norm_ = 0;
};

template <class N>
__device__ inline Sheet<N> take_row(Arena& arena, int count) {
  return {Strip<N>::take(arena, count).address, 1, count, 0, sizeof(N)};
}

// Makes a matrix whole whose real parts have been set.
template <class N>
__device__ inline void clear_imaginary_parts(Sheet<N> z) {
  if constexpr (is_complex<N>) change_entries(z, [](N x) { return N(x.re); });
}

// As lacli::eigh, from both triangles. V is square, or without rows. Returns whether it converged.
template <class N>
__device__ inline bool eigh(Arena arena, Sheet<N> a, bool descending, Sheet<Real<N>> w,
                            Sheet<N> v) {
  using R = Real<N>;
  const int n = a.rows;
  const Sheet<N> tau = take_row<N>(arena, n - 1);
  const Bands<R> bands = tridiagonalize(arena, a, tau);
  if (descending) w = w.cols_reversed(), v = v.cols_reversed();
  const Spectrum<false, R> spectrum(arena, n, bands, v.real_parts(), {});
  share_writes(n, [&](int j) { w(0, j) = spectrum.value; });
  if (v.rows == 0) return spectrum.converged;
  clear_imaginary_parts(v);
  // A real reflector of one entry is the identity.
  apply_q(a.from(1, 0), tau.block(0, 0, 1, n - 1 - !is_complex<N>), false, v.from(1, 0));
  return spectrum.converged;
}

// As lacli::svd, with V in the place of its transpose. Either factor may be without rows.
template <class N>
__device__ inline bool svd(Arena arena, Sheet<N> a, Sheet<N> u, Sheet<Real<N>> s, Sheet<N> v) {
  using R = Real<N>;
  constexpr int idle = !is_complex<N>;
  const int m = a.rows, n = a.cols;
  const Sheet<N> tau_left = take_row<N>(arena, n), tau_right = take_row<N>(arena, n - 1);
  const Bands<R> bands = bidiagonalize(arena, a, tau_left, tau_right);
  if (u.rows > n) assign(u, [](int i, int j) { return constant<N>(i == j ? 1 : 0); });
  const Sheet<N> corner = u.block(0, 0, least(u.rows, n), n);
  const Spectrum<true, R> spectrum(arena, n, bands, corner.real_parts().cols_reversed(),
                                   v.real_parts().cols_reversed());
  share_writes(n, [&](int j) { s(0, n - 1 - j) = spectrum.value; });
#pragma unroll 1
  for (int side = 0; side < 2; ++side) {
    if ((side ? v : u).rows == 0) continue;
    clear_imaginary_parts(side ? v : corner);
    apply_q(
        side ? a.from(0, 1).transposed() : a,
        side ? tau_right.block(0, 0, 1, n - 1 - idle) : tau_left.block(0, 0, 1, least(n, m - idle)),
        false, side ? v.from(1, 0) : u);
  }
  return spectrum.converged;
}

}  // namespace lacli::cuda::squad
