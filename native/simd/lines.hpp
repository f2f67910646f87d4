// Interleaves all but the smallest matrices, a cache line of each at a time. Matrices that lie a
// multiple of 4 KiB apart compete for one set of the cache, so a line that is left half used is
// gone when its turn comes again. One body serves real and complex views, of any lane type.
#pragma once

#include <utility>

#include "frame/group.hpp"
#include "simd/pack.hpp"
#include "simd/prefetch.hpp"

namespace lacli::simd {

// One native vector of each real number in a view, as rows of `length` of them.
template <class T>
struct Rows {
  char* data;
  int count;
  long length;
  // The steps to the next row, from an even place to the next, and to the next even one.
  Stride down, odd, even;

  // A dense view is one long row, unless it is a triangle, which has to be real.
  template <class S>
  LACLI_INLINE static Rows of(Matrix<S> a, int vector, Part part) {
    const bool flat = part == Part::all && a.is_dense();
    const Stride right = flat ? sizeof(S) : a.right;
    return {reinterpret_cast<char*>(a.data) + vector * sizeof(Pack<T>),
            flat ? 1 : a.rows,
            long(flat ? a.rows : 1) * a.cols * (is_complex<S> ? 2 : 1),
            a.down,
            is_complex<S> ? Stride(sizeof(Real<S>)) : right,
            is_complex<S> ? right : 2 * right};
  }

  LACLI_INLINE long begin(int i, Part part) const { return part == Part::upper ? i : 0; }
  LACLI_INLINE long end(int i, Part part) const { return part == Part::lower ? i + 1 : length; }

  // Calls visit(number, p) for the `Count` numbers from k on. In a complex view k is even.
  template <int Count, class Visit>
  LACLI_INLINE void each(int i, long k, Visit visit) const {
    char* place = data + i * down + k * (even / 2);
    LACLI_UNROLL
    for (int p = 0; p < Count; ++p) {
      visit(*reinterpret_cast<Pack<T>*>(place + p % 2 * odd), p);
      if (p % 2) place += even;
    }
  }
};

// Moves `Pieces` times 16 bytes of each of the lanes' matrices.
template <class T, int Pieces>
struct Block {
  using P = Pack<T>;
  using I = Instructions<T>;
  using V = typename I::V;
  static constexpr int piece = P::piece, size = Pieces * piece, per_vector = P::width / piece;
  typedef T Unaligned __attribute__((vector_size(vector_bytes), aligned(sizeof(T))));

  // Number p of every matrix.
  P x[size];

  LACLI_INLINE void load(const T* const* from, long offset) {
    LACLI_UNROLL
    for (int k = 0; k < piece; ++k) {
      LACLI_UNROLL
      for (int p = 0; p < size; p += piece) x[p + k] = I::load_pieces(from + k, piece, offset + p);
    }
    LACLI_FOR (p, 0, Pieces) P::transpose_pieces(x + p * piece);
  }

  LACLI_INLINE void store(T* const* to, long offset) {
    LACLI_FOR (p, 0, Pieces) P::transpose_pieces(x + p * piece);
    LACLI_UNROLL
    for (int k = 0; k < piece; ++k) {
      if constexpr (Pieces < per_vector) {
        I::store_pieces(x[k].v, to + k, piece, offset);
      } else {
        LACLI_UNROLL
        for (int p = 0; p < size; p += P::width) {
          P wholes[per_vector];
          LACLI_UNROLL
          for (int s = 0; s < per_vector; ++s) wholes[s] = x[p + s * piece + k];
          transpose_across(wholes);
          LACLI_UNROLL
          for (int s = 0; s < per_vector; ++s)
            *reinterpret_cast<Unaligned*>(to[k + s * piece] + offset + p) = wholes[s].v;
        }
      }
    }
  }

  LACLI_INLINE static void store_zeros(T* const* to, long offset) {
    LACLI_UNROLL
    for (int l = 0; l < P::width; ++l) {
      T* const start = to[l] + offset;
      if constexpr (Pieces < per_vector) {
        memset(start, 0, size * sizeof(T));
      } else {
        LACLI_UNROLL
        for (int p = 0; p < size; p += P::width) *reinterpret_cast<Unaligned*>(start + p) = V{};
      }
    }
  }

 private:
  // The pieces of a and then of b that have this parity.
  template <int Parity, std::size_t... Lane>
  LACLI_INLINE static V alternate_pieces(V a, V b, std::index_sequence<Lane...>) {
    return __builtin_shufflevector(a, b, ((Lane / piece * 2 + Parity) * piece + Lane % piece)...);
  }

  // Piece s of vector t changes places with piece t of vector s.
  LACLI_INLINE static void transpose_across(P (&y)[per_vector]) {
    constexpr auto lanes = std::make_index_sequence<P::width>{};
    LACLI_UNROLL
    for (int round = 1; round < per_vector; round *= 2) {
      P mixed[per_vector];
      LACLI_UNROLL
      for (int s = 0; s < per_vector / 2; ++s) {
        mixed[s] = alternate_pieces<0>(y[2 * s].v, y[2 * s + 1].v, lanes);
        mixed[s + per_vector / 2] = alternate_pieces<1>(y[2 * s].v, y[2 * s + 1].v, lanes);
      }
      LACLI_UNROLL
      for (int s = 0; s < per_vector; ++s) y[s] = mixed[s];
    }
  }
};

// Covers begin..end, which holds a piece at least, with calls of move(block, k). The last block
// may overlap the one before it.
template <class T, class Move>
LACLI_INLINE void for_blocks(long begin, long end, Move move) {
  using Line = Block<T, line_bytes / 16>;
  using Piece = Block<T, 1>;
  long k = begin;
  for (; k + Line::size <= end; k += Line::size) move(Line{}, k);
  for (; k < end; k += Piece::size) move(Piece{}, k + Piece::size <= end ? k : end - Piece::size);
}

// Does the fetching that a Lookahead asks for, block by block.
template <class T>
class BlockFetcher {
 public:
  LACLI_INLINE BlockFetcher(const T* const* lanes, const Rows<T>& rows, Lookahead ahead)
      : lanes_(lanes),
        along_(ahead.in_order ? 0 : ahead.bytes),
        later_(lanes[0], ahead.bytes, ahead.in_order * rows.count * rows.length * vector_bytes,
               ahead.near) {}

  // A triangle has half as many blocks to spread the same lines over.
  template <int Numbers>
  LACLI_INLINE void fetch(long offset, Part part) {
    later_.fetch<Numbers * vector_bytes>();
    if (part != Part::all) later_.fetch<Numbers * vector_bytes>();
    if (Numbers == Pack<T>::piece || along_ == 0) return;
    LACLI_UNROLL
    for (int l = 0; l < Pack<T>::width; ++l)
      prefetch_line(reinterpret_cast<std::uintptr_t>(lanes_[l] + offset) + along_);
  }

 private:
  const T* const* lanes_;
  Stride along_;
  Prefetcher later_;
};

// Lane l of a part of `rows` becomes that of the matrix at from[l]; the rest may become anything.
// A row has to hold a piece. Returns the largest binade.
template <class T>
LACLI_KERNEL Pack<T> interleave_lines(const T* const* from, Lookahead ahead, const Rows<T>& view,
                                      Part part) {
  using P = Pack<T>;
  const Rows<T> rows = view;
  BlockFetcher<T> fetcher(from, rows, ahead);
  P largest[2] = {P(0), P(0)};
  for (int i = 0; i < rows.count; ++i) {
    const long start = i * rows.length, begin = rows.begin(i, part), end = rows.end(i, part);
    if (end - begin < P::piece) {
      const long k = part == Part::lower ? 0 : end - P::piece;
      Block<T, 1> block;
      fetcher.template fetch<P::piece>(start, part);
      block.load(from, start + k);
      rows.template each<P::piece>(i, k, [&](P& x, int p) LACLI_LAMBDA {
        x = block.x[p];
        if (k + p >= begin && k + p < end) largest[0] = larger(largest[0], binade(block.x[p]));
      });
      continue;
    }
    for_blocks<T>(begin, end, [&]<class B>(B block, long k) LACLI_LAMBDA {
      fetcher.template fetch<B::size>(start + k, part);
      block.load(from, start + k);
      rows.template each<B::size>(i, k, [&](P& x, int p) LACLI_LAMBDA {
        x = block.x[p];
        largest[p % 2] = larger(largest[p % 2], binade(block.x[p]));
      });
    });
  }
  return larger(largest[0], largest[1]);
}

// Writes lane l of a part of `rows`, plus `zero`, to to[l], and zeros for the rest, which it may
// overwrite in `rows` too. Returns NaN in the lanes that hold NaN or infinity, else 0.
template <class T>
LACLI_KERNEL Pack<T> deinterleave_lines(const Rows<T>& view, Part part, T zero, T* const* to,
                                        Lookahead ahead) {
  using P = Pack<T>;
  const Rows<T> rows = view;
  BlockFetcher<T> fetcher(to, rows, ahead);
  P poison[2] = {P(0), P(0)};
  for (int i = 0; i < rows.count; ++i) {
    const long start = i * rows.length, begin = rows.begin(i, part), end = rows.end(i, part);
    for_blocks<T>(0, rows.length, [&]<class B>(B block, long k) LACLI_LAMBDA {
      fetcher.template fetch<B::size>(start + k, Part::all);
      if (k < begin || k + B::size > end) {
        if (k + B::size <= begin || k >= end) return B::store_zeros(to, start + k);
        const long first = k < begin ? k : end, last = k < begin ? begin : k + B::size;
        for (long j = first; j < last; ++j)
          rows.template each<1>(i, j, [](P& x, int) LACLI_LAMBDA { x = P(0); });
      }
      rows.template each<B::size>(i, k, [&](P& x, int p) LACLI_LAMBDA {
        block.x[p] = x + P(zero);
        poison[p % 2] = mul_add(block.x[p], P(zero), poison[p % 2]);
      });
      block.store(to, start + k);
    });
  }
  return poison[0] + poison[1];
}

}  // namespace lacli::simd
