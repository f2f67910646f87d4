// A matrix in shared memory, and the loops of a squad over it.
#pragma once

#include "algorithms/tiles.hpp"
#include "core/arena.hpp"
#include "cuda/squads/squad.cuh"

namespace lacli::cuda::squad {

// A Matrix with addresses of 32 bits, which the compiler knows to be shared. Its pitch is odd, so a
// row or a column is spread over the banks. A diagonal is not: at a pitch of 31 it lies in one
// bank, and its threads take turns. So in a loop, the threads should stand along a row or a column.
template <class N>
struct Sheet {
  int address, rows, cols, down, right;

  // The view has entries of the size of an N.
  template <class S>
  __device__ static Sheet of(const Matrix<S>& a) {
    return {shared_address(a.data), a.rows, a.cols, int(a.down), int(a.right)};
  }

  __device__ static N& at(int address) { return *shared_pointer<N>(address); }
  __device__ N& operator()(int i, int j) const { return at(address + i * down + j * right); }

  __device__ Sheet block(int i, int j, int height, int width) const {
    return {address + i * down + j * right, height, width, down, right};
  }
  __device__ Sheet from(int i, int j) const { return block(i, j, rows - i, cols - j); }
  __device__ Sheet transposed() const { return {address, cols, rows, right, down}; }
  __device__ Sheet rows_reversed() const {
    return {address + (rows - 1) * down, rows, cols, -down, right};
  }
  __device__ Sheet cols_reversed() const { return transposed().rows_reversed().transposed(); }
  __device__ Sheet<Real<N>> real_parts() const { return {address, rows, cols, down, right}; }

  // For the algorithms of one thread.
  __device__ Matrix<N> matrix() const { return {&at(address), rows, cols, down, right}; }
};

// Workspace that begins at a multiple of 16 bytes.
template <class X>
struct Strip {
  int address;

  // A kernel takes it from a copy of the arena, which gives it back.
  __device__ static Strip take(Arena& arena, int count) {
    return {shared_address(arena.take<Run<char, 16>>(divide_up(count * int(sizeof(X)), 16)))};
  }

  __device__ X& operator[](int k) const { return *shared_pointer<X>(address + k * int(sizeof(X))); }
  // `first` is a multiple of Count.
  template <int Count>
  __device__ Run<X, Count> run(Size<Count>, int first) const {
    return *shared_pointer<Run<X, Count>>(address + first * int(sizeof(X)));
  }
};

// Calls body(Size<N>, first) over begin..end, four at a time. The compiler cannot move a read ahead
// of an earlier write, so a body reads all of its entries first.
template <class Body>
__device__ inline void in_fours(int begin, int end, Body body) {
  int first = begin;
#pragma unroll 1
  for (; first + 4 <= end; first += 4) body(Size<4>{}, first);
  if (first + 2 <= end) body(Size<2>{}, first), first += 2;
  if (first < end) body(Size<1>{}, first);
}

// Calls use(i, read(i)) for i in begin..end.
template <class Read, class Use>
__device__ inline void each(int begin, int end, Read read, Use use) {
  in_fours(begin, end, [&](auto count, int first) {
    decltype(read(0)) values[count.value];
    LACLI_FOR (k, 0, count.value) values[k] = read(first + k);
    LACLI_FOR (k, 0, count.value) use(first + k, values[k]);
  });
}

// Calls body(j) for the j < count that fall to this thread.
template <class Body>
__device__ inline void share(int count, Body body) {
#pragma unroll 1
  for (int j = rank(); j < count; j += size()) body(j);
}

// The same between two syncs, for a body that writes.
template <class Body>
__device__ inline void share_writes(int count, Body body) {
  sync();
  share(count, body);
  sync();
}

// With no more rows than columns, so that all threads have one.
template <class N>
__device__ inline Sheet<N> lying(Sheet<N> a) {
  return a.rows > a.cols ? a.transposed() : a;
}

// a(i, j) = value(i, j)
template <class N, class Value>
__device__ inline void assign(Sheet<N> a, Value value) {
  share_writes(a.cols, [&](int j) {
    each(0, a.rows, [&](int i) { return value(i, j); }, [&](int i, N x) { a(i, j) = x; });
  });
}

// x = change(x) for every entry.
template <class N, class Change>
__device__ inline void change_entries(Sheet<N> a, Change change) {
  a = lying(a);
  assign(a, [&](int i, int j) { return change(a(i, j)); });
}

// Calls see(x) on this thread's part of the entries.
template <class N, class See>
__device__ inline void see_entries(Sheet<N> a, See see) {
  a = lying(a);
  share(a.cols,
        [&](int j) { each(0, a.rows, [&](int i) { return a(i, j); }, [&](int, N x) { see(x); }); });
}

// Calls use(the entry of `outside`, read(entry of A)) on this thread's part, for a row-major array
// in global memory. Neighbouring threads take neighbouring entries of it, unless it is narrow.
template <class N, class Outside, class Read, class Use>
__device__ inline void pair_with(Sheet<N> a, Outside* outside, Read read, Use use) {
  int down = a.cols, right = 1;
  if (4 * a.cols <= a.rows) a = a.transposed(), exchange(down, right);
  share(a.cols, [&](int j) {
    Outside* next = outside + j * right;
    each(
        0, a.rows, [&](int i) { return read(a(i, j)); },
        [&](int, auto x) { use(*next, x), next += down; });
  });
}

}  // namespace lacli::cuda::squad
