// Asks for memory a little at a time, so that it arrives while other work goes on. A burst would
// only wait for the few buffers that a core has for lines in flight.
#pragma once

#include <bit>
#include <cstdint>

#include "core/job.hpp"
#include "core/matrix.hpp"

namespace lacli::simd {

constexpr int line_bytes = 64;
// What is asked for this far ahead is there in time.
constexpr Stride lead_bytes = 4096;

// A group up to this size leaves room in the first-level cache for what is fetched. The cheapest
// operations are then so brief that waiting for the second level would show, and fetch `near`: to
// the first level, and with a shorter lead, since what comes early crowds it.
constexpr Stride small_group_bytes = 16384, near_lead_bytes = 1024;

// To the cache of that level. The address need not be valid.
template <int Level = 2>
LACLI_INLINE void prefetch_line(std::uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 4 - Level);
}

// A range of addresses that is fetched in order. It is empty by default.
class Prefetcher {
 public:
  Prefetcher() = default;
  LACLI_INLINE Prefetcher(const void* base, Stride offset, Stride bytes, bool near)
      : next_(reinterpret_cast<std::uintptr_t>(base) + offset), end_(next_ + bytes), near_(near) {}

  template <int Bytes>
  LACLI_INLINE void fetch() {
    if (next_ >= end_) return;
    near_ ? fetch_to<1, Bytes>() : fetch_to<2, Bytes>();
    next_ += Bytes;
  }

 private:
  template <int Level, int Bytes>
  LACLI_INLINE void fetch_to() const {
    LACLI_UNROLL
    for (int offset = 0; offset < Bytes; offset += line_bytes) prefetch_line<Level>(next_ + offset);
  }

  std::uintptr_t next_ = 0, end_ = 0;
  bool near_ = false;
};

// Fetches the two inputs and the output of a later matrix of a job, spread over the work on one.
class PacedFetcher {
 public:
  PacedFetcher() = default;
  // That work has so many calls of `turn` and of `step`.
  LACLI_INLINE PacedFetcher(const Job& job, Stride turns, Stride steps) {
    Stride bytes = job.outputs[0].item_bytes;
    for (int k = 0; k < 2; ++k) {
      const Input& input = job.inputs[k];
      if (!input.shared && input.item_bytes > bytes) bytes = input.item_bytes;
    }
    const Stride period = std::bit_floor(std::uint64_t(turns * line_bytes / bytes));
    // Where turns are too few to matter, only the first of each loop fetches.
    skipped_ = period == 0 && steps == 0 ? 0 : int(period - 1);
    if (period > 0) steps += turns / period;
    pace_ = bytes < steps * line_bytes ? (bytes + steps - 1) / steps : line_bytes;
    distance_ = lead_bytes / bytes + 1;
  }

  // To be called before the work on each matrix.
  LACLI_INLINE void aim(const Job& job, std::int64_t matrix) {
    const std::int64_t later = matrix + distance_ < job.count ? matrix + distance_ : matrix;
    output_ = reinterpret_cast<std::uintptr_t>(job.outputs[0].item(later));
    for (int k = 0; k < 2; ++k)
      to_input_[k] = reinterpret_cast<std::uintptr_t>(job.inputs[k].item(later)) - output_;
  }

  // One pace for all three saves registers. It carries the smaller arrays on to their next items.
  LACLI_INLINE void step() {
    prefetch_line(output_ + to_input_[0]), prefetch_line(output_ + to_input_[1]);
    prefetch_line(output_);
    output_ += pace_;
  }

  // Turn k of an innermost loop, which has no time to ask for the same lines again and again.
  LACLI_INLINE void turn(int k) {
    if ((k & skipped_) == 0) step();
  }

 private:
  std::uintptr_t output_ = 0, to_input_[2] = {};
  Stride pace_ = 0, distance_ = 1;
  int skipped_ = 0;
};

// How to fetch what will be moved into lanes, or out of them, next.
struct Lookahead {
  Stride bytes = 0;
  // Whether the lanes' matrices lie one after another. Memory is fastest in the order of addresses.
  bool in_order = false, near = false;

  // While a small group is moved, a later one is fetched. A large one would push the workspace out
  // of the cache, so it only looks a little further along each of its own matrices.
  LACLI_INLINE static Lookahead of(Stride group_bytes, bool consecutive, bool cheap = false) {
    if (group_bytes > 65536) return {1024};
    if (!consecutive) return {group_bytes};
    const bool near = cheap && group_bytes <= small_group_bytes;
    return {group_bytes + (near ? near_lead_bytes : lead_bytes), true, near};
  }
};

}  // namespace lacli::simd
