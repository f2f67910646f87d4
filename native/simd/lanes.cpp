// The lane route: one matrix per SIMD lane. Included once for each operation and instruction set.
// Operations may share a translation unit, so all but the entry point is guarded.
#ifndef LACLI_LANES_DRIVER
#define LACLI_LANES_DRIVER

#include "simd/group.hpp"
#include "simd/in_rows.hpp"
#include "simd/tiny/shortcuts.hpp"

namespace lacli::simd {
namespace {

template <class T>
using Wide = Pair<Pack<T>>;

template <class Operation>
constexpr bool is_cheap =
    std::same_as<Operation, operations::cholesky> || std::same_as<Operation, operations::trsm>;

template <class Operation>
void run_job(const Job& job, std::int64_t begin, std::int64_t end, Worker& worker) {
  const auto run = [&]<class S>() __attribute__((noinline)) {
    static_assert(Reusing<LaneGroup<S>>);
    constexpr int width = lane_count<S>;
    const tiny::Shortcut shortcut = tiny::shortcut_for<Operation, S>(job);
    // A shortcut that keeps failing at once only adds to the work, so it rests ever longer.
    int failures = 0, rest = 0;
    for (std::int64_t first = begin; first < end; first += width) {
      if (rest > 0) {
        --rest;
      } else if (shortcut) {
        const std::int64_t left = shortcut(job, first, end);
        if (left == end) break;
        failures = left == first ? least(failures + 1, 16) : 0, rest = failures - 2;
        // It may stop within a wide group. One that began there would reach beyond a tile's value.
        first += (left - first) / width * width;
      }
      const int count = end - first < width ? end - first : width;
      if (done_in_rows<Operation, S>(job, worker, first, count)) {
        memset(job.info + first, 0, count * sizeof *job.info);
        continue;
      }
      LaneGroup<S> group(job, worker.fresh_arena(), first, count, is_cheap<Operation>);
      Operation::run(group, options_of<Operation>(job));
      group.template finish<Operation>(worker);
    }
  };
  if constexpr (vector_bytes > 16 && Operation::has_wide_lanes) {
    if (worker.wide) return with_scalar<Wide>(job.dtype, run);
  }
  with_scalar<Pack>(job.dtype, run);
}

}  // namespace
}  // namespace lacli::simd
#endif

#include LACLI_OPERATION_HEADER

LACLI_EXPORT void LACLI_ENTRY(lacli::CpuFrame& frame) {
  using Operation = lacli::operations::LACLI_OPERATION;
  frame = {lacli::Description::of<Operation>(), lacli::simd::run_job<Operation>};
}
