// A group is the matrices that a frame works on at once, one per lane. A frame sees only this
// interface, so the same one runs on SIMD lanes, around LAPACK and on a GPU.
#pragma once

#include "core/arena.hpp"
#include "core/description.hpp"
#include "core/kernels.hpp"

namespace lacli {

// Attempts at one matrix count from 0. After this one, whatever went wrong is final.
constexpr int last_attempt = 2;

// The entries of a matrix that are read, or that are not zero. A triangle has its diagonal.
enum class Part { all, lower, upper };

template <class S>
struct GroupBase {
  using Scalar = S;
  using R = Real<S>;

  const Job& job;
  Arena& arena;
  const int attempt;
  R info = R(0);
  // NaN where a stored array is not finite.
  R poison = R(0);
  Mask<S> contradicted = no_lanes<S>();
  // Results that the user is warned of.
  Mask<S> doubted = no_lanes<S>();

  LACLI_INLINE GroupBase(const Job& job, Arena& arena, int attempt)
      : job(job), arena(arena), attempt(attempt) {}

  LACLI_INLINE int rows(int input = 0) const { return job.inputs[input].rows; }
  LACLI_INLINE int cols(int input = 0) const { return job.inputs[input].cols; }
  LACLI_INLINE bool wants(int slot) const { return job.outputs[slot].wanted; }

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
    return select(doubted && verdict == R(0), R(info::doubtful), verdict);
  }
};

template <class G, class S = typename G::Scalar, class R = Real<S>>
concept Group = std::derived_from<G, GroupBase<S>> && Kernels<decltype(G::kernels), S> &&
                requires(G group, int input, int slot, int size, Matrix<S> a, Vector<R> indices) {
                  // Workspace, laid out as the kernels like it.
                  { group.template matrix<R>(size, size) } -> std::same_as<Matrix<R>>;
                  // Row-major workspace that will be stored to the slot.
                  { group.result(slot, size, size) } -> std::same_as<Matrix<S>>;
                  group.load(input, a);
                  // Writes an array if it is wanted, and notes NaN and infinity.
                  group.store(slot, a);
                  // The same for an int32 array, whose values travel as reals.
                  group.store_indices(slot, indices);
                };

// A group whose kernels can work on the caller's arrays: `source` must not be changed, and
// `target` still has to be stored.
template <class G, class S = typename G::Scalar>
concept InPlace = Group<G> && requires(G group, int input, int slot, int size) {
  { group.source(input) } -> std::same_as<Matrix<S>>;
  { group.target(slot, size, size) } -> std::same_as<Matrix<S>>;
};

// A group that finds the largest binade of a matrix while it loads it, and can leave out a triangle
// of a real one. That may hold anything afterwards, and is stored as zeros.
template <class G, class S = typename G::Scalar>
concept LoadsParts = Group<G> && requires(G group, int input, int slot, Matrix<S> a, Part part) {
  { group.can_load_part(input, a, part) } -> std::same_as<bool>;
  { group.load_part(input, a, part) } -> std::same_as<Real<S>>;
  group.store(slot, a, part);
};

// Says that the next kernel computes this array, for a group that can prepare its memory meanwhile.
template <Group G>
LACLI_INLINE void announce_result(G& group, int slot) {
  if constexpr (requires { group.announce(slot); }) group.announce(slot);
}

// The group of one matrix, around LAPACK, to which all others leave what they cannot finish.
template <class G>
concept LastResort = Group<G> && LastResortKernels<decltype(G::kernels), typename G::Scalar>;

template <class Operation>
LACLI_INLINE bool is_failure(int code) {
  if (code == info::retry || code == info::doubtful) return false;
  return Operation::valid_when_singular ? code < 0 : code != 0;
}

// Fills the arrays of a failed matrix with NaN, and its integers with -1. Threads that share the
// work take every `step`-th entry, each from its own `first`.
template <class T>
LACLI_FN void fill_failure(const Job& job, std::int64_t matrix, int first = 0, int step = 1) {
  for (const Output& output : job.outputs) {
    if (!output.wanted || output.in_lanes) continue;
    char* const item = output.item(matrix);
    if (output.integer) {
      for (Stride k = first; k < output.item_bytes / 4; k += step)
        reinterpret_cast<int*>(item)[k] = -1;
    } else {
      const Stride count = output.item_bytes / Stride(sizeof(T));
      for (Stride k = first; k < count; k += step) reinterpret_cast<T*>(item)[k] = T(NAN);
    }
  }
}

}  // namespace lacli
