// What the kernels share that run a whole frame: those of cuda/threads/ and cuda/squads/.
#pragma once

#include "cuda/kernels/launch.cuh"
#include "cuda/runtime/mailbox.hpp"
#include "frame/group.hpp"

namespace lacli::cuda {

// A frame may say that its first input holds bands, and that it has so little to do at order 2 that
// loops of unknown length would be most of its time.
template <class Frame>
constexpr bool is_banded = requires { Frame::is_banded; };
template <class Frame>
constexpr bool has_order_two = requires { Frame::has_order_two; };
// It may also say that its wide squads are faster with all the registers that they can have.
template <class Frame>
constexpr bool wants_registers = requires { Frame::wants_registers; };

// For warps with so much shared memory each. Blocks of one warp would start too slowly, and large
// ones leave shared memory unused.
inline int warps_in_block(int bytes) { return std::clamp((26 << 10) / bytes, 1, 4); }

struct WholeJob {
  Job job;
  // The shared memory of one matrix.
  int arena_bytes;
  Mailbox* mailbox;
  // As in Session.
  bool* contradicted;

  // An arena cannot grow. One of its threads says how much is missing, its threads end, and the
  // host starts over with that much more. The word after the arena says where to report.
  template <bool (*IsOwner)()>
  __device__ Arena arena_at(char* start) const {
    const auto give_up = [](Arena& arena, std::size_t bytes) {
      if (IsOwner()) {
        Mailbox* const box = *reinterpret_cast<Mailbox**>(arena.end);
        const unsigned missing = unsigned(bytes - (arena.end - arena.next));
        if (atomicMax(&box->counters.missing_bytes, missing) == 0) *box->flag = true;
      }
      exit_thread();
    };
    char* const end = start + arena_bytes - sizeof mailbox;
    if (IsOwner()) *reinterpret_cast<Mailbox**>(end) = mailbox;
    return {start, end, give_up};
  }

  // Writes the info code of a matrix, and counts it.
  __device__ void report(std::int64_t matrix, int code, bool contradicts) const {
    job.info[matrix] = code;
    Counters& counters = mailbox->counters;
    if (code <= info::retry)
      mailbox->count(code == info::retry ? counters.retries : counters.doubts);
    contradicts = contradicts && code != info::retry;
    if (contradicts) mailbox->count(counters.contradictions);
    if (contradicted) contradicted[matrix] = contradicts;
  }
};

}  // namespace lacli::cuda
