// Between the arrays of a job and the arenas of threads. A warp that arrives as one, with the same
// view in each arena, moves its matrices in the order of the array; any other thread moves its own.
#pragma once

#include "cuda/kernels/grid.cuh"
#include "cuda/kernels/instructions.cuh"

namespace lacli::cuda {

// A thread's matrix and arena. The next thread has the next matrix, `pitch` bytes further on.
struct Place {
  int matrix;
  const char* arena;
  int pitch;
};

// Calls move(thread, e, entry) on entry e, counted by rows, of the thread so many further on.
// `done` comes before the threads part. Returns whether they have worked together.
template <class S, class Move, class Done>
__device__ __forceinline__ bool transfer(int array, Place place, Matrix<S> a, Move move,
                                         Done done) {
  const int entries = a.rows * a.cols, offset = reinterpret_cast<char*>(a.data) - place.arena;
  if (entries == 0) return false;
  const int width = blockDim.x;
  const bool together = __popc(__match_any_sync(__activemask(), offset * 16u + array)) == width;
  const int rank = together ? threadIdx.x : 0, size = together ? width : 1;
  const int down = a.down, right = a.right;
  const SmallDivisor by_entries{unsigned(entries)}, by_cols{unsigned(a.cols)};
  if (together) __syncwarp();
#pragma unroll 4
  for (int k = 0; k < entries; ++k) {
    const int flat = k * size + rank, owner = by_entries.quotient(flat), e = flat - owner * entries;
    const int i = by_cols.quotient(e), j = e - i * a.cols, thread = owner - rank;
    move(thread, e, *advance(a.data, thread * place.pitch + i * down + j * right));
  }
  done();
  if (together) __syncwarp();
  return together;
}

template <class S>
__device__ __noinline__ void load_matrix(const Input& job_input, int position, Place place,
                                         Matrix<S> a) {
  const Input input = job_input;
  transfer(
      position, place, a,
      [&](int thread, int e, S& entry) {
        start_copy(entry, reinterpret_cast<const S*>(input.item(place.matrix + thread))[e]);
      },
      [] { finish_copies(); });
}

// Returns whether the thread's own matrix is finite.
template <class To, class S>
__device__ __noinline__ bool store_matrix(const Output& output, int slot, Place place,
                                          Matrix<S> a) {
  To* const own = reinterpret_cast<To*>(output.item(place.matrix));
  const int entries = a.rows * a.cols;
  unsigned not_finite = 0;  // A bit for each thread.
  const bool together = transfer(
      Job::max_inputs + slot, place, a,
      [&](int thread, int e, S x) {
        // Adding zero turns -0 into 0, as on the CPU.
        own[thread * entries + e] = To(x + constant<S>(0));
        if (binade(x) > LimitsOf<S>::max) not_finite |= 1u << (threadIdx.x + thread);
      },
      [] {});
  if (together) not_finite = __reduce_or_sync(whole_warp, not_finite);
  return (not_finite >> threadIdx.x & 1) == 0;
}

// The same two for a matrix so small that the cache joins the accesses of neighbouring threads.
template <class S>
__device__ __forceinline__ void load_alone(const char* item, Matrix<S> a) {
  const S* const entries = static_cast<const S*>(global_pointer(const_cast<char*>(item)));
  for (int i = 0; i < a.rows; ++i) {
    for (int j = 0; j < a.cols; ++j) a(i, j) = entries[i * a.cols + j];
  }
}

template <class To, class S>
__device__ __forceinline__ bool store_alone(char* item, Matrix<S> a) {
  bool finite = true;
  for (int i = 0; i < a.rows; ++i) {
    for (int j = 0; j < a.cols; ++j) {
      const S x = a(i, j);
      static_cast<To*>(global_pointer(item))[i * a.cols + j] = To(x + constant<S>(0));
      finite &= binade(x) <= LimitsOf<S>::max;
    }
  }
  return finite;
}

}  // namespace lacli::cuda
