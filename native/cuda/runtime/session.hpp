// One job on one stream: what every kernel launch of the calling thread belongs to.
#pragma once

#include <functional>
#include <string>

#include "core/description.hpp"
#include "cuda/runtime/device.hpp"

namespace lacli::cuda {

// What kernels report to the host.
struct Counters {
  // As in Tally.
  unsigned contradictions, retries, doubts;
  bool some_failed;
  // The number of the last `any_lane` whose answer was yes.
  unsigned affirmed;
  // How much more workspace a matrix has asked for in shared memory.
  unsigned missing_bytes;
};

class Session {
 public:
  Session(Device& device, cudaStream_t stream, int count, bool use_libraries);
  ~Session();
  static Session& current();

  // The stream, for work that has to follow all that was asked for before.
  cudaStream_t stream();
  // Device memory until the session ends.
  char* allocate(std::size_t bytes);
  // Copies in any direction. `fetch` waits for the stream and for the copy.
  void copy(void* to, const void* from, std::size_t bytes);
  void fetch(void* to, const void* from, std::size_t bytes);

  Counters* counters();
  Counters fetch_counters();

  Device& device;
  // How many matrices the job has.
  const int count;
  // Whether factorizations go to cuSOLVER and cuBLAS.
  const bool use_libraries;
  // Launches work that has been held back to be merged.
  std::function<void()> deferred;
  unsigned launches = 0;
  // If set, each matrix notes here whether it counts among the contradictions.
  bool* contradicted = nullptr;

 private:
  cudaStream_t stream_;
  std::vector<Buffer> buffers_;
  Counters* counters_ = nullptr;
  // That of a formula, while one of its commands runs.
  Session* outer_;
};

struct Mailbox;

// The start of a block's shared memory, through which the warps of a squad exchange numbers.
constexpr int squad_exchange_bytes = 128;

// A frame, with the ways to compute a job whose arrays are on the device.
struct GpuFrame {
  // One kernel, with so much shared memory for each matrix. It has to be repeated if
  // Counters::missing_bytes is not 0.
  using Kernel = void (*)(const Job& job, int arena_bytes, Mailbox* mailbox);

  Description description{};
  // A thread per matrix, a squad within a warp, and one of several warps. Only the first is always
  // there.
  Kernel in_threads = nullptr, in_squads = nullptr, in_wide_squads = nullptr;
  // How many threads a squad has for that job.
  int (*squad_size)(const Job& job) = nullptr;
  // Step by step over the whole batch.
  Counters (*in_batch)(const Job& job) = nullptr;
  // If there is one, it is tried first, and says whether it has done the job. It gives the bits of
  // the batch route or, without `in_tiles`, of the other two.
  bool (*shortcut)(const Job& job, bool in_tiles) = nullptr;

  static GpuFrame& of(const std::string& operation);
};

#define LACLI_QUOTE(text) #text
#define LACLI_NAME_OF(macro) LACLI_QUOTE(macro)

}  // namespace lacli::cuda
