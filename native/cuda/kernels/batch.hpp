// The same view of every matrix of the session. A vector is one row, and a number is 1×1.
#pragma once

#include <concepts>

#include "core/matrix.hpp"
#include "cuda/runtime/session.hpp"

namespace lacli::cuda {

template <class S>
struct Batch {
  S* data = nullptr;
  int rows = 0, cols = 0;
  // `step` leads from one matrix to the next.
  Stride down = 0, right = 0, step = 0;

  Batch() = default;
  Batch(S* data, int rows, int cols, Stride down, Stride right, Stride step)
      : data(data), rows(rows), cols(cols), down(down), right(right), step(step) {}
  // From a frame's matrix, vector or number; see batch/lanes.hpp.
  template <class View>
    requires std::same_as<decltype(batch(std::declval<View>())), Batch>
  Batch(const View& view) : Batch(batch(view)) {}

  static Batch row_major(int rows, int cols) {
    Session& session = Session::current();
    const Stride size = sizeof(S), step = size * rows * cols;
    S* const data = reinterpret_cast<S*>(session.allocate(step * session.count));
    return {data, rows, cols, size * cols, size, step};
  }
  static Batch column_major(int rows, int cols) { return row_major(cols, rows).transposed(); }
  static Batch vectors(int size) { return row_major(1, size); }

  LACLI_INLINE explicit operator bool() const { return data != nullptr; }
  LACLI_INLINE Matrix<S> operator[](int lane) const {
    return {advance(data, lane * step), rows, cols, down, right};
  }
  LACLI_INLINE S& operator()(int lane, int i, int j) const { return (*this)[lane](i, j); }
  LACLI_INLINE Vector<S> vector(int lane) const { return (*this)[lane].row(0); }
  LACLI_INLINE S& number(int lane) const { return *advance(data, lane * step); }

  Batch block(int i, int j, int height, int width) const {
    return like((*this)[0].block(i, j, height, width));
  }
  Batch from(int i, int j) const { return like((*this)[0].from(i, j)); }
  Batch columns(int j, int width) const { return block(0, j, rows, width); }
  Batch diagonal() const { return like(as_row((*this)[0].diagonal())); }
  Batch transposed() const { return like((*this)[0].transposed()); }
  Batch rows_reversed() const { return like((*this)[0].rows_reversed()); }
  Batch reversed() const { return like((*this)[0].reversed()); }

 private:
  Batch like(const Matrix<S>& a) const { return {a.data, a.rows, a.cols, a.down, a.right, step}; }
};

// A struct of kernels is compiled once for each dtype, in the .cu file of its name.
#define LACLI_FOR_EACH_DTYPE(Kernels)      \
  template struct Kernels<float>;          \
  template struct Kernels<double>;         \
  template struct Kernels<Complex<float>>; \
  template struct Kernels<Complex<double>>;

}  // namespace lacli::cuda
