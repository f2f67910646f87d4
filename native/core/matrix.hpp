// Views of vectors and matrices. Transposing, reversing and slicing move no data, so one kernel
// serves upper and lower, left and right. A view without data stands for "not wanted".
#pragma once

#include <cstddef>

#include "core/scalar.hpp"

namespace lacli {

// Strides are in bytes: that saves a shift in every address.
using Stride = std::ptrdiff_t;

template <class S>
LACLI_INLINE S* advance(S* pointer, Stride bytes) {
  return reinterpret_cast<S*>(reinterpret_cast<char*>(pointer) + bytes);
}

// Whether one scalar stands for a whole batch on a GPU, where every step on an entry is a step of
// its own (cuda/batch/lanes.hpp). A loop over entries would be right there, and far too slow.
template <class S>
constexpr bool is_whole_batch = false;

// Whether several GPU threads run the frame of one matrix, and all hold this scalar
// (cuda/squads/uniform.cuh). In a loop over entries they would get in each other's way.
template <class S>
constexpr bool is_in_squad = false;

// So for both, [] and () refuse to compile, and a loop needs a twin; `entry` is for the few that do
// not, and `put` writes one.
template <class S>
constexpr bool needs_twins = is_whole_batch<S> || is_in_squad<S>;

template <class S>
LACLI_INLINE void put(S& entry, const S& value) {
  entry = value;
}

template <class S>
struct Vector {
  S* data = nullptr;
  int size = 0;
  Stride stride = sizeof(S);

  Vector() = default;
  LACLI_INLINE Vector(S* data, int size, Stride stride = sizeof(S))
      : data(data), size(size), stride(stride) {}
  LACLI_COPY_BY_FIELD(Vector, Vector(other.data, other.size, other.stride))

  LACLI_INLINE S& entry(int i) const { return *advance(data, i * stride); }
  LACLI_INLINE S& operator[](int i) const {
    static_assert(!needs_twins<S>, "this loop needs a twin in cuda/batch/ or cuda/squads/");
    return entry(i);
  }
  LACLI_INLINE Vector slice(int start, int count) const {
    return {advance(data, start * stride), count, stride};
  }
  LACLI_INLINE Vector from(int start) const { return slice(start, size - start); }
  LACLI_INLINE Vector reversed() const {
    return {advance(data, (size - 1) * stride), size, -stride};
  }
};

template <class S>
struct Matrix {
  S* data = nullptr;
  int rows = 0, cols = 0;
  Stride down = 0, right = 0;

  Matrix() = default;
  LACLI_INLINE Matrix(S* data, int rows, int cols, Stride down, Stride right)
      : data(data), rows(rows), cols(cols), down(down), right(right) {}
  LACLI_COPY_BY_FIELD(Matrix, Matrix(other.data, other.rows, other.cols, other.down, other.right))

  LACLI_INLINE explicit operator bool() const { return data != nullptr; }
  LACLI_INLINE S* at(int i, int j) const { return advance(data, i * down + j * right); }
  LACLI_INLINE S& entry(int i, int j) const { return *at(i, j); }
  LACLI_INLINE S& operator()(int i, int j) const {
    static_assert(!needs_twins<S>, "this loop needs a twin in cuda/batch/ or cuda/squads/");
    return entry(i, j);
  }

  LACLI_INLINE Matrix block(int i, int j, int height, int width) const {
    return {at(i, j), height, width, down, right};
  }
  // The trailing block whose first entry is (i, j).
  LACLI_INLINE Matrix from(int i, int j) const { return block(i, j, rows - i, cols - j); }
  LACLI_INLINE Matrix columns(int j, int width) const { return block(0, j, rows, width); }
  LACLI_INLINE Vector<S> row(int i) const { return {at(i, 0), cols, right}; }
  LACLI_INLINE Vector<S> col(int j) const { return {at(0, j), rows, down}; }
  LACLI_INLINE Vector<S> diagonal() const {
    return {data, rows < cols ? rows : cols, down + right};
  }

  LACLI_INLINE Matrix transposed() const { return {data, cols, rows, right, down}; }
  LACLI_INLINE Matrix rows_reversed() const { return {at(rows - 1, 0), rows, cols, -down, right}; }
  LACLI_INLINE Matrix cols_reversed() const { return {at(0, cols - 1), rows, cols, down, -right}; }
  // Reversing both axes exchanges the upper and the lower triangle of a square matrix.
  LACLI_INLINE Matrix reversed() const { return rows_reversed().cols_reversed(); }

  LACLI_INLINE bool is_dense() const {
    return (cols == 1 || right == Stride(sizeof(S))) &&
           (rows == 1 || down == cols * Stride(sizeof(S)));
  }
  // Whether a walk along rows is the one that follows memory.
  LACLI_INLINE bool runs_along_rows() const { return right * right <= down * down; }
};

template <class S>
LACLI_INLINE Matrix<S> as_row(Vector<S> x) {
  return {x.data, 1, x.size, x.size * x.stride, x.stride};
}
template <class S>
LACLI_INLINE Matrix<S> as_column(Vector<S> x) {
  return as_row(x).transposed();
}

LACLI_INLINE int least(int a, int b) { return a < b ? a : b; }
LACLI_INLINE int greatest(int a, int b) { return a > b ? a : b; }

template <class S>
LACLI_INLINE void exchange(S& a, S& b) {
  const S held = a;
  a = b;
  b = held;
}

// Calls visit(entry) on every entry, in the order of memory.
template <class S, class Visit>
LACLI_INLINE void for_entries(Matrix<S> a, Visit visit) {
  if (!a.runs_along_rows()) a = a.transposed();
  for (int i = 0; i < a.rows; ++i) {
    for (int j = 0; j < a.cols; ++j) visit(a(i, j));
  }
}

// Calls visit(entry) on every entry (i, j) with i - j ≥ first_subdiagonal, in the order of memory.
template <class S, class Visit>
LACLI_INLINE void for_lower_entries(Matrix<S> a, int first_subdiagonal, Visit visit) {
  if (a.runs_along_rows()) {
    for (int i = first_subdiagonal; i < a.rows; ++i) {
      const int end = least(a.cols, i - first_subdiagonal + 1);
      for (int j = 0; j < end; ++j) visit(a(i, j));
    }
  } else {
    for (int j = 0; j < a.cols; ++j) {
      for (int i = j + first_subdiagonal; i < a.rows; ++i) visit(a(i, j));
    }
  }
}

template <class S>
LACLI_FN void zero_lower(Matrix<S> a, int first_subdiagonal = 1) {
  for_lower_entries(a, first_subdiagonal, [](S& x) LACLI_LAMBDA { x = constant<S>(0); });
}

template <class S>
LACLI_FN void fill(Vector<S> x, Element<S> value) {
  for (int i = 0; i < x.size; ++i) x[i] = constant<S>(value);
}

template <class S>
LACLI_FN void set_identity(Matrix<S> a) {
  for_entries(a, [](S& x) LACLI_LAMBDA { x = constant<S>(0); });
  fill(a.diagonal(), 1);
}

template <class S, class Factor>
LACLI_FN void scale(Matrix<S> a, Factor factor) {
  for_entries(a, [&](S& x) LACLI_LAMBDA { x = x * factor; });
}

template <class S>
LACLI_FN void conjugate(Matrix<S> a) {
  if constexpr (is_complex<S>) for_entries(a, [](S& x) LACLI_LAMBDA { x.im = -x.im; });
}

// Copies, and makes real numbers complex if need be.
template <class From, class To>
LACLI_FN void copy(Matrix<From> from, Matrix<To> to) {
  if (!to.runs_along_rows()) from = from.transposed(), to = to.transposed();
  for (int i = 0; i < to.rows; ++i) {
    for (int j = 0; j < to.cols; ++j) to(i, j) = To(from(i, j));
  }
}

}  // namespace lacli
