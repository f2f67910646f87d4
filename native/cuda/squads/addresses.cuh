// Pointers whose kind of memory the compiler knows, which makes their loads and stores cheaper.
#pragma once

namespace lacli::cuda {

__device__ inline char* block_memory() {
  extern __shared__ __align__(16) char shared_memory[];
  return shared_memory;
}

__device__ inline int shared_address(const void* pointer) {
  return int(__cvta_generic_to_shared(pointer));
}

template <class X>
__device__ inline X* shared_pointer(int address) {
  return static_cast<X*>(__cvta_shared_to_generic(unsigned(address)));
}

__device__ inline void* global_pointer(void* pointer) {
  return __cvta_global_to_generic(__cvta_generic_to_global(pointer));
}

}  // namespace lacli::cuda
