// The steps of a formula that run together, as plain data. lacli/formulas/listing.py makes them.
//
// They run on a *tile* of items, whose values lie in one piece of memory. On the lanes a tile is a
// few groups, and each real number of a value is a vector. Around LAPACK it is one item.
#pragma once

#include "core/worker.hpp"

namespace lacli {

// Nested loops over up to four views, innermost first. View 0 is the result.
struct Loops {
  static constexpr int most = 7, views = 4;

  int depth = 0;
  std::int64_t extents[most] = {1, 1, 1, 1, 1, 1, 1};
  Stride strides[views][most] = {};
};

struct Starts {
  char* of[Loops::views];
};

// Does the innermost loops: two of a map, three of a fold and four of a product.
using LoopKernel = void (*)(const Loops& loops, const Starts& starts, Worker& worker);

// C = A B. The loops go along the sum, a row of C, a column of C and the groups.
template <class A, class S>
struct ProductViews {
  Matrix<A> a;
  Matrix<S> b, c;

  LACLI_INLINE ProductViews(const Loops& loops, const Starts& starts)
      : a(view<A>(loops, starts, 1, 2, 0)),
        b(view<S>(loops, starts, 2, 0, 1)),
        c(view<S>(loops, starts, 0, 2, 1)) {}

 private:
  template <class X>
  LACLI_INLINE static Matrix<X> view(const Loops& loops, const Starts& starts, int which, int down,
                                     int right) {
    return {reinterpret_cast<X*>(starts.of[which]), int(loops.extents[down]),
            int(loops.extents[right]), loops.strides[which][down], loops.strides[which][right]};
  }
};

struct Step {
  enum Kind { load, store, map, fold, product, call } kind;
  // Its place in the formula. Of an item's failures, that with the least order stands. A store
  // without an order lets NaN and infinity pass.
  int order = -1;

  // In bytes from the start of the tile or, around LAPACK, from that of an item of these sources.
  Stride offsets[Loops::views] = {};
  int sources[Loops::views] = {-1, -1, -1, -1};
  Loops loops;
  LoopKernel kernel = nullptr;
  // How many real numbers make an entry of each view; 0 if there is no such view.
  int parts[Loops::views] = {};

  // Of a load or a store: which source or target, and how many real numbers an item has.
  int array = 0;
  std::int64_t reals = 0;

  // Of a call. Each array of its job is a source or a target, or else lies at an offset.
  struct Place {
    int array = -1;
    Stride offset = 0;
  };
  Driver driver = nullptr;
  Job job;
  Place inputs[Job::max_inputs + 1], outputs[Job::max_outputs];
  bool wide = false, in_place = false, takes_singular = false;
};

struct Stage {
  const Step* steps;
  // The first steps load what all items share, once for each thread.
  int shared_steps, step_count;
  bool in_lanes, single_precision;
  int tile_items;
  std::size_t tile_bytes;
  const Input* sources;
  const Output* targets;
};

// values[outer][length][inner] are added along their middle axis to totals[outer][inner].
struct Summation {
  // See formulas/digits.hpp.
  struct Total {
    static constexpr int digit_count = 4;
    std::int64_t top, digits[digit_count];
  };

  const void* values;
  Total* totals;
  std::int64_t outer, length, inner;
  bool single_precision;
};

// Each instruction set exports a function `lacli_formulas`, which fills this in.
struct FormulaKernels {
  // A kernel by its name and the kinds of its operands, as in "multiply cr"; null if there is none.
  LoopKernel (*find)(const char* name, bool single_precision, bool in_lanes);
  void (*run)(const Stage& stage, std::int64_t begin, std::int64_t end, Worker& worker);
  // A summation is done in pieces, which threads may take in any order.
  std::int64_t (*count_pieces)(const Summation& summation);
  void (*add_pieces)(const Summation& summation, std::int64_t begin, std::int64_t end);
};

}  // namespace lacli
