// Brings the arrays of the next tile into the cache, a share before each step of this one. Fetched
// all at once they would stall the core, and then leave the memory idle while it computes.
#pragma once

#include <algorithm>

#include "core/stage.hpp"

namespace lacli::formulas {

class Fetcher {
 public:
  explicit Fetcher(const Stage& stage) {
    Stride bytes = 0;
    // A frame fetches for itself what it moves itself.
    for (int k = stage.shared_steps; k < stage.step_count && count_ < most_streams; ++k) {
      const Step& step = stage.steps[k];
      if (step.kind == Step::store) {
        streams_[count_++] = {stage.targets[step.array].data, stage.targets[step.array].item_bytes};
      } else if (const Input* x = stage.sources + step.array;
                 step.kind == Step::load && !x->index && !x->shared) {
        streams_[count_++] = {x->data, x->item_bytes};
      }
    }
    for (int k = 0; k < count_; ++k) bytes += streams_[k].item_bytes * stage.tile_items;
    // More would push the tile itself out.
    if (bytes > 1 << 17 || !stage.in_lanes) count_ = 0;
    lines_ = bytes / line, tile_items_ = stage.tile_items;
  }

  bool is_idle() const { return count_ == 0; }

  // The shares are as many as the last tile has asked for.
  void aim_at(std::int64_t first) {
    share_ = asked_ ? lines_ / asked_ + 1 : 0;
    first_ = first, asked_ = 0, stream_ = 0, left_ = 0;
  }

  LACLI_INLINE void fetch_share() {
    ++asked_;
    for (Stride lines = share_; lines > 0 && (left_ > 0 || next_stream()); --lines) {
      __builtin_prefetch(reinterpret_cast<const void*>(next_), false, 2);
      next_ += line, left_ -= line;
    }
  }

 private:
  static constexpr int most_streams = 16, line = 64;

  bool next_stream() {
    if (stream_ == count_) return false;
    const auto [data, item_bytes] = streams_[stream_++];
    next_ = reinterpret_cast<std::uintptr_t>(data) + first_ * item_bytes;
    left_ = tile_items_ * item_bytes;
    return true;
  }

  struct Stream {
    const char* data;
    Stride item_bytes;
  } streams_[most_streams];
  int count_ = 0, stream_ = 0, tile_items_;
  std::int64_t first_ = 0, asked_ = 0;
  std::uintptr_t next_ = 0;
  Stride lines_, share_ = 0, left_ = 0;
};

}  // namespace lacli::formulas
