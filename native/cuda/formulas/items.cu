#include "cuda/formulas/findings.cuh"
#include "cuda/formulas/items.hpp"
#include "cuda/kernels/grid.cuh"

namespace lacli::cuda {

template <class Word>
void move_words(Input from, char* to, const std::int64_t* places) {
  const std::int64_t words = from.item_bytes / sizeof(Word);
  const int threads = int(std::min<std::int64_t>(words, 1 << 16));
  each_index("move_items", threads, [=] __device__(int item, int rank) {
    const Word* const source = reinterpret_cast<const Word*>(from.item(item));
    Word* const target = reinterpret_cast<Word*>(to) + (places ? places[item] : item) * words;
    for (std::int64_t k = rank; k < words; k += threads) target[k] = source[k];
  });
}

void move_items(const Input& from, char* to, const std::int64_t* places) {
  const bool in_words = (from.item_bytes | std::uintptr_t(from.data) | std::uintptr_t(to)) % 4 == 0;
  (in_words ? move_words<unsigned> : move_words<char>)(from, to, places);
}

void fill_index(const Broadcast& broadcast, std::int64_t start, std::int64_t* index) {
  each_index("fill_index", 1, [=] __device__(int item, int) {
    std::int64_t rest = start + item, found = 0;
    for (int axis = 0; axis < broadcast.axes; ++axis) {
      found += rest % broadcast.extents[axis] * broadcast.strides[axis];
      rest /= broadcast.extents[axis];
    }
    index[item] = found;
  });
}

void note_codes(const std::int32_t* codes, const bool* contradicted, int order, bool takes_singular,
                Findings findings) {
  each_index("note_codes", 1, [=] __device__(int item, int) {
    const auto warn = [&](unsigned& place) { place = min(place, order), *findings.blank = 0; };
    if (contradicted && contradicted[item]) warn(findings.verdicts[item].contradicted_at);
    const int code = codes[item];
    if (code == info::doubtful) {
      warn(findings.verdicts[item].doubted_at);
    } else if (takes_singular ? code < 0 : code != 0) {
      note_failure(findings, item, order, code);
    }
  });
}

void list_incidents(const Verdict* verdicts, Incident* incidents, unsigned* count) {
  each_index("list_incidents", 1, [=] __device__(int item, int) {
    const Verdict x = verdicts[item];
    const int failed_at = int(x.failure >> 32), code = failed_at < 0 ? 0 : int(x.failure);
    if (failed_at < 0 && int(x.doubted_at & x.contradicted_at) < 0) return;
    incidents[atomicAdd(count, 1u)] = {item, code, failed_at, int(x.doubted_at),
                                       int(x.contradicted_at)};
  });
}

}  // namespace lacli::cuda
