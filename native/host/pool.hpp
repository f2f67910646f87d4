// Threads that stay for the life of the process: starting one costs as much as a small batch.
#pragma once

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "host/headroom.hpp"

namespace lacli::host {

class Pool {
 public:
  // The pool of this process. A forked child has none of its parent's threads, so it starts anew.
  // Call with the GIL held.
  static Pool& instance() {
    static Pool* pool = nullptr;
    if (!pool || pool->process_ != getpid()) pool = new Pool;
    return *pool;
  }

  // Held for a whole job: jobs from several Python threads take turns at the cores.
  std::mutex turn;

  // Runs task(0) here, and task(1) to task(threads - 1) on those threads that wake before it ends,
  // and that the system grants. So the tasks must share their work out among themselves. They must
  // not throw.
  void run(int threads, const std::function<void(int)>& task) {
    if (threads > 1) {
      std::lock_guard lock(mutex_);
      grow(affordable_threads(threads - 1, started_, thread_bytes));
      task_ = &task;
      invited_ = threads - 1;
      ++round_;
      wake_.notify_all();
    }
    task(0);
    if (threads > 1) {
      std::unique_lock lock(mutex_);
      invited_ = 0;
      lock.unlock();
      spin_until([&] { return busy_ == 0; });
      lock.lock();
      done_.wait(lock, [&] { return busy_ == 0; });
    }
  }

 private:
  // Sleeping and waking take tens of microseconds, so a short wait is cheaper awake.
  template <class Ready>
  static void spin_until(Ready ready) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
    while (!ready() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
  }

  void grow(int threads) {
    if (started_ >= threads) return;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    // The default follows ulimit -s, which may be too little for LAPACK, or gigabytes.
    pthread_attr_setstacksize(&attributes, stack_bytes);
    const auto start = [](void* pool) -> void* { static_cast<Pool*>(pool)->serve(); };
    pthread_t thread;
    while (started_ < threads && pthread_create(&thread, &attributes, start, this) == 0) ++started_;
    pthread_attr_destroy(&attributes);
  }

  [[noreturn]] void serve() {
    const int number = ++serving_;
    // Signals belong to Python's threads.
    sigset_t signals;
    sigemptyset(&signals);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, signal);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    for (unsigned long seen = 0;;) {
      spin_until([&] { return round_ != seen; });
      std::unique_lock lock(mutex_);
      wake_.wait(lock, [&] { return round_ != seen; });
      seen = round_;
      if (number > invited_) continue;
      ++busy_;
      lock.unlock();
      (*task_)(number);
      lock.lock();
      if (--busy_ == 0) done_.notify_one();
    }
  }

  const pid_t process_ = getpid();
  std::mutex mutex_;
  std::condition_variable wake_, done_;
  const std::function<void(int)>* task_ = nullptr;
  std::atomic<unsigned long> round_ = 0;
  std::atomic<int> busy_ = 0, serving_ = 0;
  int started_ = 0, invited_ = 0;
};

}  // namespace lacli::host
