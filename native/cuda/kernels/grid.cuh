// Loops that the whole GPU shares.
#pragma once

#include "cuda/kernels/batch.hpp"
#include "cuda/kernels/launch.cuh"

namespace lacli::cuda {

constexpr int warp_size = 32;
constexpr unsigned whole_warp = 0xffffffff;

template <class Integer>
LACLI_INLINE Integer divide_up(Integer total, int part) {
  return (total + part - 1) / part;
}

// Division by one small number, as a multiplication.
struct SmallDivisor {
  unsigned divisor, reciprocal = 0x7fffffff / divisor + 1;

  __device__ int quotient(int x) const { return __umulhi(2 * x, reciprocal); }
};

template <class S>
__device__ inline S shuffle_xor(S x, int distance) {
  if constexpr (is_complex<S>) {
    return {shuffle_xor(x.re, distance), shuffle_xor(x.im, distance)};
  } else {
    return __shfl_xor_sync(whole_warp, x, distance);
  }
}

// Over each run of `width` threads, a power of two. The whole warp has to call these.
template <class S>
__device__ inline S warp_sum(S x, int width = warp_size) {
  for (int distance = width / 2; distance > 0; distance /= 2) x = x + shuffle_xor(x, distance);
  return x;
}
template <class R>
__device__ inline R warp_max(R x) {
  for (int distance = warp_size / 2; distance > 0; distance /= 2) {
    x = larger(x, shuffle_xor(x, distance));
  }
  return x;
}

// Numbers that are not negative are ordered as their bits are.
__device__ inline void raise_to(float& peak, float x) {
  atomicMax(reinterpret_cast<int*>(&peak), __float_as_int(x));
}
__device__ inline void raise_to(double& peak, double x) {
  atomicMax(reinterpret_cast<long long*>(&peak), __double_as_longlong(x));
}

template <class Body>
struct EachIndex {
  Body body;
  int count, size;

  __device__ void operator()(char*) const {
    const std::int64_t thread = std::int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    const int lane = thread >> 32 ? int(thread / size) : unsigned(thread) / size;
    if (lane < count) body(lane, int(thread - std::int64_t(lane) * size));
  }
};

// A thread for body(lane, i), for every matrix and every i < size.
template <class Body>
void each_index(const char* name, int size, Body body) {
  constexpr int threads = 64;
  const int count = Session::current().count;
  launch<threads>(name, divide_up(std::int64_t(count) * size, threads), threads, 0,
                  EachIndex<Body>{body, count, size});
}

// Numbers, one per matrix, that a scan raises to the largest value that it has seen.
template <class R, int Count>
struct Peaks {
  Batch<R> of[Count];
};

// A warp takes a tile of 32×32 entries in patches of 4×8, which use whole memory sectors both in a
// matrix and in its transpose. It reads 2×2 patches before it uses one, to hide the latency.
template <class R, int Count, class Read, class Use>
struct Scan {
  static constexpr int side = 32, threads = 256;

  Read read;
  Use use;
  Peaks<R, Count> peaks;
  int count, rows, cols;
  bool flipped;

  __device__ void operator()(char*) const {
    const unsigned across = divide_up(cols, side), tiles = across * divide_up(rows, side);
    const unsigned warp = blockIdx.x * (threads / warp_size) + threadIdx.x / warp_size;
    const int lane = warp / tiles, tile = warp % tiles, thread = threadIdx.x % warp_size;
    if (lane >= count) return;
    const int top = tile / across * side, left = tile % across * side + thread % 8;
    R seen[Count] = {};
    for (int first = top + thread / 8; first < least(top + side, rows); first += 8) {
#pragma unroll 1
      for (int start = left; start < least(left + side, cols); start += 16) {
        const auto each_patch = [&](auto visit) {
          LACLI_UNROLL
          for (int k = 0; k < 4; ++k) {
            const int i = first + k / 2 * 4, j = start + k % 2 * 8;
            if (i < rows && j < cols) visit(k, flipped ? j : i, flipped ? i : j);
          }
        };
        decltype(read(0, 0, 0)) values[4];
        each_patch([&](int k, int i, int j) { values[k] = read(lane, i, j); });
        each_patch([&](int k, int i, int j) { use(lane, i, j, values[k], seen); });
      }
    }
    LACLI_UNROLL
    for (int p = 0; p < Count; ++p) {
      if (!peaks.of[p]) continue;
      const R peak = warp_max(seen[p]);
      if (thread == 0 && peak > 0) raise_to(peaks.of[p].number(lane), peak);
    }
  }
};

// Calls use(lane, i, j, read(lane, i, j), seen) on every entry of A, which may raise seen[p].
template <class S, int Count, class Read, class Use>
void scan(const char* name, Batch<S> a, Peaks<Real<S>, Count> peaks, Read read, Use use) {
  using Kernel = Scan<Real<S>, Count, Read, Use>;
  const bool flipped = a.cols == 1 || (a.rows > 1 && !a[0].runs_along_rows());
  if (flipped) a = a.transposed();
  const int count = Session::current().count;
  const std::int64_t warps =
      std::int64_t(count) * divide_up(a.rows, Kernel::side) * divide_up(a.cols, Kernel::side);
  launch<Kernel::threads>(name, divide_up(warps, Kernel::threads / warp_size), Kernel::threads, 0,
                          Kernel{read, use, peaks, count, a.rows, a.cols, flipped});
}

template <class S>
struct ReadEntry {
  Batch<S> a;
  __device__ S operator()(int lane, int i, int j) const { return a(lane, i, j); }
};
template <class S>
struct WriteEntry {
  Batch<S> a;
  __device__ void operator()(int lane, int i, int j, S x, Real<S>*) const { a(lane, i, j) = x; }
};

// Sets every entry of A to value(lane, i, j).
template <class S, class Value>
void assign(const char* name, Batch<S> a, Value value) {
  scan(name, a, Peaks<Real<S>, 1>{}, value, WriteEntry<S>{a});
}

}  // namespace lacli::cuda
