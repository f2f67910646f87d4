// Many steps of a formula in one kernel, as plain data. lacli/formulas/fusion.py plans them.
//
// A block of threads takes a *tile*: some small items, or a piece of one large item. The values of
// a tile lie in shared memory, item after item, and the threads do one instruction after another.
#pragma once

#include <cstdint>

#include "core/worker.hpp"

namespace lacli::cuda {

// Division of a number below 2³¹, as a multiplication (Granlund and Montgomery, PLDI 1994).
struct AxisLength {
  unsigned size = 1, multiplier = 0, shift = 0;

  AxisLength() = default;
  explicit AxisLength(unsigned size) : size(size) {
    while ((std::uint64_t(1) << shift) < size) ++shift;
    multiplier = (((std::uint64_t(1) << shift) - size) << 32) / size + 1;
  }
  LACLI_INLINE unsigned quotient(unsigned x) const {
    return (unsigned(std::uint64_t(x) * multiplier >> 32) + x) >> shift;
  }
};

// Offsets and strides count real numbers, modulo 2³².
struct alignas(16) Operand {
  static constexpr int most_axes = 4, in_tile = -1;

  // Which of the stage's arrays it lies in.
  int array = in_tile;
  unsigned offset = 0, strides[most_axes] = {};
  // From one term of a fold or a product to the next.
  unsigned term_stride = 0;
  // In a piece of a large item: how many real numbers the tile leaves out for each earlier entry.
  unsigned skipped = 0;
};

struct Instruction {
  enum Kind { load, store, compute };
  enum Type { real, integer, truth };

  Kind kind;
  // Its place in the list of functions, folds and products.
  int function = 0;
  unsigned entries = 0;
  // The axes of the result, innermost first. A load or a store has one: what a tile holds of an
  // item.
  int axes = 0;
  AxisLength extents[Operand::most_axes];
  // The result, then the operands.
  Operand views[4];
  // Of a fold or a product. Entry j of a partial fold takes the terms j, j + spread, and so on.
  unsigned terms = 0, spread = 1;
  // Of a store, as in core/stage.hpp. A store without an array only checks.
  int order = -1;
  Type type = real;
  // Of a load: whether it is the last of several, and waits for them all.
  bool waits = false;
};

// An Incident while kernels add to it. All bits are set where nothing has happened.
struct alignas(16) Verdict {
  // The order above the code, so that the earliest is the least.
  unsigned long long failure;
  unsigned doubted_at, contradicted_at;
};

struct Findings {
  Verdict* verdicts;
  // Zero, unless all verdicts are blank.
  unsigned* blank;
};

struct FusedRun {
  // Its instructions, among those of the stage.
  int first, count;
  // A tile has 2^shift items, `pitch` real numbers apart.
  int shift, pitch;
  // An item has so many pieces of so many entries.
  unsigned pieces, piece;
};

// By its name and the kinds of its operands, as in "multiply cr"; -1 if there is none.
int find_function(const char* name);

// On the items of the session. All pointers are the device's.
template <class R>
void run_fused(const FusedRun& run, const Instruction* instructions, const Input* arrays,
               Findings findings);

}  // namespace lacli::cuda
