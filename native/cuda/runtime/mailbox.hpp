// How a kernel that does a whole job reports to the host. Most have nothing to report, and then
// nothing is cleared before them or copied after them, which would double the time of a small job.
#pragma once

#include "cuda/runtime/session.hpp"

namespace lacli::cuda {

// On the device. Its counters are zero between jobs.
struct Mailbox {
  Counters counters;
  // On the host. Whoever first changes a counter raises it.
  bool* flag;

#if defined(__CUDACC__)
  __device__ void count(unsigned& counter) const {
    if (atomicAdd(&counter, 1u) == 0) *flag = true;
  }
#endif
};

// One of a GPU's mailboxes, for as long as this lives.
class MailboxLoan {
 public:
  explicit MailboxLoan(const Device& device);
  ~MailboxLoan();
  MailboxLoan(const MailboxLoan&) = delete;

  Mailbox* lend();
  // Waits for the session's stream, and empties the box.
  Counters collect();

 private:
  const int device_;
  Mailbox* box_;
  bool* flag_;
  bool is_empty_ = true;
};

}  // namespace lacli::cuda
