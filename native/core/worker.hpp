// What a CPU kernel gets beside its job: one thread's workspace, LAPACK and counters.
#pragma once

#include "core/arena.hpp"
#include "core/description.hpp"

namespace lacli {

struct Worker {
  // An empty arena over this worker's memory.
  virtual Arena& fresh_arena() = 0;
  // The address of a BLAS or LAPACK routine such as "dgetrf".
  virtual void* routine(const char* name) = 0;

  // Lane kernels: use the lane type of several vectors.
  bool wide = false;
  // LAPACK kernels: work in the output buffers. Their alignment may change the last bits.
  bool in_place = false;

  Tally tally;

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
