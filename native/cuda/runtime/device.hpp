// A GPU, its memory, and the checking of CUDA's statuses.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <mutex>
#include <stdexcept>
#include <vector>

namespace lacli::cuda {

// A call into CUDA or one of its libraries has failed. The message names it.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};
struct OutOfMemory : Failure {
  using Failure::Failure;
};

void check(cudaError_t status, const char* call);
#define LACLI_CHECKED(call, ...) ::lacli::cuda::check(call(__VA_ARGS__), #call)

int device_attribute(cudaDeviceAttr attribute, int index);

class Device {
 public:
  // Starts the GPU on first use. It stays up until the process ends.
  static Device& get(int index);

  // Makes a GPU the calling thread's own for a while; the caller may be using another.
  class Scope {
   public:
    explicit Scope(int index);
    ~Scope();
    Scope(const Scope&) = delete;

   private:
    void* before_ = nullptr;
  };

  // Whether GPUs that are started from here on get a pool. Tests turn it off to reach the other
  // way.
  static inline bool pools_allowed = true;

  // Gives back the memory that is kept for reuse.
  void trim();
  cudaStream_t borrow_stream();
  void return_stream(cudaStream_t stream);

  const int index;
  // The most shared memory that a block can have, in bytes.
  std::size_t shared_limit;
  // Free when the GPU was started.
  std::size_t memory;
  // Our own pool, so that what it keeps for reuse is not another library's setting. Null on a
  // GPU that has no pools, as some virtual ones do not.
  cudaMemPool_t pool = nullptr;
  // Held while a job uses the GPU's one set of cuSOLVER and cuBLAS handles.
  std::mutex library_turn;

 private:
  explicit Device(int index);

  std::mutex mutex_;
  std::vector<cudaStream_t> idle_streams_;
};

// Device memory that is allocated and freed in the order of a stream.
class Buffer {
 public:
  Buffer(const Device& device, cudaStream_t stream, std::size_t bytes);
  Buffer(Buffer&& other) noexcept;
  ~Buffer();

  char* data() const { return data_; }

 private:
  char* data_ = nullptr;
  cudaStream_t stream_;
  bool pooled_;
};

}  // namespace lacli::cuda
