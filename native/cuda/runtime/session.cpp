#include "cuda/runtime/session.hpp"

#include <map>
#include <string>
#include <utility>

namespace lacli::cuda {
namespace {

thread_local Session* current_session = nullptr;

}  // namespace

Session::Session(Device& device, cudaStream_t stream, int count, bool use_libraries)
    : device(device),
      count(count),
      use_libraries(use_libraries),
      stream_(stream),
      outer_(std::exchange(current_session, this)) {}

Session::~Session() { current_session = outer_; }

Session& Session::current() { return *current_session; }

cudaStream_t Session::stream() {
  if (deferred) std::exchange(deferred, nullptr)();
  return stream_;
}

char* Session::allocate(std::size_t bytes) {
  return buffers_.emplace_back(device, stream_, bytes).data();
}

void Session::copy(void* to, const void* from, std::size_t bytes) {
  if (bytes) LACLI_CHECKED(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDefault, stream());
}

void Session::fetch(void* to, const void* from, std::size_t bytes) {
  copy(to, from, bytes);
  LACLI_CHECKED(cudaStreamSynchronize, stream());
}

Counters* Session::counters() {
  if (counters_) return counters_;
  counters_ = reinterpret_cast<Counters*>(allocate(sizeof(Counters)));
  LACLI_CHECKED(cudaMemsetAsync, counters_, 0, sizeof(Counters), stream_);
  return counters_;
}

Counters Session::fetch_counters() {
  Counters found;
  fetch(&found, counters(), sizeof found);
  return found;
}

GpuFrame& GpuFrame::of(const std::string& operation) {
  static std::map<std::string, GpuFrame> frames;
  return frames[operation];
}

}  // namespace lacli::cuda
