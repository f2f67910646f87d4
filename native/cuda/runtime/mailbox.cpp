#include "cuda/runtime/mailbox.hpp"

#include <map>
#include <tuple>

namespace lacli::cuda {
namespace {

std::mutex mutex;
// By GPU. They stay until the process ends.
auto& idle = *new std::map<int, std::vector<std::pair<Mailbox*, bool*>>>;

}  // namespace

MailboxLoan::MailboxLoan(const Device& device) : device_(device.index) {
  if (const std::lock_guard turn(mutex); !idle[device_].empty()) {
    std::tie(box_, flag_) = idle[device_].back();
    idle[device_].pop_back();
    return;
  }
  LACLI_CHECKED(cudaMallocHost, reinterpret_cast<void**>(&flag_), sizeof *flag_);
  LACLI_CHECKED(cudaMalloc, reinterpret_cast<void**>(&box_), sizeof *box_);
  *flag_ = false;
  const Mailbox empty{{}, flag_};
  Session::current().copy(box_, &empty, sizeof empty);
}

// A box that a failure has left in an unknown state is not used again.
MailboxLoan::~MailboxLoan() {
  const std::lock_guard turn(mutex);
  if (is_empty_) idle[device_].emplace_back(box_, flag_);
}

Mailbox* MailboxLoan::lend() {
  is_empty_ = false;
  return box_;
}

Counters MailboxLoan::collect() {
  Session& session = Session::current();
  Counters found{};
  LACLI_CHECKED(cudaStreamSynchronize, session.stream());
  if (*flag_) {
    session.copy(&found, &box_->counters, sizeof found);
    LACLI_CHECKED(cudaMemsetAsync, &box_->counters, 0, sizeof found, session.stream());
    LACLI_CHECKED(cudaStreamSynchronize, session.stream());
    *flag_ = false;
  }
  is_empty_ = true;
  return found;
}

}  // namespace lacli::cuda
