// What a shortcut works on: full lanes of consecutive items, of a size that it knows.
#pragma once

#include "core/job.hpp"
#include "simd/tiny/items.hpp"

namespace lacli::simd::tiny {

template <class S>
class TinyGroup {
 public:
  using R = Real<S>;

  LACLI_INLINE TinyGroup(const Job& job, std::int64_t first) : job_(job), first_(first) {}

  LACLI_INLINE bool wants(int slot) const { return job_.outputs[slot].wanted; }
  LACLI_INLINE int cols(int input) const { return job_.inputs[input].cols; }

  template <int Rows, int Cols = Rows>
  LACLI_INLINE Fixed<S, Rows, Cols> load(int position) const {
    constexpr int count = Rows * Cols * parts<S>;
    const Input& input = job_.inputs[position];
    Fixed<S, Rows, Cols> a;
    LACLI_FOR (vector, 0, vectors) {
      const char* const from = input.data + (first_ + vector * P::width) * count * sizeof(T);
      P x[count];
      if (input.in_lanes) {
        LACLI_FOR (k, 0, count) x[k] = reinterpret_cast<const P*>(from)[k];
      } else {
        Items<T, count>::load(from, x);
      }
      LACLI_FOR (k, 0, count) number(a, k, vector) = x[k];
    }
    return a;
  }

  // If it is wanted. Nothing is checked to be finite. Adding zero turns -0 into 0, as in every
  // store.
  template <class Entry, int Rows, int Cols>
  LACLI_INLINE void store(int slot, Fixed<Entry, Rows, Cols> a) const {
    constexpr int count = Rows * Cols * parts<Entry>;
    const Output& output = job_.outputs[slot];
    if (!output.wanted) return;
    LACLI_FOR (vector, 0, vectors) {
      char* const to = output.data + (first_ + vector * P::width) * count * sizeof(T);
      P x[count];
      LACLI_FOR (k, 0, count) x[k] = number(a, k, vector) + P(0);
      if (output.in_lanes) {
        LACLI_FOR (k, 0, count) reinterpret_cast<P*>(to)[k] = x[k];
      } else {
        Items<T, count>::store(x, to);
      }
    }
  }

  template <class Entry>
  LACLI_INLINE void store_number(int slot, Entry x) const {
    Fixed<Entry, 1> a;
    a[0] = x;
    store(slot, a);
  }

  // Only for codes whose results are valid.
  LACLI_INLINE void store_info(R codes) const { codes.store_integers(job_.info + first_); }

  template <int N>
  LACLI_INLINE void store_indices(int slot, Fixed<R, 1, N> x) const {
    typedef std::int32_t Integers __attribute__((vector_size(4 * P::width)));
    const Output& output = job_.outputs[slot];
    if (!output.integer) return store(slot, x);
    LACLI_FOR (vector, 0, vectors) {
      Integers integers[N];
      LACLI_FOR (k, 0, N) integers[k] = __builtin_convertvector(number(x, k, vector).v, Integers);
      store_zipped(integers, output.data + (first_ + vector * P::width) * N * 4);
    }
  }

 private:
  using T = Element<S>;
  using P = Pack<T>;
  static constexpr int vectors = R::width / P::width;
  template <class Entry>
  static constexpr int parts = is_complex<Entry> ? 2 : 1;

  // One native vector of the k-th real number of a matrix.
  template <class Entry, int Rows, int Cols>
  LACLI_INLINE static P& number(Fixed<Entry, Rows, Cols>& a, int k, int vector) {
    Entry& entry = a(k / parts<Entry> / Cols, k / parts<Entry> % Cols);
    R* part;
    if constexpr (is_complex<Entry>) {
      part = k % 2 ? &entry.im : &entry.re;
    } else {
      part = &entry;
    }
    if constexpr (vectors == 2) {
      return vector ? part->hi : part->lo;
    } else {
      return *part;
    }
  }

  const Job& job_;
  std::int64_t first_;
};

}  // namespace lacli::simd::tiny
