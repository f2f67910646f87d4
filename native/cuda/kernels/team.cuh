// A team is a block of threads that works on one matrix, in shared memory if the matrix fits there.
// All of its threads run the same steps and hold the same scalars; only the loops are shared out.
#pragma once

#include "cuda/kernels/grid.cuh"

namespace lacli::cuda {

LACLI_INLINE int power_of_two_above(int n) {
  int power = 1;
  while (power < n) power *= 2;
  return power;
}

// The part of a loop that one of `size` neighbouring threads takes.
struct Share {
  int rank, size;

  // Calls use(i, read(i)) for its i in begin..end. The compiler cannot move a read ahead of an
  // earlier write, so this does.
  template <class Read, class Use>
  __device__ void each(int begin, int end, Read read, Use use) const {
#pragma unroll 1
    for (int i = begin + rank; i < end; i += 4 * size) {
      decltype(read(0)) values[4];
      LACLI_UNROLL
      for (int k = 0; k < 4; ++k) {
        if (i + k * size < end) values[k] = read(i + k * size);
      }
      LACLI_UNROLL
      for (int k = 0; k < 4; ++k) {
        if (i + k * size < end) use(i + k * size, values[k]);
      }
    }
  }

  // x[i] = value(i)
  template <class S, class Value>
  __device__ void assign(Vector<S> x, Value value) const {
    each(0, x.size, value, [&](int i, S entry) { x[i] = entry; });
  }

  // Σ step(i, 0) over i < count, known to all who share. The whole warp has to call it.
  template <class S, class Step>
  __device__ S sum(int count, Step step) const {
    S total = constant<S>(0);
#pragma unroll 4
    for (int i = rank; i < count; i += size) total = step(i, total);
    return warp_sum(total, size);
  }
};

class Team : public Share {
 public:
  __device__ explicit Team(char* shared)
      : Share{int(threadIdx.x), int(blockDim.x)}, free_(shared) {}

  __device__ void sync() const { __syncthreads(); }
  // For sums that every warp takes for itself, which saves a barrier.
  __device__ Share warp() const { return {rank % warp_size, warp_size}; }

  template <class S>
  __device__ Vector<S> vector(int count) {
    S* const data = reinterpret_cast<S*>(free_);
    free_ += divide_up(count * int(sizeof(S)), 16) * 16;
    return {data, count};
  }
  // An odd pitch spreads a column over the banks, like a row.
  template <class S>
  __device__ Matrix<S> matrix(int rows, int cols) {
    return {vector<S>(rows * (cols | 1)).data, rows, cols, Stride((cols | 1) * sizeof(S)),
            sizeof(S)};
  }

  // Calls visit(i, j) on every entry, in the order of A's memory.
  template <class S, class Visit>
  __device__ void each_entry(Matrix<S> a, Visit visit) const {
    const bool along_rows = a.runs_along_rows();
    const int inner = along_rows ? a.cols : a.rows, outer = along_rows ? a.rows : a.cols;
    const int shift = least(32 - __clz(greatest(inner, 1) - 1), 31 - __clz(size));
#pragma unroll 1
    for (int k = rank & ((1 << shift) - 1); k < inner; k += 1 << shift) {
#pragma unroll 2
      for (int line = rank >> shift; line < outer; line += size >> shift) {
        visit(along_rows ? line : k, along_rows ? k : line);
      }
    }
  }
  // a(i, j) = value(i, j)
  template <class S, class Value>
  __device__ void assign_entries(Matrix<S> a, Value value) const {
    each_entry(a, [&](int i, int j) { a(i, j) = value(i, j); });
  }

  // A copy in shared memory, or A itself.
  template <class S>
  __device__ Matrix<S> stage(Matrix<S> a, bool fits) {
    if (!fits) return a;
    const Matrix<S> staged = matrix<S>(a.rows, a.cols);
    each_entry(a, [&](int i, int j) { start_copy(staged(i, j), a(i, j)); });
    finish_copies();
    sync();
    return staged;
  }
  template <class S>
  __device__ void unstage(Matrix<S> staged, Matrix<S> a) const {
    sync();
    if (staged.data != a.data) assign_entries(a, [&](int i, int j) { return staged(i, j); });
  }

  // Calls body(column, share) on each column, with as many threads on one as the team can spare. A
  // spare thread gets an empty column, so that the whole warp can sum.
  template <class S, class Body>
  __device__ void each_column(Matrix<S> a, Body body) const {
    const int wanted = 31 - __clz(size) - (32 - __clz(greatest(a.cols, 1) - 1));
    const int shift = least(greatest(wanted, size == 1024 ? 2 : 0), 5);
    // In shared memory, threads on one column take its next banks, so the next column is further
    // on.
    const bool spread = a.cols > 8 && shift < 4 && __isShared(a.data);
    const int slots = spread ? (a.cols + 15) & ~15 : a.cols;
    const Share share{rank & ((1 << shift) - 1), 1 << shift};
    for (int first = (rank & -warp_size) >> shift; first < slots; first += size >> shift) {
      const int slot = first + (rank % warp_size >> shift), turned = (slot & 15) << shift;
      const int j = spread ? (slot & ~15) | (turned & 15) | (turned >> 4) : slot;
      body(a.col(j).slice(0, j < a.cols ? a.rows : 0), j, share);
    }
  }

 private:
  char* free_;
};

// Counts the shared memory that a team will take.
struct SharedMemory {
  std::size_t bytes = 0;

  template <class S>
  void add_vector(std::size_t count) {
    bytes += divide_up(count * sizeof(S), 16) * 16;
  }
  // Adds the matrix, and returns true, if there is room for it.
  template <class S>
  bool try_matrix(int rows, int cols) {
    SharedMemory more = *this;
    more.add_vector<S>(std::size_t(rows) * (cols | 1));
    if (more.bytes > Session::current().device.shared_limit) return false;
    *this = more;
    return true;
  }
};

// A thread for every 64 entries. It depends on the shape alone, and so do the sums.
inline int team_size(int rows, int cols) {
  return power_of_two_above(
      int(std::clamp<std::int64_t>(std::int64_t(rows) * cols / 64, 32, 1024)));
}

}  // namespace lacli::cuda
