// From an array of any numeric dtype and any strides to a C-contiguous one that kernels can take.
#pragma once

#include "core/job.hpp"

namespace lacli::cuda {

struct StridedArray {
  static constexpr int max_axes = 64;
  // DLPack's codes.
  enum Kind { signed_integer, unsigned_integer, floating, brain_floating = 4, complex, boolean };

  const char* data;
  Kind kind;
  int item_bytes, axes;
  // Strides count items.
  std::int64_t shape[max_axes], strides[max_axes];
};

// On the session's stream.
void convert(const StridedArray& from, std::int64_t size, Dtype dtype, char* to);

}  // namespace lacli::cuda
