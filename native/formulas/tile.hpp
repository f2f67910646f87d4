// Runs the steps of a stage on one tile of items after another.
#pragma once

#include <algorithm>
#include <utility>

#include "core/runs.hpp"
#include "core/stage.hpp"
#include "formulas/verdicts.hpp"
#include "simd/interleave.hpp"

namespace lacli::formulas {

template <class T>
class Tile {
 public:
  Tile(const Stage& stage, Worker& worker)
      : stage_(stage), worker_(worker), verdicts_(stage.tile_items) {
    bool fresh;
    memory_ = worker.tile(stage.tile_bytes, fresh);
    // What earlier work left there could be subnormal, and slow down the spare lanes.
    if (fresh && stage.in_lanes) memset(memory_, 0, stage.tile_bytes);
    for (int k = 0; fresh && k < stage.shared_steps; ++k) load(stage.steps[k]);
  }

  void run(std::int64_t first, int count) {
    first_ = first, count_ = count;
    for (int k = stage_.shared_steps; k < stage_.step_count; ++k) {
      const Step& step = stage_.steps[k];
      // clang-format off
      switch (step.kind) {
        case Step::load: load(step); break;
        case Step::store: store(step); break;
        case Step::call: call(step); break;
        default: loop(step, step.loops.depth, starts_of(step));
      }
      // clang-format on
    }
    verdicts_.report(worker_, first, count);
  }

 private:
  using P = simd::Pack<T>;
  static constexpr int width = P::width;

  Starts starts_of(const Step& step) const {
    Starts starts;
    for (int v = 0; v < Loops::views; ++v) {
      const char* const start =
          step.sources[v] < 0 ? memory_ : stage_.sources[step.sources[v]].item(first_);
      starts.of[v] = const_cast<char*>(start) + step.offsets[v];
    }
    return starts;
  }

  static int loops_of_kernel(Step::Kind kind) {
    return kind == Step::map ? 2 : kind == Step::fold ? 3 : 4;
  }

  // The loops that the kernel leaves to its caller.
  void loop(const Step& step, int depth, Starts starts) {
    const bool by_runs = step.kind == Step::map && !stage_.in_lanes;
    if (by_runs && depth <= 1) return map_run(step, starts);
    if (!by_runs && depth <= loops_of_kernel(step.kind)) {
      return step.kernel(step.loops, starts, worker_);
    }
    for (std::int64_t k = step.loops.extents[depth - 1]; k > 0; --k) {
      loop(step, depth - 1, starts);
      for (int v = 0; v < Loops::views; ++v) starts.of[v] += step.loops.strides[v][depth - 1];
    }
  }

  // The innermost loop of a map on one item. Its entries take the place of items in the lanes.
  void map_run(const Step& step, const Starts& starts) {
    constexpr int vectors = 32;
    P buffers[Loops::views][2 * vectors];
    Loops loops;
    Starts buffered;
    for (int v = 0; v < Loops::views; ++v) {
      buffered.of[v] = reinterpret_cast<char*>(buffers[v]);
      loops.strides[v][0] = step.parts[v] * sizeof(P);
    }
    for (std::int64_t done = 0; done < step.loops.extents[0]; done += vectors * width) {
      const int count = std::min<std::int64_t>(vectors * width, step.loops.extents[0] - done);
      const auto entries = [&](int v) {
        const Stride stride = step.loops.strides[v][0];
        return Vector<T>{reinterpret_cast<T*>(starts.of[v] + done * stride), count, stride};
      };
      for (int v = 1; v < Loops::views && step.parts[v]; ++v)
        move_run<true>(entries(v), step.parts[v], buffers[v]);
      loops.extents[0] = (count + width - 1) / width;
      step.kernel(loops, buffered, worker_);
      move_run<false>(entries(0), step.parts[0], buffers[0]);
    }
  }

  template <bool Into>
  static void move_run(Vector<T> x, int parts, P* lanes) {
    T* const numbers = reinterpret_cast<T*>(lanes);
    // Spare lanes get an ordinary number.
    if (Into) std::fill_n(lanes + (x.size - 1) / width * parts, parts, P(1));
    if (parts == 1 && x.stride == sizeof(T)) {
      memcpy(Into ? numbers : x.data, Into ? x.data : numbers, x.size * sizeof(T));
      return;
    }
    for (int part = 0; part < parts; ++part) {
      for (int first = 0; first < x.size; first += width) {
        const Vector<T> run{&x[first] + part, least(width, x.size - first), x.stride};
        T* const vector = numbers + first * parts + part * width;
        if (Into && x.stride == 0) {
          *reinterpret_cast<P*>(vector) = P(run[0]);
        } else {
          for (int l = 0; l < run.size; ++l) Into ? vector[l] = run[l] : run[l] = vector[l];
        }
      }
    }
  }

  Matrix<P> group_of(const Step& step, int first_item) const {
    P* const value = reinterpret_cast<P*>(memory_ + step.offsets[0]);
    return as_row(Vector<P>{value + first_item / width * step.reals, int(step.reals)});
  }

  // Spare lanes repeat the last item.
  template <class Array, class Pointer>
  void locate(const Array& array, int first_item, bool consecutive, Pointer (&items)[width]) const {
    if (consecutive && first_item + width <= count_) {
      auto* item = array.item(first_ + first_item);
      LACLI_UNROLL
      for (int l = 0; l < width; ++l, item += array.item_bytes)
        items[l] = reinterpret_cast<Pointer>(item);
      return;
    }
    LACLI_UNROLL
    for (int l = 0; l < width; ++l)
      items[l] = reinterpret_cast<Pointer>(array.item(first_ + least(first_item + l, count_ - 1)));
  }

  void load(const Step& step) {
    const Input& source = stage_.sources[step.array];
    if (!stage_.in_lanes) {
      memcpy(memory_ + step.offsets[0], source.item(first_), source.item_bytes);
      return;
    }
    const bool consecutive = !source.index && !source.shared;
    const auto ahead = simd::Lookahead::of(width * source.item_bytes, consecutive);
    for (int item = 0; item < count_; item += width) {
      const T* from[width];
      locate(source, item, consecutive, from);
      simd::interleave(from, ahead, group_of(step, item));
    }
  }

  void store(const Step& step) {
    const Output& target = stage_.targets[step.array];
    if (!stage_.in_lanes) return store_alone(step, reinterpret_cast<T*>(target.item(first_)));
    const auto ahead = simd::Lookahead::of(width * target.item_bytes, true);
    for (int item = 0; item < count_; item += width) {
      const int count = least(width, count_ - item);
      T* to[width];
      locate(target, item, true, to);
      const Matrix<P> value = group_of(step, item);
      if (count < width) simd::repeat_lane(value, count - 1);
      if (step.order < 0) {
        simd::deinterleave<P, true>(value, to, ahead);
        continue;
      }
      const P poison = simd::deinterleave(value, to, ahead);
      for (int l = 0; l < count && any_lane(poison != P(0)); ++l) {
        if (lane(poison, l) != 0) verdicts_.fail(item + l, step.order, info::not_finite);
      }
    }
  }

  void store_alone(const Step& step, T* to) {
    constexpr int piece = 4096;
    const T* const value = reinterpret_cast<const T*>(memory_ + step.offsets[0]);
    for (std::int64_t done = 0; done < step.reals; done += piece) {
      const Vector<T> x{to + done, int(std::min<std::int64_t>(piece, step.reals - done))};
      memcpy(x.data, value + done, x.size * sizeof(T));
      T largest = is_run(x) ? largest_binade_of_run(x) : 0;
      for (int k = 0; k < x.size && !is_run(x); ++k) largest = larger(largest, binade(x[k]));
      if (step.order >= 0 && largest > Limits<T>::max)
        verdicts_.fail(0, step.order, info::not_finite);
    }
  }

  void call(const Step& step) {
    if (!stage_.in_lanes && verdicts_.failed_before(0, step.order)) return;
    std::int32_t codes[Verdicts::most_items];
    Job job = step.job;
    job.count = count_, job.info = codes;
    for (int k = 0; k <= Job::max_inputs; ++k) point(job.inputs[k], step.inputs[k]);
    for (int k = 0; k < Job::max_outputs; ++k) point(job.outputs[k], step.outputs[k]);
    worker_.wide = step.wide, worker_.in_place = step.in_place;
    worker_.tally = {}, worker_.contradicted = contradicted_;
    step.driver(job, 0, count_, worker_);

    for (int item = 0; item < count_ && worker_.tally.contradictions; ++item) {
      if (std::exchange(contradicted_[item], 0)) verdicts_.contradict(item, step.order);
    }
    static constexpr std::int32_t successes[Verdicts::most_items] = {};
    if (memcmp(codes, successes, count_ * sizeof *codes) == 0) return;
    for (int item = 0; item < count_; ++item) {
      if (codes[item] == info::doubtful) {
        verdicts_.doubt(item, step.order);
      } else if (step.takes_singular ? codes[item] < 0 : codes[item] != 0) {
        verdicts_.fail(item, step.order, codes[item]);
      }
    }
  }

  void point(Input& input, Step::Place place) const {
    if (place.array < 0) {
      if (input.item_bytes) input.data = memory_ + place.offset;
      return;
    }
    const Input& source = stage_.sources[place.array];
    input.data = source.index ? source.data : source.item(first_);
    input.index = source.index ? source.index + first_ : nullptr;
    input.shared = source.shared, input.item_bytes = source.item_bytes;
  }

  void point(Output& output, Step::Place place) const {
    if (place.array >= 0) output = stage_.targets[place.array];
    output.data = place.array < 0 ? memory_ + place.offset : output.item(first_);
  }

  const Stage& stage_;
  Worker& worker_;
  char* memory_;
  std::int64_t first_ = 0;
  int count_ = width;
  std::uint8_t contradicted_[Verdicts::most_items] = {};
  Verdicts verdicts_;
};

}  // namespace lacli::formulas
