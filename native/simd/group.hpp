// The group of the lane route: consecutive matrices, interleaved so that each has a SIMD lane.
#pragma once

#include "core/worker.hpp"
#include "frame/reuse.hpp"
#include "simd/interleave.hpp"
#include "simd/kernels.hpp"

namespace lacli::simd {
namespace {

template <class S>
class LaneGroup : public GroupBase<S> {
 public:
  using T = Element<S>;
  using R = Real<S>;
  static constexpr int width = lane_count<S>;

  LaneKernels<S> kernels;

  // A `cheap` operation takes about as long as moving its matrices.
  LaneGroup(const Job& job, Arena& arena, std::int64_t first, int count, bool cheap)
      : GroupBase<S>(job, arena, 0),
        kernels{{arena}, {}},
        first_(first),
        count_(count),
        cheap_(cheap) {}

  template <class Entry>
  LACLI_INLINE Matrix<Entry> matrix(int rows, int cols) {
    return this->arena.template row_major<Entry>(rows, cols);
  }
  LACLI_INLINE Matrix<S> result(int, int rows, int cols) { return matrix<S>(rows, cols); }

  template <class Entry>
  void load(int position, Matrix<Entry> a) {
    const Input& input = this->job.inputs[position];
    if (input.in_lanes) {
      const Stride next = input.shared ? 0 : native_width<S> * input.item_bytes;
      copy_from_tile(input.item(first_), next, a);
      if (count_ < width) repeat_lane(a, count_ - 1);
      return;
    }
    const T* sources[width];
    interleave(sources, locate(input, sources), a);
  }

  LACLI_INLINE bool can_load_part(int position, Matrix<S> a, Part part) const {
    if (this->job.inputs[position].in_lanes) return false;
    return part == Part::all ? moves_in_lines(a) : !is_complex<S> && a.cols >= least_triangle;
  }

  R load_part(int position, Matrix<S> a, Part part) {
    const T* sources[width];
    const Input& input = this->job.inputs[position];
    Lookahead ahead = locate(input, sources);
    if (part != Part::all && can_fetch_while_storing(input)) ahead = {}, deferred_ = &input;
    return interleave_part(sources, ahead, a, part);
  }

  LACLI_INLINE void announce(int slot) {
    const Output& output = this->job.outputs[slot];
    const Stride bytes = width * output.item_bytes;
    if (!output.wanted || output.in_lanes || bytes > most_announced_bytes) return;
    // The start was fetched with the group before, or it would come too late.
    const Lookahead ahead = Lookahead::of(bytes, true, cheap_);
    kernels.output = Prefetcher(output.item(first_), ahead.near ? near_lead_bytes : lead_bytes,
                                bytes, ahead.near);
    announced_ = slot;
  }

  template <class Entry>
  void store(int slot, Matrix<Entry> a, Part part = Part::all) {
    const Output& output = this->job.outputs[slot];
    if (!output.wanted) return;
    if (part != Part::all && (output.in_lanes || a.cols < least_stored_triangle)) {
      zero_lower(part == Part::lower ? a.transposed() : a);
      part = Part::all;
    }
    if (output.in_lanes) {
      const Stride next = native_width<S> * output.item_bytes;
      this->poison = this->poison + copy_to_tile(a, output.item(first_), next);
      return;
    }
    T* targets[width];
    locate(output, true, targets);
    Lookahead ahead =
        slot == announced_ ? Lookahead{} : Lookahead::of(width * output.item_bytes, true, cheap_);
    if (slot == announced_ && deferred_) {
      const auto next = std::uintptr_t(deferred_->item(first_ + width));
      ahead = {Stride(next - std::uintptr_t(output.item(first_))), true};
    }
    this->poison = this->poison + deinterleave(a, targets, ahead, part);
  }

  void store_indices(int slot, Vector<R> x) {
    const Output& output = this->job.outputs[slot];
    if (!output.integer) return store(slot, as_row(x));
    auto* target = reinterpret_cast<std::int32_t*>(output.item(first_));
    const int size = x.size;
    for (int i = 0; i < size; ++i) {
      std::int32_t values[width];
      LACLI_UNROLL
      for (int l = 0; l < width; l += native_width<S>) {
        reinterpret_cast<Pack<T>&>(lane(x[i], l)).store_integers(values + l);
      }
      if (count_ == width) {
        LACLI_UNROLL
        for (int l = 0; l < width; ++l) target[l * size + i] = values[l];
      } else {
        for (int l = 0; l < count_; ++l) target[l * size + i] = values[l];
      }
    }
  }

  template <class Entry>
  void save(Stride offset, Matrix<Entry> a) {
    Output records = this->job.outputs[Job::saved_factors];
    records.data += offset;
    T* targets[width];
    locate(records, true, targets);
    deinterleave(a, targets, {});
  }

  template <class Entry>
  void recall(Stride offset, Matrix<Entry> a) {
    Input records = this->job.inputs[Job::recalled_factors];
    records.data += offset;
    const T* sources[width];
    locate(records, false, sources);
    interleave(sources, {}, a);
  }

  template <class Operation>
  LACLI_INLINE void finish(Worker& worker) {
    const R codes = this->template final_info<Operation>();
    std::int32_t* const info = this->job.info + first_;
    if (count_ == width && !any_lane(codes != R(0) || this->contradicted)) {
      memset(info, 0, width * sizeof *info);
      return;
    }
    const R contradicted = select(this->contradicted, R(1), R(0));
    for (int l = 0; l < count_; ++l) {
      info[l] = std::int32_t(lane(codes, l));
      if (info[l] == info::retry) {
        ++worker.tally.retries;
        continue;
      }
      if (lane(contradicted, l) != 0) worker.note_contradiction(first_ + l);
      worker.tally.doubts += info[l] == info::doubtful;
      if (is_failure<Operation>(info[l])) fill_failure<T>(this->job, first_ + l);
    }
  }

 private:
  // Below these orders, rows are quicker to load and to store as one, zeros and all.
  static constexpr int least_triangle = 12, least_stored_triangle = 20;
  // More would push the workspace out of the cache.
  static constexpr Stride most_announced_bytes = 1 << 18;

  // Loading a triangle is too brief to fetch the next group's matrices, and the memory would rest
  // while a result that was announced is stored. So that store fetches them, if it is as long.
  LACLI_INLINE bool can_fetch_while_storing(const Input& input) const {
    const Output& output = this->job.outputs[0];
    const Stride bytes = width * input.item_bytes;
    return bytes > small_group_bytes && bytes <= most_announced_bytes && !input.index &&
           !input.shared && first_ + width < this->job.count && output.wanted && !output.in_lanes &&
           output.item_bytes == input.item_bytes;
  }

  // Spare lanes repeat the last matrix, and write the same bits to the same place.
  LACLI_INLINE std::int64_t matrix_of(int l) const { return first_ + least(l, count_ - 1); }

  template <class Array, class Pointer>
  LACLI_INLINE void locate(const Array& array, bool consecutive, Pointer (&items)[width]) const {
    if (consecutive && count_ == width) {
      auto* item = array.item(first_);
      LACLI_UNROLL
      for (int l = 0; l < width; ++l, item += array.item_bytes)
        items[l] = reinterpret_cast<Pointer>(item);
    } else {
      for (int l = 0; l < width; ++l)
        items[l] = reinterpret_cast<Pointer>(array.item(matrix_of(l)));
    }
  }

  LACLI_INLINE Lookahead locate(const Input& input, const T* (&items)[width]) const {
    const bool consecutive = !input.index && !input.shared;
    locate(input, consecutive, items);
    return Lookahead::of(width * input.item_bytes, consecutive, cheap_);
  }

  std::int64_t first_;
  int count_, announced_ = -1;
  bool cheap_;
  const Input* deferred_ = nullptr;
};

}  // namespace
}  // namespace lacli::simd
