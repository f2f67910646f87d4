// Workspace. Algorithms take what they need and never give it back; the driver starts each group of
// matrices on the same, warm memory.
#pragma once

#include "core/matrix.hpp"

namespace lacli {

struct Arena {
  char* next;
  char* end;
  // Gives the arena at least so many bytes. On a GPU it ends the thread instead.
  void (*extend)(Arena&, std::size_t) = nullptr;

  template <class S>
  LACLI_INLINE S* take(std::size_t count) {
#if defined(__CUDA_ARCH__)
    constexpr std::size_t unit = is_in_squad<S> ? 16 : 8;
    const std::size_t bytes = (count * sizeof(S) + unit - 1) / unit * unit;
    if (bytes > std::size_t(end - next)) {
      Arena spent = *this;  // A copy, so that this one can stay in registers.
      extend(spent, bytes);
      __builtin_unreachable();
    }
#else
    const std::size_t bytes = (count * sizeof(S) + 63) / 64 * 64;
    if (bytes > std::size_t(end - next)) [[unlikely]]
      extend(*this, bytes);
#endif
    S* const taken = reinterpret_cast<S*>(next);
    next += bytes;
    return taken;
  }

  template <class S>
  LACLI_INLINE Vector<S> vector(int size) {
    return {take<S>(size), size};
  }

  template <class S>
  LACLI_INLINE Matrix<S> row_major(int rows, int cols) {
    // Rows a large power of two apart would compete for the same few cache sets.
    std::size_t pitch = cols;
    if constexpr (is_in_squad<S>) {
      pitch |= 1;  // This spreads a column over the banks of shared memory, like a row.
    } else if (rows > 16 && pitch * sizeof(S) % 512 == 0) {
      pitch += (63 + sizeof(S)) / sizeof(S);
    }
    return {take<S>(rows * pitch), rows, cols, Stride(pitch * sizeof(S)), sizeof(S)};
  }

  template <class S>
  LACLI_INLINE Matrix<S> column_major(int rows, int cols) {
    return row_major<S>(cols, rows).transposed();
  }
};

// In a squad, gives back what is taken while it lives. There the most that any matrix holds at once
// decides how many are at work.
template <class S>
class Scratch {
 public:
  LACLI_INLINE explicit Scratch(Arena& arena) : arena_(arena), mark_(arena.next) {}
  LACLI_INLINE ~Scratch() {
    if constexpr (is_in_squad<S>) arena_.next = mark_;
  }

 private:
  Arena& arena_;
  char* mark_;
};

}  // namespace lacli
