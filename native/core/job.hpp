// One block of work, as plain data: what crosses the boundary into every kernel module.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/config.hpp"

namespace lacli {

namespace info {
constexpr int outside_range = -2;
constexpr int not_finite = -4;
constexpr int overflow = -100;
constexpr int below_min_rcond = -102;
// This attempt could not finish the matrix, and a more careful one has to. Never reaches a user.
constexpr int retry = -1000;
// Done, but the user has to be warned of this result. Python makes it 0.
constexpr int doubtful = -1001;
}  // namespace info

enum class Dtype { float32, float64, complex64, complex128 };

// Row-major matrices, one after another; a vector is one column.
struct Input {
  const char* data = nullptr;
  // The item that each matrix of the block uses. Without it: item i, or the only item.
  const std::int64_t* index = nullptr;
  std::ptrdiff_t item_bytes = 0;
  std::int64_t items = 0;
  bool shared = false;
  // The items are interleaved already, one vector after the other: a value in a formula's tile.
  bool in_lanes = false;
  int rows = 0, cols = 0;

  LACLI_INLINE const char* item(std::int64_t i) const {
    return data + (index ? index[i] : shared ? 0 : i) * item_bytes;
  }
};

struct Output {
  bool wanted = false;
  // Without it, indices are stored as real numbers.
  bool integer = false;
  bool in_lanes = false;
  char* data = nullptr;
  std::ptrdiff_t item_bytes = 0;

  LACLI_INLINE char* item(std::int64_t i) const { return data + i * item_bytes; }
};

struct Job {
  static constexpr int max_inputs = 3, max_outputs = 6;
  // One more input and one more output hold the factors of a broadcast A; see frame/reuse.hpp.
  static constexpr int recalled_factors = max_inputs, saved_factors = max_outputs;

  Dtype dtype = Dtype::float64;
  // The frame's own struct of options; see core/description.hpp.
  alignas(8) char options[64] = {};
  std::int64_t count = 0;
  Input inputs[max_inputs + 1];
  // In the order of the frame's slots.
  Output outputs[max_outputs + 1];
  std::int32_t* info = nullptr;
};

// How many matrices contradict their ignored triangle, and how many have each internal code.
struct Tally {
  std::int64_t contradictions = 0, retries = 0, doubts = 0;

  void operator+=(const Tally& other) {
    contradictions += other.contradictions, retries += other.retries, doubts += other.doubts;
  }
};

}  // namespace lacli
