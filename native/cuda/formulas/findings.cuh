// How a kernel reports on an item.
#pragma once

#include "cuda/formulas/fused.hpp"

namespace lacli::cuda {

__device__ inline void note_failure(Findings findings, int item, int order, int code) {
  atomicMin(&findings.verdicts[item].failure, std::uint64_t(order) << 32 | unsigned(code));
  *findings.blank = 0;
}

}  // namespace lacli::cuda
