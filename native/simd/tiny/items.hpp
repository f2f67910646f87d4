// Moves consecutive items of a fixed size between their arrays and registers.
#pragma once

#include <utility>

#include "algorithms/tiny/fixed.hpp"
#include "simd/pack.hpp"

namespace lacli::simd::tiny {

// Where lane l of a result comes from, in `Ways` vectors that are read as one run.
template <int Ways, int Pile>
struct Dealing {
  static constexpr int source(int l, int) { return l * Ways + Pile; }
};
template <int Ways, int Part>
struct Collecting {
  static constexpr int source(int l, int width) {
    const int place = Part * width + l;
    return place % Ways * width + place / Ways;
  }
};

template <class Map, int Ways, class V>
LACLI_INLINE V shuffled(const V* x) {
  constexpr int width = sizeof(V) / sizeof x[0][0];
  return [&]<int... L>(std::integer_sequence<int, L...>) LACLI_LAMBDA {
    const V two = __builtin_shufflevector(x[0], x[1], Map::source(L, width) % (2 * width)...);
    if constexpr (Ways == 2) {
      return two;
    } else {
      return __builtin_shufflevector(
          two, x[2], (Map::source(L, width) < 2 * width ? L : Map::source(L, width) - width)...);
    }
  }(std::make_integer_sequence<int, width>{});
}

// Read as one run, `Count` vectors hold items of `Count` numbers. These two take them apart, so
// that vector k has number k of each item, and put them together again. Each stage deals the
// numbers out to two or three piles, as one deals cards.
template <int Count>
constexpr int piles = Count % 2 ? 3 : 2;

template <int Count, class V>
LACLI_INLINE void unzip(V (&x)[Count]) {
  if constexpr (Count > 1) {
    constexpr int ways = piles<Count>, height = Count / ways;
    static_assert(height * ways == Count);
    V dealt[ways][height];
    unrolled<ways>([&]<int Pile>(Size<Pile>) LACLI_LAMBDA {
      LACLI_FOR (k, 0, height) dealt[Pile][k] = shuffled<Dealing<ways, Pile>, ways>(x + ways * k);
      unzip(dealt[Pile]);
    });
    LACLI_FOR (k, 0, height) {
      LACLI_FOR (pile, 0, ways) x[k * ways + pile] = dealt[pile][k];
    }
  }
}

template <int Count, class V>
LACLI_INLINE void zip(V (&x)[Count]) {
  if constexpr (Count > 1) {
    constexpr int ways = piles<Count>, height = Count / ways;
    V dealt[ways][height];
    LACLI_FOR (pile, 0, ways) {
      LACLI_FOR (k, 0, height) dealt[pile][k] = x[k * ways + pile];
      zip(dealt[pile]);
    }
    unrolled<ways>([&]<int Part>(Size<Part>) LACLI_LAMBDA {
      LACLI_FOR (k, 0, height) {
        const V tops[3] = {dealt[0][k], dealt[1][k], dealt[ways - 1][k]};
        x[ways * k + Part] = shuffled<Collecting<ways, Part>, ways>(tops);
      }
    });
  }
}

template <int Count, class V>
LACLI_INLINE void store_zipped(V (&x)[Count], char* to) {
  zip(x);
  LACLI_FOR (k, 0, Count) memcpy(to + k * sizeof(V), &x[k], sizeof(V));
}

// The items of one vector of lanes, of `Count` real numbers each.
template <class T, int Count>
struct Items {
  using P = Pack<T>;
  static constexpr int bytes = Count * sizeof(P), pieces = (Count + P::piece - 1) / P::piece;

  // Larger items move in 16-byte pieces, as those of a frame do, and so do those that no piles
  // divide.
  static constexpr bool is_dealt =
      Count < 4 || (vector_bytes == 64 && Count <= (sizeof(T) == 4 ? 9 : 4) && Count != 5);

  LACLI_INLINE static void load(const char* from, P (&x)[Count]) {
    fetch_ahead<false>(from);
    if constexpr (is_dealt) {
      typename P::V vectors[Count];
      LACLI_FOR (k, 0, Count) memcpy(&vectors[k], from + k * sizeof(P), sizeof(P));
      unzip(vectors);
      unrolled<Count>([&](auto k) LACLI_LAMBDA { x[k.value] = vectors[k.value]; });
    } else {
      const T* items[P::width];
      locate(reinterpret_cast<const T*>(from), items);
      unrolled<pieces>([&](auto k) LACLI_LAMBDA {
        P piece[P::piece];
        P::load(items, start(k.value), piece);
        LACLI_UNROLL
        for (int p = 0; p < P::piece; ++p) x[start(k.value) + p] = piece[p];
      });
    }
  }

  LACLI_INLINE static void store(const P (&x)[Count], char* to) {
    fetch_ahead<true>(to);
    if constexpr (is_dealt) {
      typename P::V vectors[Count];
      unrolled<Count>([&](auto k) LACLI_LAMBDA { vectors[k.value] = x[k.value].v; });
      store_zipped(vectors, to);
    } else {
      T* items[P::width];
      locate(reinterpret_cast<T*>(to), items);
      unrolled<pieces>([&](auto k) LACLI_LAMBDA {
        P piece[P::piece];
        LACLI_UNROLL
        for (int p = 0; p < P::piece; ++p) piece[p] = x[start(k.value) + p];
        P::store(piece, items, start(k.value));
      });
    }
  }

 private:
  // The last piece may overlap the one before it.
  static constexpr int start(int piece) {
    return piece + 1 < pieces ? piece * P::piece : Count - P::piece;
  }

  template <class Pointer>
  LACLI_INLINE static void locate(Pointer first, Pointer (&items)[P::width]) {
    LACLI_UNROLL
    for (int l = 0; l < P::width; ++l) items[l] = first + l * Count;
  }

  template <bool ForWriting>
  LACLI_INLINE static void fetch_ahead(const char* here) {
    const std::uintptr_t ahead = reinterpret_cast<std::uintptr_t>(here) + 2048;
    LACLI_UNROLL
    for (int line = 0; line < bytes; line += 64)
      __builtin_prefetch(reinterpret_cast<const void*>(ahead + line), ForWriting, 3);
  }
};

}  // namespace lacli::simd::tiny
