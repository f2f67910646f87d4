// Reflectors by a squad. A thread has an entry of the vector, and a column of what it reflects.
#pragma once

#include "algorithms/householder.hpp"
#include "cuda/kernels/hermitian_update.cuh"
#include "cuda/squads/sheet.cuh"

namespace lacli::cuda::squad {

// As lacli::make_reflector, for the entries of the threads first..end.
template <class N>
struct Reflector {
  using R = Real<N>;

  R beta;
  N tau;
  // This thread's entry: 1 in the first, and 0 outside.
  N v;

  __device__ Reflector(N entry, int first, int end) {
    using L = LimitsOf<N>;
    N alpha = broadcast(entry, first), x = first < rank() && rank() < end ? entry : constant<N>(0);
    R tail_square = sum(abs2(x)), square = add_abs2(alpha, tail_square), unscale = 1;
    const bool extreme = square < L::small_square || square > L::large_square;
    if (__any_sync(whole_warp, extreme)) [[unlikely]] {
      const R largest = largest_binade_among<R>(max(binade_word(x), binade_word(alpha)));
      const R factor = extreme ? unit_scale(largest) : R(1);
      x = x * factor, alpha = alpha * factor, unscale = 1 / factor;
      tail_square = sum(abs2(x)), square = add_abs2(alpha, tail_square);
    }
    const Reflection<N> found(alpha, tail_square, square);
    beta = found.beta * unscale, tau = found.tau;
    v = rank() == first ? constant<N>(1) : x * found.factor;
  }

  // What LAPACK stores in the place of this thread's entry.
  __device__ N stored(int first) const { return rank() == first ? N(beta) : v; }
};

// Makes the pending update X -= p qᵀ on column j of X, and returns its product with conj(v).
template <class N>
__device__ inline N update_and_project(Sheet<N> x, int j, Strip<N> p, N q, Strip<N> v) {
  N sums[2] = {constant<N>(0), constant<N>(0)};
  in_fours(0, x.rows, [&](auto count, int top) {
    const auto ps = p.run(count, top), vs = v.run(count, top);
    N entries[count.value];
    LACLI_FOR (k, 0, count.value) entries[k] = mul_sub(ps[k], q, x(top + k, j));
    LACLI_FOR (k, 0, count.value) {
      x(top + k, j) = entries[k];
      sums[k % 2] = conj_mul_add(vs[k], entries[k], sums[k % 2]);
    }
  });
  return sums[0] + sums[1];
}

// As lacli::qr.
template <class N>
__device__ inline void qr(Arena arena, Sheet<N> a, Sheet<N> tau) {
  const int m = a.rows, own = rank();
  const Strip<N> v = Strip<N>::take(arena, m), pending = Strip<N>::take(arena, m);
  // Each step leaves A -= v wᵀ pending below its first row, for the pass of the next one.
  N last_v = constant<N>(0), w = last_v;
  sync();
#pragma unroll 1
  for (int k = 0; k < tau.cols; ++k) {
    const bool below = k <= own && own < m;
    const N weight = broadcast(w, k);
    const Reflector<N> h(below ? mul_sub(last_v, weight, a(own, k)) : weight, k, m);
    if (below) a(own, k) = h.stored(k), v[own - k] = h.v, pending[own - k] = last_v;
    if (own == k) tau(0, k) = h.tau;
    last_v = h.v;
    sync();
    if (k < own && own < a.cols) {
      w = conj(h.tau) * update_and_project(a.from(k, 0), own, pending, w, v);
      a(k, own) = a(k, own) - w;
    }
    sync();
  }
}

// X = Q X, or Qᴴ X. One pass over a column applies a reflector and takes the product with the next.
template <class N>
__device__ inline void apply_q(Sheet<N> v, Sheet<N> tau, bool adjoint, Sheet<N> x) {
  const int count = tau.cols, step = adjoint ? 1 : -1;
  if (count <= 0) return;
  share_writes(x.cols, [&](int j) {
    const auto entry_of = [&](int i, int k) {
      return i > k ? v(i, k) : constant<N>(i == k ? 1 : 0);
    };
    N weight = constant<N>(0);
    int k = adjoint ? 0 : count - 1;
#pragma unroll 1
    for (int pass = 0; pass <= count; ++pass) {
      const int next = pass == 0 || pass == count ? k : k + step, top = least(k, next);
      N sums[2] = {constant<N>(0), constant<N>(0)};
      LACLI_FOR (r, 0, 2) {
        if (top + r >= x.rows) break;
        const N updated = x(top + r, j) = mul_sub(entry_of(top + r, k), weight, x(top + r, j));
        sums[r] = conj_mul_add(entry_of(top + r, next), updated, sums[r]);
      }
      in_fours(top + 2, x.rows, [&](auto height, int first) {
        N entries[height.value];
        LACLI_FOR (r, 0, height.value) {
          entries[r] = mul_sub(v(first + r, k), weight, x(first + r, j));
          sums[r % 2] = conj_mul_add(v(first + r, next), entries[r], sums[r % 2]);
        }
        LACLI_FOR (r, 0, height.value) x(first + r, j) = entries[r];
      });
      k = next;
      weight = (sums[0] + sums[1]) * (adjoint ? conj(tau(0, k)) : tau(0, k));
    }
  });
}

// The entries of a tridiagonal or bidiagonal matrix in this thread's row: on the diagonal, and
// after it.
template <class R>
struct Bands {
  R d = 0, e = 0;
};

// As lacli::tridiagonalize, but from both triangles; the upper one is left with anything.
template <class N>
__device__ inline Bands<Real<N>> tridiagonalize(Arena arena, Sheet<N> a, Sheet<N> tau) {
  using R = Real<N>;
  const int n = a.rows, j = rank();
  const Strip<N> vs = Strip<N>::take(arena, n), last_vs = Strip<N>::take(arena, n),
                 last_ws = Strip<N>::take(arena, n);
  // Hᴴ A H = A - v wᴴ - w vᴴ, with w = τ A v - |τ|² (vᴴ A v) v / 2. The pass that multiplies by
  // one step's v makes the update of the step before.
  N v = constant<N>(0), w = v;
  const auto updated = [&](N entry, N vi, N wi) { return hermitian_update(entry, vi, wi, v, w); };
  Bands<R> own;
  sync();
#pragma unroll 1
  for (int k = 0;; ++k) {
    const N entry = updated(k <= j && j < n ? a(k, j) : v, broadcast(v, k), broadcast(w, k));
    if (j == k) own.d = real(entry);
    if (k + 1 == n) break;
    const Reflector<N> h(conj(entry), k + 1, n);
    const bool inside = k < j && j < n;
    if (j == k) own.e = h.beta, tau(0, k) = h.tau;
    if (inside) a(j, k) = h.v, vs[j - k - 1] = h.v, last_vs[j - k - 1] = v, last_ws[j - k - 1] = w;
    sync();
    N sums[2] = {constant<N>(0), constant<N>(0)};
    const Sheet<N> rest = a.from(k + 1, 0);
    in_fours(0, inside ? rest.rows : 0, [&](auto count, int top) {
      const auto now = vs.run(count, top), old_v = last_vs.run(count, top),
                 old_w = last_ws.run(count, top);
      N entries[count.value];
      LACLI_FOR (r, 0, count.value) entries[r] = updated(rest(top + r, j), old_v[r], old_w[r]);
      LACLI_FOR (r, 0, count.value) {
        rest(top + r, j) = entries[r];
        sums[r % 2] = conj_mul_add(entries[r], now[r], sums[r % 2]);
      }
    });
    sync();
    const N product = sums[0] + sums[1];
    const R correction = abs2(h.tau) * sum(real(conj(h.v) * product)) * R(0.5);
    v = h.v;
    // A change of phase leaves one diagonal entry as it is.
    w = k + 2 == n ? constant<N>(0) : mul_sub(correction, v, product * h.tau);
  }
  sync();
  return own;
}

// As lacli::bidiagonalize. Reducing a row is reducing a column of the transpose.
template <class N>
__device__ inline Bands<Real<N>> bidiagonalize(Arena arena, Sheet<N> a, Sheet<N> tau_left,
                                               Sheet<N> tau_right) {
  const int n = a.cols, own = rank();
  const Strip<N> v = Strip<N>::take(arena, a.rows), pending = Strip<N>::take(arena, a.rows);
  // Each step leaves A -= w vᵀ pending in the transpose, for the pass of the next one. The thread
  // that has finished the first row has its entry of the next reflector.
  sync();
  N last_v = constant<N>(0), w = last_v, entry = own < a.rows ? a(own, 0) : w;
  Bands<Real<N>> bands;
#pragma unroll 1
  for (int step = 0; step < 2 * n - 1; ++step) {
    const int k = step / 2, top = (step + 1) / 2;
    const Reflector<N> h(entry, top, a.rows);
    if (top <= own && own < a.rows) a(own, k) = h.v, v[own - top] = h.v, pending[own - top] = w;
    if (own == k) {
      if (step % 2 == 0) bands.d = h.beta, tau_left(0, k) = h.tau;
      if (step % 2 == 1) bands.e = h.beta, tau_right(0, k) = h.tau;
    }
    sync();
    if (k < own && own < a.cols) {
      w = conj(h.tau) * update_and_project(a.from(top, 0), own, pending, last_v, v);
      entry = a(top, own) - w;
    }
    sync();
    last_v = h.v, a = a.transposed();
  }
  return bands;
}

}  // namespace lacli::cuda::squad
