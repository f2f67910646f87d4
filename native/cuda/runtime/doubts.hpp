// The code of doubt, in an info that stays on the GPU. To copy all of it to the host and back would
// take as long as the job.
#pragma once

#include <cstdint>

namespace lacli::cuda {

// Returns the first place with that code, and gives all of them 0 unless they are to keep it.
std::int64_t settle_doubts(std::int32_t* codes, std::int64_t count, bool keep_code);

}  // namespace lacli::cuda
