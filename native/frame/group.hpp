// A group is the matrices that an operation works on at once, one per lane. An operation sees only
// this interface, so the same frame runs on SIMD lanes, around LAPACK and in a GPU thread:
//
//   Scalar                    the lane type, real or complex
//   kernels                   the factorizations: OwnKernels or LapackKernels
//   matrix<S>(m, n)           workspace, laid out as those kernels like it
//   result(slot, m, n)        row-major workspace that will be stored to `slot`
//   load(input, view)         fills a view from an input
//   store(slot, view)         writes an array, if it is wanted; notes NaN and infinity
//   store_indices(slot, x)    the same for int32 arrays, whose values travel as reals
//
// and the members of GroupBase. The CPU's groups also offer what frame/reuse.hpp asks for.
#pragma once

#include "core/arena.hpp"
#include "core/job.hpp"

namespace lacli {

// Attempts at one matrix count from 0. After this one, whatever went wrong is final.
constexpr int last_attempt = 2;

template <class S>
struct GroupBase {
  using Scalar = S;
  using R = Real<S>;

  const Job& job;
  const Options& options;
  Arena& arena;
  const int attempt;
  R info = R(0);
  // NaN where a stored array is not finite.
  R poison = R(0);
  Mask<S> contradicted = no_lanes<S>();
  // Results that the user is warned of, in operations that `may_doubt`.
  Mask<S> doubted = no_lanes<S>();

  LACLI_INLINE GroupBase(const Job& job, Arena& arena, int attempt)
      : job(job), options(job.options), arena(arena), attempt(attempt) {}

  LACLI_INLINE int rows(int input = 0) const { return job.inputs[input].rows; }
  LACLI_INLINE int cols(int input = 0) const { return job.inputs[input].cols; }
  LACLI_INLINE bool wants(int slot) const { return job.outputs[slot].wanted; }
  LACLI_INLINE int kept(int available) const { return options.keep ? options.keep : available; }

  // Whether the kernels are as fast on a `result` as on a `matrix`, and that saves a copy.
  LACLI_INLINE bool prefers_results() const { return false; }

  template <class Entry>
  LACLI_INLINE Vector<Entry> vector(int size) {
    return arena.template vector<Entry>(size);
  }

  // Gives lanes their info code. The first cause stands.
  LACLI_INLINE void fail(Mask<S> lanes, int code) { fail_with(select(lanes, R(code), R(0))); }
  LACLI_INLINE void fail_with(R codes) { info = select(info == R(0), codes, info); }

  // For failures that a more careful attempt may avoid: positive codes stand only on the last.
  LACLI_INLINE void retry_or_fail_with(R codes) {
    fail_with(attempt < last_attempt ? select(codes != R(0), R(info::retry), codes) : codes);
  }

  LACLI_INLINE void overflow(Mask<S> lanes) {
    fail(lanes, attempt < last_attempt ? info::retry : info::overflow);
  }
  LACLI_INLINE bool all_failed() const { return !any_lane(info == R(0)); }

  // The codes of a finished group. A result that counts as valid has to be finite.
  template <class Operation>
  LACLI_INLINE R final_info() const {
    const Mask<S> valid = Operation::valid_when_singular ? info >= R(0) : info == R(0);
    const R code(attempt < last_attempt ? info::retry : info::overflow);
    const R verdict = select(valid && poison != R(0), code, info);
    if constexpr (!Operation::may_doubt) return verdict;
    return select(doubted && verdict == R(0), R(info::doubtful), verdict);
  }
};

struct OperationBase {
  // Whether the arrays of a matrix with a positive info are meaningful.
  static constexpr bool valid_when_singular = false;
  // Whether it sets `doubted`.
  static constexpr bool may_doubt = false;
  // Whether lanes of two vectors gain enough to be worth compiling.
  static constexpr bool has_wide_lanes = true;
};

template <class Operation>
LACLI_INLINE bool is_failure(int code) {
  if (code == info::retry || code == info::doubtful) return false;
  return Operation::valid_when_singular ? code < 0 : code != 0;
}

// Fills the arrays of a failed matrix with NaN, and its integers with -1.
template <class T>
LACLI_FN void fill_failure(const Job& job, std::int64_t matrix) {
  for (const Output& output : job.outputs) {
    if (!output.wanted) continue;
    char* const item = output.item(matrix);
    if (output.integer) {
      for (Stride k = 0; k < output.item_bytes / 4; ++k) reinterpret_cast<int*>(item)[k] = -1;
    } else {
      const Stride count = output.item_bytes / Stride(sizeof(T));
      for (Stride k = 0; k < count; ++k) reinterpret_cast<T*>(item)[k] = T(NAN);
    }
  }
}

}  // namespace lacli
