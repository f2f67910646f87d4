#include "cuda/kernels/grid.cuh"
#include "cuda/runtime/doubts.hpp"

namespace lacli::cuda {

std::int64_t settle_doubts(std::int32_t* codes, std::int64_t count, bool keep_code) {
  Session& session = Session::current();
  unsigned long long found;
  auto* const first = reinterpret_cast<unsigned long long*>(session.allocate(sizeof found));
  LACLI_CHECKED(cudaMemsetAsync, first, 0xff, sizeof found, session.stream());
  launch("settle_doubts", divide_up(count, 256), 256, 0, [=] __device__(char*) {
    const unsigned long long place = std::int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (std::int64_t(place) >= count || codes[place] != info::doubtful) return;
    if (!keep_code) codes[place] = 0;
    if (place < *first) atomicMin(first, place);
  });
  session.fetch(&found, first, sizeof found);
  return std::int64_t(found);
}

}  // namespace lacli::cuda
