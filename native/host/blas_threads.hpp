// OpenBLAS has one thread count for the whole process, and lacli's calls may overlap. The first of
// them notes the user's count, and the last puts it back. Every method needs the GIL.
#pragma once

#include <cstdint>

namespace lacli::host {

class BlasThreads {
 public:
  // Takes the addresses of openblas_get_num_threads and openblas_set_num_threads.
  BlasThreads(std::uintptr_t get, std::uintptr_t set)
      : get_(reinterpret_cast<int (*)()>(get)), set_(reinterpret_cast<void (*)(int)>(set)) {}

  int of_user() const { return holders_ ? of_user_ : get_(); }

  // Callers take turns at this.
  void hold(int count) {
    of_user_ = of_user();
    ++holders_;
    set_(count);
  }

  void release() {
    if (holders_ > 0 && --holders_ == 0) set_(of_user_);
  }

  // For a forked child, in which the threads that held it do not exist.
  void release_all() {
    while (holders_) release();
  }

  // For a call that prefers one thread and is right with any number, so that it waits for no turn.
  class PreferOne {
   public:
    explicit PreferOne(BlasThreads* threads) : threads_(threads) {
      if (threads) threads->holders_ ? void(++threads->holders_) : threads->hold(1);
    }
    ~PreferOne() {
      if (threads_) threads_->release();
    }
    PreferOne(const PreferOne&) = delete;

   private:
    BlasThreads* threads_;
  };

 private:
  int (*get_)();
  void (*set_)(int);
  int of_user_ = 1, holders_ = 0;
};

}  // namespace lacli::host
