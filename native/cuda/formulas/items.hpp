// Kernels that treat the items of an array as wholes. They work on the items of the session.
#pragma once

#include "cuda/formulas/fused.hpp"

namespace lacli::cuda {

// Item k of `to`, or item places[k], becomes item k of `from`.
void move_items(const Input& from, char* to, const std::int64_t* places);

// Which item of a broadcast array each place of a batch uses. Axes are innermost first.
struct Broadcast {
  static constexpr int most_axes = 32;

  int axes = 0;
  std::int64_t extents[most_axes], strides[most_axes];
};
void fill_index(const Broadcast& broadcast, std::int64_t start, std::int64_t* index);

// Adds the codes of a command to the findings. `contradicted` may be null.
void note_codes(const std::int32_t* codes, const bool* contradicted, int order, bool takes_singular,
                Findings findings);

// Lists the verdicts that are not blank, in any order, and counts them.
void list_incidents(const Verdict* verdicts, Incident* incidents, unsigned* count);

}  // namespace lacli::cuda
