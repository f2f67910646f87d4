// On tiny matrices a frame takes several times as long as its arithmetic. So the common frames have
// a shortcut, which goes from the caller's arrays through registers and back. It gives the bits of
// its frame, and leaves to the frame every group with a matrix that needs care.
#pragma once

#include "core/description.hpp"
#include "simd/tiny/direct.hpp"
#include "simd/tiny/group.hpp"
#include "simd/tiny/spectral.hpp"

namespace lacli::simd::tiny {

// Computes matrices from `first` on, with their info, and returns the first one that it has left.
using Shortcut = std::int64_t (*)(const Job& job, std::int64_t first, std::int64_t end);

template <class Operation, class S, int N>
std::int64_t take_shortcut(const Job& given, std::int64_t first, std::int64_t end) {
  constexpr int width = lane_count<S>;
  // Copies, which no store can seem to change.
  const Job job = given;
  const typename Operation::Options options = options_of<Operation>(given);
  for (; first + width <= end; first += width) {
    memset(job.info + first, 0, width * sizeof *job.info);
    if (!ShortcutOf<Operation>::template run<N>(TinyGroup<S>(job, first), options)) break;
  }
  return first;
}

// Null if there is none. S is the lane type of the frame.
template <class Operation, class S>
Shortcut shortcut_for(const Job& job) {
  using Own = ShortcutOf<Operation>;
  constexpr int largest = Own::template largest_order<S>;
  if constexpr (largest > 0) {
    using Native = Pack<Element<S>>;
    using R = std::conditional_t<Own::iterates && (vector_bytes > 16), Pair<Native>, Native>;
    using Lanes = std::conditional_t<is_complex<S>, Complex<R>, R>;
    const int n = job.inputs[0].rows;
    if (n != job.inputs[0].cols || n < 2 || n > largest) return nullptr;
    for (const Input& input : job.inputs) {
      if (input.index || input.shared) return nullptr;
    }
    if (job.outputs[Job::saved_factors].wanted || job.inputs[Job::recalled_factors].data ||
        !Own::takes(options_of<Operation>(job), job)) {
      return nullptr;
    }
    return with_tiny_order<largest>(
        n, []<int N>(Size<N>) -> Shortcut { return take_shortcut<Operation, Lanes, N>; });
  }
  return nullptr;
}

}  // namespace lacli::simd::tiny
