// What a CPU kernel gets beside its job: one thread's workspace, LAPACK and counters.
#pragma once

#include "core/arena.hpp"
#include "core/description.hpp"

namespace lacli {

// What there is to report of one item of a formula. Places are a step's `order`, or -1.
struct Incident {
  std::int64_t item;
  std::int32_t code, failed_at, doubted_at, contradicted_at;
};

struct Worker {
  // An empty arena over this worker's memory.
  virtual Arena& fresh_arena() = 0;
  // The address of a BLAS or LAPACK routine such as "dgetrf".
  virtual void* routine(const char* name) = 0;

  // A formula's own memory, apart from the arena. It is `fresh` the first time in a job.
  virtual char* tile(std::size_t bytes, bool& fresh) = 0;
  virtual void report(const Incident& incident) = 0;

  // Lane kernels: use the lane type of several vectors.
  bool wide = false;
  // LAPACK kernels: work in the output buffers. Their alignment may change the last bits.
  bool in_place = false;

  Tally tally;
  // If set, the matrices that the tally counts as contradictions get a 1 here.
  std::uint8_t* contradicted = nullptr;

  void note_contradiction(std::int64_t matrix) {
    ++tally.contradictions;
    if (contradicted) contradicted[matrix] = 1;
  }

 protected:
  ~Worker() = default;
};

// Computes matrices begin..end of a job.
using Driver = void (*)(const Job& job, std::int64_t begin, std::int64_t end, Worker& worker);

// Every module exports a function `lacli_NAME` for each operation, which fills this in.
struct CpuFrame {
  Description description;
  Driver driver;
};

}  // namespace lacli
