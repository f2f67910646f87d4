// Moves matrices between their own row-major storage and the lanes of a view.
#pragma once

#include "core/matrix.hpp"
#include "simd/lines.hpp"

namespace lacli::simd {

// Walks the real numbers of a dense view.
template <class R>
struct DenseCursor {
  R* position;

  LACLI_INLINE R* next() { return position++; }
  LACLI_INLINE void back(long count) { position -= count; }
};

// Walks the real numbers of any view, row by row.
template <class S>
struct StridedCursor {
  Matrix<S> a;
  S* entry = a.data;
  int remaining = a.cols;
  bool imaginary = false;

  LACLI_INLINE Real<S>* next() {
    Real<S>* const part = reinterpret_cast<Real<S>*>(entry) + imaginary;
    if constexpr (is_complex<S>) {
      imaginary = !imaginary;
      if (imaginary) return part;
    }
    entry = advance(entry, a.right);
    if (--remaining == 0) [[unlikely]] {
      entry = advance(entry, a.down - a.cols * a.right);
      remaining = a.cols;
    }
    return part;
  }
};

// Calls move(cursor, first lane, vector) for each native vector of the lane type.
template <class S, class Move>
LACLI_INLINE void for_vectors(Matrix<S> a, Move move) {
  using R = Real<S>;
  constexpr int width = Pack<Element<S>>::width;
  for (int vector = 0; vector < R::width / width; ++vector) {
    if (a.is_dense()) {
      move(DenseCursor<R>{reinterpret_cast<R*>(a.data)}, vector * width, vector);
    } else {
      move(StridedCursor<S>{a}, vector * width, vector);
    }
  }
}

template <class S>
LACLI_INLINE long real_count(Matrix<S> a) {
  return long(a.rows) * a.cols * (is_complex<S> ? 2 : 1);
}

// Called for every piece, it fetches each cache line once.
template <bool ForWriting, class T>
LACLI_INLINE void prefetch(T* const* lanes, long k, Lookahead ahead) {
  using P = Pack<std::remove_const_t<T>>;
  constexpr int share = P::width < 4 ? 1 : P::width / 4;
  if (ahead.in_order) {
    const std::uintptr_t address =
        reinterpret_cast<std::uintptr_t>(lanes[0]) + k * sizeof(P) + ahead.bytes;
    LACLI_UNROLL
    for (int l = 0; l < share; ++l)
      ahead.near ? prefetch_line<1>(address + 64 * l) : prefetch_line<2>(address + 64 * l);
    return;
  }
  const unsigned long first = static_cast<unsigned long>(k) / P::piece * share % P::width;
  LACLI_UNROLL
  for (int l = 0; l < share; ++l) {
    const std::uintptr_t address =
        reinterpret_cast<std::uintptr_t>(lanes[first + l] + k) + ahead.bytes;
    __builtin_prefetch(reinterpret_cast<const void*>(address), ForWriting, 2);
  }
}

// Calls move(k) for the pieces of `count` numbers, and returns how many that has covered. In a
// dense view the last piece overlaps the one before it, which is quicker than single numbers.
template <int Piece, class Cursor, class Move>
LACLI_INLINE long for_pieces(Cursor& cursor, long count, Move move) {
  long k = 0;
  for (; k + Piece <= count; k += Piece) move(k);
  if constexpr (requires { cursor.back(k); }) {
    if (k == count || k == 0) return k;
    cursor.back(k + Piece - count);
    move(count - Piece);
    return count;
  }
  return k;
}

// Lane l of `a` becomes the matrix at sources[l], 16 bytes at a time.
template <class S>
LACLI_INLINE void interleave_pieces(const Element<S>* const* sources, Lookahead ahead,
                                    Matrix<S> a) {
  using T = Element<S>;
  using P = Pack<T>;
  const long count = real_count(a);
  for_vectors(a, [&](auto cursor, int first, int vector) LACLI_LAMBDA {
    const T* from[P::width];
    LACLI_UNROLL
    for (int l = 0; l < P::width; ++l) from[l] = sources[first + l];
    long k = for_pieces<P::piece>(cursor, count, [&](long k) LACLI_LAMBDA {
      P x[P::piece];
      prefetch<false>(sources + first, k, ahead);
      P::load(from, k, x);
      LACLI_UNROLL
      for (int p = 0; p < P::piece; ++p) {
        reinterpret_cast<P*>(cursor.next())[vector] = x[p];
      }
    });
    for (; k < count; ++k) {
      P x(0);
      LACLI_UNROLL
      for (int l = 0; l < P::width; ++l) x.v[l] = from[l][k];
      reinterpret_cast<P*>(cursor.next())[vector] = x;
    }
  });
}

template <class S, bool KeepsSigns>
LACLI_INLINE Real<S> deinterleave_pieces(Matrix<S> a, Element<S>* const* targets, Lookahead ahead) {
  using T = Element<S>;
  using P = Pack<T>;
  const long count = real_count(a);
  const P zero(KeepsSigns ? -0.0f : 0.0f);
  Real<S> poison;
  for_vectors(a, [&](auto cursor, int first, int vector) LACLI_LAMBDA {
    T* to[P::width];
    LACLI_UNROLL
    for (int l = 0; l < P::width; ++l) to[l] = targets[first + l];
    P sum = zero;
    long k = for_pieces<P::piece>(cursor, count, [&](long k) LACLI_LAMBDA {
      P x[P::piece], zeros = zero;
      LACLI_UNROLL
      for (int p = 0; p < P::piece; ++p) {
        x[p] = reinterpret_cast<P*>(cursor.next())[vector] + zero;
        zeros = mul_add(x[p], zero, zeros);
      }
      sum = sum + zeros;
      prefetch<true>(targets + first, k, ahead);
      P::store(x, to, k);
    });
    for (; k < count; ++k) {
      const P x = reinterpret_cast<P*>(cursor.next())[vector] + zero;
      sum = mul_add(x, zero, sum);
      LACLI_UNROLL
      for (int l = 0; l < P::width; ++l) to[l][k] = x.v[l];
    }
    reinterpret_cast<P*>(&poison)[vector] = sum;
  });
  return poison;
}

// Whether a view is large enough for simd/lines.hpp to be quicker than single pieces.
template <class S>
LACLI_INLINE bool moves_in_lines(Matrix<S> a) {
  constexpr int entry_bytes = sizeof(S) / lane_count<S>;
  return real_count(a) >= 256 && (a.cols >= line_bytes / entry_bytes || a.is_dense());
}

// Returns move(rows, first lane) of each native vector of the lane type.
template <class S, class Move>
LACLI_INLINE Real<S> for_rows(Matrix<S> a, Part part, Move move) {
  using T = Element<S>;
  Real<S> result;
  for (int vector = 0; vector < lane_count<S> / native_width<S>; ++vector) {
    reinterpret_cast<Pack<T>*>(&result)[vector] =
        move(Rows<T>::of(a, vector, part), vector * native_width<S>);
  }
  return result;
}

// Lane l of `a` becomes the matrix at sources[l]. Returns the largest binade.
template <class S>
LACLI_INLINE Real<S> interleave_part(const Element<S>* const* sources, Lookahead ahead, Matrix<S> a,
                                     Part part) {
  return for_rows(a, part, [&](const auto& rows, int first) LACLI_LAMBDA {
    return interleave_lines(sources + first, ahead, rows, part);
  });
}

template <class S>
LACLI_KERNEL void interleave(const Element<S>* const* sources, Lookahead ahead, Matrix<S> a) {
  if (!moves_in_lines(a)) return interleave_pieces(sources, ahead, a);
  interleave_part(sources, ahead, a, Part::all);
}

// Writes lane l of `a` to targets[l]. Returns NaN in the lanes that hold NaN or infinity, else 0.
// Adding zero turns -0 into 0: masked steps leave the sign of a zero to a lane's neighbours.
template <class S, bool KeepsSigns = false>
LACLI_KERNEL Real<S> deinterleave(Matrix<S> a, Element<S>* const* targets, Lookahead ahead,
                                  Part part = Part::all) {
  if (part == Part::all && !moves_in_lines(a))
    return deinterleave_pieces<S, KeepsSigns>(a, targets, ahead);
  return for_rows(a, part, [&](const auto& rows, int first) LACLI_LAMBDA {
    return deinterleave_lines(rows, part, Element<S>(KeepsSigns ? -0.0 : 0.0), targets + first,
                              ahead);
  });
}

// The same two for a value in a formula's tile, which is interleaved already. The numbers for a
// lane type's second vector lie `next` bytes on.
template <class S>
LACLI_KERNEL void copy_from_tile(const char* value, Stride next, Matrix<S> a) {
  using P = Pack<Element<S>>;
  const long count = real_count(a);
  for_vectors(a, [&](auto cursor, int, int vector) LACLI_LAMBDA {
    const P* const from = reinterpret_cast<const P*>(value + vector * next);
    for (long k = 0; k < count; ++k) reinterpret_cast<P*>(cursor.next())[vector] = from[k];
  });
}

template <class S>
LACLI_KERNEL Real<S> copy_to_tile(Matrix<S> a, char* value, Stride next) {
  using P = Pack<Element<S>>;
  const long count = real_count(a);
  Real<S> poison;
  for_vectors(a, [&](auto cursor, int, int vector) LACLI_LAMBDA {
    P* const to = reinterpret_cast<P*>(value + vector * next);
    P largest(0);
    for (long k = 0; k < count; ++k) {
      to[k] = reinterpret_cast<P*>(cursor.next())[vector] + P(0);
      largest = larger(largest, binade(to[k]));
    }
    reinterpret_cast<P*>(&poison)[vector] = largest * P(0);
  });
  return poison;
}

// Gives the lanes after this one its numbers. In a tile, spare lanes may hold anything.
template <class S>
LACLI_RARE void repeat_lane(Matrix<S> a, int last) {
  StridedCursor<S> cursor{a};
  for (long k = real_count(a); k > 0; --k) {
    Real<S>& x = *cursor.next();
    for (int l = last + 1; l < lane_count<S>; ++l) lane(x, l) = lane(x, last);
  }
}

}  // namespace lacli::simd
