// How much more memory, and how many more threads, the system grants. Both are found by trying,
// since what counts against a limit depends on the limit, and on other processes.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#if defined(__linux__)
#include <sys/syscall.h>
#endif
#if defined(__GLIBC__)
#include <malloc.h>
#endif

#include <cstddef>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace lacli::host {

// A thread's stack, and the heap that glibc sets aside for it.
constexpr std::size_t stack_bytes = 8 << 20, thread_bytes = stack_bytes + (64 << 20);

// Whether memory counts against a limit even if it is never touched, as most of a thread's is not:
// under ulimit -v or -d, or where the kernel does not overcommit.
inline bool mappings_are_limited() {
  static const bool strict = [] {
    char policy = '0';
    const int file = open("/proc/sys/vm/overcommit_memory", O_RDONLY | O_CLOEXEC);
    const bool known = file >= 0 && read(file, &policy, 1) == 1;
    if (file >= 0) close(file);
    return known && policy == '2';
  }();
  const auto is_set = [](auto resource) {
    rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  };
  return strict || is_set(RLIMIT_AS) || is_set(RLIMIT_DATA);
}

inline bool has_room(std::size_t bytes) {
  if (!mappings_are_limited()) return true;
  void* const trial = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (trial == MAP_FAILED) return false;
  munmap(trial, bytes);
  return true;
}

// How many threads to have, of `each` bytes, if `present` are paid for. They only add speed, so
// they leave as much to the job as they take together.
inline int affordable_threads(int wanted, int present, std::size_t each) {
  while (wanted > present && !has_room((2 * std::size_t(wanted) - present) * each))
    wanted -= 1 + (wanted - present) / 8;
  return wanted;
}

// Keeps glibc from setting a heap aside for each further thread of the process.
inline void share_one_heap() {
#if defined(M_ARENA_MAX)
  mallopt(M_ARENA_MAX, 1);
#endif
}

// How many of so many further threads can run at once.
inline int startable_threads(int wanted) {
  std::vector<std::thread> threads;
  std::vector<long> ids(wanted);
  std::mutex gate;
  try {
    const std::lock_guard closed(gate);
    for (long& id : ids) {
      threads.emplace_back([&id, &gate] {
#if defined(__linux__)
        id = syscall(SYS_gettid);
#endif
        const std::lock_guard passing(gate);
      });
    }
  } catch (const std::exception&) {
    // That is the limit.
  }
  for (std::thread& thread : threads) thread.join();
#if defined(__linux__)
  // A thread still counts against the limit for a moment after it has been joined.
  for (const long id : ids) {
    while (id && syscall(SYS_tgkill, getpid(), id, 0) == 0) std::this_thread::yield();
  }
#endif
  return threads.size();
}

}  // namespace lacli::host
