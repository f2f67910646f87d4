#include "cuda/runtime/device.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <utility>

namespace lacli::cuda {
namespace {

template <class Signature>
Signature* driver_call(const char* name) {
  void* address = nullptr;
  LACLI_CHECKED(cudaGetDriverEntryPointByVersion, name, &address, 12000, cudaEnableDefault,
                nullptr);
  return reinterpret_cast<Signature*>(address);
}

}  // namespace

void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the next launch would report it again.
  const std::string message = std::string(call) + " failed: " + cudaGetErrorString(status) + " (" +
                              cudaGetErrorName(status) + ")";
  if (status == cudaErrorMemoryAllocation) throw OutOfMemory(message);
  throw Failure(message);
}

int device_attribute(cudaDeviceAttr attribute, int index) {
  int value;
  LACLI_CHECKED(cudaDeviceGetAttribute, &value, attribute, index);
  return value;
}

Device& Device::get(int index) {
  static std::mutex mutex;
  static std::map<int, Device*> devices;
  const std::lock_guard turn(mutex);
  Device*& device = devices[index];
  if (!device) device = new Device(index);
  return *device;
}

Device::Device(int index) : index(index) {
  const Scope scope(index);
  shared_limit = device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, index);
  std::size_t total;
  LACLI_CHECKED(cudaMemGetInfo, &memory, &total);
  if (!pools_allowed || !device_attribute(cudaDevAttrMemoryPoolsSupported, index)) return;
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, index};
  LACLI_CHECKED(cudaMemPoolCreate, &pool, &properties);
  std::uint64_t kept = memory / 4;
  LACLI_CHECKED(cudaMemPoolSetAttribute, pool, cudaMemPoolAttrReleaseThreshold, &kept);
}

// CUDA names GPU 0 to a thread that has chosen none, and setting that would start it. So the scope
// keeps the driver's context, and puts it back even if it is none.
Device::Scope::Scope(int index) {
  static const auto get_context = driver_call<int(void**)>("cuCtxGetCurrent");
  if (get_context(&before_) != 0) throw Failure("cuCtxGetCurrent failed");
  LACLI_CHECKED(cudaSetDevice, index);
}

Device::Scope::~Scope() {
  static const auto set_context = driver_call<int(void*)>("cuCtxSetCurrent");
  set_context(before_);
}

void Device::trim() {
  if (pool) LACLI_CHECKED(cudaMemPoolTrimTo, pool, 0);
}

cudaStream_t Device::borrow_stream() {
  const std::lock_guard turn(mutex_);
  cudaStream_t stream;
  if (idle_streams_.empty()) {
    LACLI_CHECKED(cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking);
  } else {
    stream = idle_streams_.back();
    idle_streams_.pop_back();
  }
  return stream;
}

void Device::return_stream(cudaStream_t stream) {
  const std::lock_guard turn(mutex_);
  idle_streams_.push_back(stream);
}

Buffer::Buffer(const Device& device, cudaStream_t stream, std::size_t bytes)
    : stream_(stream), pooled_(device.pool != nullptr) {
  void** const address = reinterpret_cast<void**>(&data_);
  bytes = std::max<std::size_t>(bytes, 1);
  if (pooled_) {
    LACLI_CHECKED(cudaMallocFromPoolAsync, address, bytes, device.pool, stream);
  } else {
    LACLI_CHECKED(cudaMalloc, address, bytes);
  }
}

Buffer::Buffer(Buffer&& other) noexcept
    : data_(std::exchange(other.data_, nullptr)), stream_(other.stream_), pooled_(other.pooled_) {}

// This fails only on a GPU that has failed already, which the next checked call reports.
Buffer::~Buffer() {
  if (!data_) return;
  if (pooled_) {
    cudaFreeAsync(data_, stream_);
  } else {
    cudaStreamSynchronize(stream_);
    cudaFree(data_);
  }
}

}  // namespace lacli::cuda
