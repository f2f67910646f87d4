// The one place where a kernel is launched, and how it copies to shared memory.
#pragma once

#include <cuda_pipeline_primitives.h>

#include <algorithm>

#include "core/scalar.hpp"
#include "cuda/runtime/session.hpp"

namespace lacli::cuda {

template <int MaxThreads, int MinBlocks, class Body>
__global__ void __launch_bounds__(MaxThreads, MinBlocks)
    run_blocks(const __grid_constant__ Body body) {
  extern __shared__ __align__(16) char shared_memory[];
  body(shared_memory);
}

// Calls body(shared memory) in every thread. Fewer `MaxThreads` leave each more registers. The
// compiler tries to make do with fewer still, unless `MinBlocks` is 1. At 0, it sets no bound.
template <int MaxThreads = 1024, int MinBlocks = 0, class Body>
void launch(const char* name, std::int64_t blocks, dim3 threads, std::size_t shared_bytes,
            Body body) {
  if (blocks == 0) return;
  Session& session = Session::current();
  const cudaStream_t stream = session.stream();
  const auto kernel = run_blocks<MaxThreads, MinBlocks, Body>;
  if (shared_bytes > 48 << 10) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               int(session.device.shared_limit)),
          name);
  }
  kernel<<<unsigned(blocks), threads, shared_bytes, stream>>>(body);
  check(cudaGetLastError(), name);
  ++session.launches;
}

// Copies from global to shared memory, without a register and without waiting. T is made of
// numbers of the size of a `Part`.
template <class T, class Part = Real<T>>
__device__ inline void start_copy(T& to, const T& from) {
  LACLI_UNROLL
  for (int k = 0; k < sizeof(T) / sizeof(Part); ++k) {
    __pipeline_memcpy_async(reinterpret_cast<Part*>(&to) + k,
                            reinterpret_cast<const Part*>(&from) + k, sizeof(Part));
  }
}

// Waits for the copies that the calling thread has started.
__device__ inline void finish_copies() {
  __pipeline_commit();
  __pipeline_wait_prior(0);
}

// The same for those that it had started before its last call of either.
__device__ inline void finish_earlier_copies() {
  __pipeline_commit();
  __pipeline_wait_prior(1);
}

// Ends the calling thread.
__device__ inline void exit_thread() { asm volatile("exit;"); }

}  // namespace lacli::cuda
