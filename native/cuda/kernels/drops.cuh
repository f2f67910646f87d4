// Entry by entry over several matrices of one shape. A scan would spend most of its time on their
// addresses, so here a thread takes a drop, a few entries down one column, and finds only the
// first.
#pragma once

#include "algorithms/tiles.hpp"
#include "cuda/kernels/grid.cuh"
#include "cuda/kernels/instructions.cuh"

namespace lacli::cuda {

struct Drop {
  static constexpr int depth = 4;
  template <class S>
  using Entries = Run<S, depth>;

  // `rows` are left from `top` on.
  int lane, top, column, rows;

  // With zeros beyond the last row.
  template <class S>
  __device__ Entries<S> read(const Batch<S>& a) const {
    Entries<S> x;
    S* const first = &a(lane, top, column);
    LACLI_FOR (k, 0, depth) x[k] = k < rows ? *advance(first, k * a.down) : constant<S>(0);
    return x;
  }

  template <class S>
  __device__ void write(const Entries<S>& x, const Batch<S>& a) const {
    S* const first = &a(lane, top, column);
    LACLI_FOR (k, 0, depth) {
      if (k < rows) *advance(first, k * a.down) = x[k];
    }
  }
};

template <class Body>
struct EachDrop {
  Body body;
  int rows, cols;

  __device__ void operator()(int lane, int place) const {
    const int top = place / cols * Drop::depth;
    body(Drop{lane, top, place % cols, rows - top});
  }
};

// A thread for body(drop). Neighbours take the next columns, so A had best run along its rows.
template <class S, class Body>
void each_drop(const char* name, Batch<S> a, Body body) {
  each_index(name, divide_up(a.rows, Drop::depth) * a.cols, EachDrop<Body>{body, a.rows, a.cols});
}

}  // namespace lacli::cuda
