// Hands out the chunks of a job. Each thread starts on a stretch of its own, and then helps with
// the others. Threads that took turns along one stretch would all fault, and clear, the same fresh
// huge page of the output.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

namespace lacli::host {

class Shares {
 public:
  Shares(std::int64_t chunks, int threads) : stretches_(threads) {
    for (int t = 0; t < threads; ++t) {
      stretches_[t].next = chunks * t / threads;
      stretches_[t].end = chunks * (t + 1) / threads;
    }
  }

  // A chunk that nobody has, or -1. `stretch` starts as the thread's number, and is kept for it.
  std::int64_t take(int& stretch) {
    for (std::size_t tried = 0; tried < stretches_.size(); ++tried) {
      Stretch& current = stretches_[stretch];
      if (current.next < current.end) {
        if (const std::int64_t chunk = current.next++; chunk < current.end) return chunk;
      }
      stretch = (stretch + 1) % stretches_.size();
    }
    return -1;
  }

 private:
  struct alignas(64) Stretch {
    std::atomic<std::int64_t> next;
    std::int64_t end;
  };

  std::vector<Stretch> stretches_;
};

}  // namespace lacli::host
