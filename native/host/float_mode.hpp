// Each thread has a floating-point mode: rounding, traps, and whether subnormal numbers count as
// zero. Other libraries change it, and a new thread inherits it. The kernels need the default one.
#pragma once

#include <fenv.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <thread>

namespace lacli::host {

// Puts this thread in the default mode while it lives.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
#if defined(__x86_64__)
    // The whole environment is slow to save, and as a rule only the flags have to be put back.
    if (is_set()) {
      flags_ = __builtin_ia32_stmxcsr();
      return;
    }
#endif
    fegetenv(&before_);
    fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() {
#if defined(__x86_64__)
    if (flags_) {
      __builtin_ia32_ldmxcsr(*flags_);
      return;
    }
#endif
    fesetenv(&before_);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;

  // fenv.h cannot compare two modes. Where this cannot tell, it says no, which only costs time.
  static bool is_set() {
#if defined(__x86_64__)
    constexpr unsigned exception_flags = 0x3f;
    std::uint16_t x87;
    asm volatile("fnstcw %0" : "=m"(x87));
    return x87 == 0x37f && (__builtin_ia32_stmxcsr() & ~exception_flags) == 0x1f80;
#elif defined(__aarch64__)
    std::uint64_t control;
    asm volatile("mrs %0, fpcr" : "=r"(control));
    return control == 0;
#else
    return false;
#endif
  }

 private:
  fenv_t before_;
  std::optional<unsigned> flags_;
};

// The modes of OpenBLAS's own threads, to which it does not pass on that of its caller.
class OpenBlasFloatModes {
 public:
  // Takes the address of gotoblas_pthread, which runs a function on so many of those threads, the
  // caller counting as one.
  explicit OpenBlasFloatModes(std::uintptr_t dispatch)
      : dispatch_(reinterpret_cast<Dispatch>(dispatch)) {}

  // Returns whether any thread had another mode, and so has one to restore.
  bool set_default(int threads) const {
    std::atomic<bool> changed = false;
    on_each(threads, [&] {
      if (!held() && !DefaultFloatMode::is_set()) held().emplace();
      if (held()) changed = true;
    });
    return changed;
  }

  void restore(int threads) const {
    on_each(threads, [] { held().reset(); });
  }

 private:
  using Dispatch = int (*)(int threads, void (*function)(void*), void* argument, int stride);
  using Clock = std::chrono::steady_clock;

  static std::optional<DefaultFloatMode>& held() {
    static thread_local std::optional<DefaultFloatMode> mode;
    return mode;
  }

  template <class Action>
  void on_each(int threads, Action action) const {
    const std::thread::id caller = std::this_thread::get_id();
    // Only a program that has replaced OpenBLAS's threads by fewer of its own meets the deadline.
    const auto deadline = Clock::now() + std::chrono::seconds(2);
    std::atomic<int> missing = threads;
    auto visit = [&] {
      if (std::this_thread::get_id() != caller) action();
      // A thread that left early would be handed a second visit, in the place of another.
      for (--missing; missing > 0 && Clock::now() < deadline;) std::this_thread::yield();
    };
    dispatch_(threads, [](void* call) { (*static_cast<decltype(visit)*>(call))(); }, &visit, 0);
  }

  Dispatch dispatch_;
};

}  // namespace lacli::host
