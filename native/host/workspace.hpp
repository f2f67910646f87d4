// The memory behind one thread's arena. It grows on demand, and is one piece from the next use on.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>
#include <vector>

#include "core/arena.hpp"

namespace lacli::host {

class Workspace : Arena {
 public:
  Workspace() : Arena{nullptr, nullptr, grow} {}

  Arena& fresh() {
    if (sanitizing) {
      release();
      next = end = nullptr;
      return *this;
    }
    if (pieces_.size() != 1) [[unlikely]] {
      const std::size_t total = size_;
      release();
      add_piece(total);
    }
    next = pieces_.front().get();
    return *this;
  }

  // Keeps what small matrices need for the next job, and returns the rest to the system.
  void trim() {
    if (size_ > kept_bytes) release();
  }

 private:
  // Under AddressSanitizer every array is an allocation of its own, so that an overrun shows.
#if defined(LACLI_SANITIZE)
  static constexpr bool sanitizing = true;
#else
  static constexpr bool sanitizing = false;
#endif
  static constexpr std::size_t least_bytes = 1 << 18, huge_page = 1 << 21, kept_bytes = 1 << 25;

  struct Free {
    void operator()(char* memory) const { std::free(memory); }
  };

  static void grow(Arena& arena, std::size_t bytes) {
    static_cast<Workspace&>(arena).add_piece(bytes);
  }

  void add_piece(std::size_t bytes) {
    // Huge pages save page faults, and keep the layout in the physically indexed caches regular.
    const std::size_t alignment = sanitizing ? 64 : bytes > least_bytes ? huge_page : 4096;
    if (!sanitizing) bytes = (std::max(bytes, least_bytes) + alignment - 1) / alignment * alignment;
    std::unique_ptr<char, Free> piece(static_cast<char*>(std::aligned_alloc(alignment, bytes)));
    if (!piece) throw std::bad_alloc();
#if defined(MADV_HUGEPAGE)
    if (alignment == huge_page) madvise(piece.get(), bytes, MADV_HUGEPAGE);
#endif
    next = piece.get(), end = next + bytes;
    pieces_.push_back(std::move(piece));
    size_ += bytes;
  }

  void release() {
    pieces_.clear();
    size_ = 0;
  }

  std::vector<std::unique_ptr<char, Free>> pieces_;
  std::size_t size_ = 0;
};

}  // namespace lacli::host
