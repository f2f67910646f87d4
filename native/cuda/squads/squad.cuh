// A squad is the threads that work on one matrix: 8 or 16 of a warp, one warp, or a block of up to
// eight. The squads of a warp keep in step, as SIMD lanes do, so all threads of the warp, or of the
// block, have to call the functions here together.
#pragma once

#include "cuda/kernels/grid.cuh"
#include "cuda/kernels/instructions.cuh"

namespace lacli::cuda::squad {

constexpr int most_threads = 256;

// A source file is compiled for one of the two kinds, which it names in LACLI_SQUADS. To ask at run
// time would add a fifth to the instructions of an elimination.
enum class Kind { in_warp, in_block };
constexpr bool spans_warps = Kind::LACLI_SQUADS == Kind::in_block;

// A block is size() threads wide, and has a row for each squad.
__device__ inline int rank() { return threadIdx.x; }
__device__ inline int size() { return blockDim.x; }
__device__ inline bool is_leader() { return rank() == 0; }

// The bits of the squad's threads within its warp, if it has no more than one.
__device__ inline unsigned members() {
  return whole_warp >> (warp_size - size()) << (threadIdx.y * size() % warp_size);
}

__device__ inline void sync() { spans_warps ? __syncthreads() : __syncwarp(); }

// As `sync`, for one squad alone, whose threads may come to it from different branches.
__device__ inline void meet() { spans_warps ? __barrier_sync(0) : __syncwarp(members()); }

// Whether it holds in some thread of the squad.
__device__ inline bool any(bool holds) {
  if (spans_warps) return __syncthreads_or(holds);
  return __ballot_sync(whole_warp, holds) & members();
}

// Whether it holds in some thread of the squad, or of one that keeps in step with it.
__device__ inline bool anywhere(bool holds) {
  return spans_warps ? __syncthreads_or(holds) : __any_sync(whole_warp, holds);
}

// A place for each warp.
template <class X>
__device__ inline X* exchange_places() {
  static_assert(sizeof(X) * most_threads / warp_size <= squad_exchange_bytes);
  return reinterpret_cast<X*>(block_memory());
}

// The x of thread `from`, which may differ between the callers, in a squad within one warp.
template <class X>
__device__ inline X shuffle(X x, int from) {
  if constexpr (is_complex<X>) {
    return {shuffle(x.re, from), shuffle(x.im, from)};
  } else {
    return __shfl_sync(whole_warp, x, from, size());
  }
}

template <class X>
__device__ inline X broadcast(X x, int from) {
  if (!spans_warps) return shuffle(x, from);
  __syncthreads();
  if (rank() == from) *exchange_places<X>() = x;
  __syncthreads();
  return *exchange_places<X>();
}

// Merges the results of the warps.
template <class X, class Merge>
__device__ inline X across_warps(X x, Merge merge) {
  X* const places = exchange_places<X>();
  __syncthreads();
  if (rank() % warp_size == 0) places[rank() / warp_size] = x;
  __syncthreads();
  x = places[0];
#pragma unroll 1
  for (int warp = 1; warp < size() / warp_size; ++warp) x = merge(x, places[warp]);
  return x;
}

// Over the part of the squad in this thread's warp.
template <class X, class Merge>
__device__ inline X reduce_in_warp(X x, Merge merge) {
  LACLI_FOR (level, 0, 3) x = merge(x, shuffle_xor(x, 1 << level));
  if (spans_warps || size() > 8) x = merge(x, shuffle_xor(x, 8));
  if (spans_warps || size() > 16) x = merge(x, shuffle_xor(x, 16));
  return x;
}

// All threads get the same bits, provided that `merge` commutes.
template <class X, class Merge>
__device__ inline X reduce(X x, Merge merge) {
  x = reduce_in_warp(x, merge);
  if (spans_warps) x = across_warps(x, merge);
  return x;
}

template <class X>
__device__ inline X sum(X x) {
  return reduce(x, [](X a, X b) { return a + b; });
}

__device__ inline unsigned maximum(unsigned x) {
  const auto merge = [](unsigned a, unsigned b) { return a > b ? a : b; };
  if (!spans_warps && size() < warp_size) {
    // As reduce_in_warp, less a test that the search for each pivot would pay for.
    LACLI_FOR (level, 0, 3) x = merge(x, shuffle_xor(x, 1 << level));
    return size() > 8 ? merge(x, shuffle_xor(x, 8)) : x;
  }
  x = __reduce_max_sync(whole_warp, x);
  if (spans_warps) x = across_warps(x, merge);
  return x;
}

// Numbers that are not negative are ordered as their bits are, and NaN comes last. The high word
// has the exponent.
__device__ inline unsigned high_word(float x) { return __float_as_int(x); }
__device__ inline unsigned high_word(double x) { return __double2hiint(x); }

template <class T>
__device__ inline T of_high_word(unsigned word) {
  if constexpr (sizeof(T) == 4) {
    return __int_as_float(word);
  } else {
    return __hiloint2double(word, 0);
  }
}

// The high word of `binade`.
template <class N>
__device__ inline unsigned binade_word(N x) {
  if constexpr (is_complex<N>) {
    return max(binade_word(x.re), binade_word(x.im));
  } else {
    return high_word(x) & (sizeof(N) == 4 ? 0x7f800000u : 0x7ff00000u);
  }
}

template <class T>
__device__ inline T largest_binade_among(unsigned word) {
  return of_high_word<T>(maximum(word));
}

// Of numbers that are not negative.
template <Plain T>
__device__ inline T maximum(T x) {
  const unsigned high = maximum(high_word(x));
  if constexpr (sizeof(T) == 4) {
    return of_high_word<T>(high);
  } else {
    return __hiloint2double(high, maximum(high_word(x) == high ? unsigned(__double2loint(x)) : 0));
  }
}

}  // namespace lacli::cuda::squad
