// Where the sweeps of real rotations of a QR iteration go. A sweep turns neighbouring columns, from
// `first` on. A log has begin_sweep(first), add(rotation) and flush(), which ends it.
#pragma once

#include "algorithms/givens.hpp"
#include "algorithms/window.hpp"

namespace lacli {

// Applies each rotation at once to Z, which starts as the identity. For a GPU thread.
template <class R>
class RotationProduct {
 public:
  using Target = Matrix<R>;

  LACLI_INLINE RotationProduct(Arena&, Matrix<R> z) : z_(z) {
    if (z) set_identity(z);
  }
  LACLI_INLINE void begin_sweep(int first) { column_ = first; }
  LACLI_INLINE void add(Rotation<R> rotation) {
    if (z_) rotation.apply_to_columns(z_.from(0, column_++));
  }
  LACLI_INLINE void flush() {}

 private:
  Matrix<R> z_;
  int column_ = 0;
};

// The sweeps on a matrix of order n, kept in case their product is needed.
template <class R>
class SweepTape {
 public:
  struct Sweep {
    int first;
    Rotation<R>*begin, *end;
  };

  // An iteration makes at most two sweeps before it counts one.
  LACLI_INLINE SweepTape(Arena& arena, int n)
      : arena_(arena), n_(n), sweeps_(arena.take<Sweep>(2 * sweep_limit(n) + 1)) {}

  // Ends the last sweep at `end`, and returns the room for the next.
  LACLI_INLINE Rotation<R>* open(int first, Rotation<R>* end) {
    close(end);
    if (limit_ - end < n_) end = arena_.take<Rotation<R>>(8 * n_), limit_ = end + 8 * n_;
    return (sweeps_[count_++] = {first, end, end}).begin;
  }
  LACLI_INLINE void close(Rotation<R>* end) {
    if (count_) sweeps_[count_ - 1].end = end;
  }

  // Z = their product. Several sweeps run over a few rows at a time, which stay in the cache.
  LACLI_KERNEL void multiply_out(Matrix<R> z) const {
    constexpr int at_once = 16;
    set_identity(z);
    for (int done = 0; done < count_; done += at_once) {
      for_strips<strip_width<R>>(0, z.rows, [&](auto height, int top) LACLI_LAMBDA {
        for (int s = done; s < least(done + at_once, count_); ++s) {
          const auto [first, begin, end] = sweeps_[s];
          // Each sweep fills one more subdiagonal of the identity; below it there is nothing to
          // turn.
          const int skipped = greatest(0, top - s - 1 - first);
          if (skipped < end - begin)
            run<height.value>(begin + skipped, end, z.from(top, first + skipped));
        }
      });
    }
  }

 private:
  // The column that two consecutive rotations share stays in registers.
  template <int Rows>
  LACLI_INLINE static void run(const Rotation<R>* next, const Rotation<R>* end, Matrix<R> z) {
    Tile<R, Rows, 1> carried;
    carried.load(z);
    for (; next != end; ++next, z.data = z.at(0, 1)) {
      const Rotation<R> rotation = *next;
      carried.each([&](R& x, int i, int) LACLI_LAMBDA {
        R y = z(i, 1);
        rotation.apply(x, y);
        z(i, 0) = x;
        x = y;
      });
    }
    carried.store(z);
  }

  Arena& arena_;
  int n_, count_ = 0;
  Sweep* sweeps_;
  Rotation<R>* limit_ = nullptr;
};

// Writes to a tape, if there is one. For SIMD lanes.
template <class R>
class SweepRecorder {
 public:
  using Target = SweepTape<R>*;

  LACLI_INLINE SweepRecorder(Arena&, Target tape) : tape_(tape) {}
  LACLI_INLINE void begin_sweep(int first) {
    if (tape_) next_ = tape_->open(first, next_);
  }
  LACLI_INLINE void add(Rotation<R> rotation) {
    if (next_) *next_++ = rotation;
  }
  LACLI_INLINE void flush() {
    if (tape_) tape_->close(next_);
  }

 private:
  Target tape_;
  Rotation<R>* next_ = nullptr;
};

}  // namespace lacli
