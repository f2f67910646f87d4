// Which matrices a shortcut may have: those to which the screening of their frame would do nothing.
#pragma once

#include "algorithms/tiny/fixed.hpp"
#include "core/options.hpp"
#include "frame/screen.hpp"

namespace lacli::simd::tiny {

// The shortcut of a frame. It has
//   takes(options, job), whether it serves this job at all, and
//   run<N>(group, options), which returns false, with nothing stored, unless all lanes are
//   ordinary.
template <class Operation>
struct ShortcutOf {
  template <class S>
  static constexpr int largest_order = 0;
};

struct ShortcutDefaults {
  // Whether chains of square roots and divisions make two vectors at once worth their registers.
  static constexpr bool iterates = false;
  template <class S>
  static constexpr int largest_order = largest_tiny_order<S>;
  static bool takes(const auto&, const Job&) { return true; }
};

template <class M>
LACLI_INLINE bool all_lanes(M mask) {
  return !any_lane(!mask);
}

// Up to this, no pivot of a tiny matrix is extreme.
template <class R>
constexpr Element<R> most_square = LimitsOf<R>::large_square / 1024;

// Whether a sum of squares is that of finite numbers which are not all near underflow.
template <class R>
LACLI_INLINE Mask<R> is_ordinary_square(R square) {
  return square >= R(LimitsOf<R>::small_square) && square <= R(most_square<R>);
}

template <class S, int Rows, int Cols>
LACLI_INLINE Mask<S> is_ordinary(Fixed<S, Rows, Cols>& a) {
  return is_ordinary_square(a.square());
}

template <class S, int N>
LACLI_INLINE bool are_ordinary_or_zero(Fixed<S, N>& a) {
  const Mask<S> ordinary = is_ordinary(a);
  if (all_lanes(ordinary)) return true;
  Real<S> sum(0);
  a.each([&](S& entry, int, int) LACLI_LAMBDA { sum = sum + abs1(entry); });
  return all_lanes(ordinary || is_zero(sum));
}

// Whether the matrix is finite, and not near overflow.
template <class S, int Rows, int Cols>
LACLI_INLINE Mask<S> is_bounded(Fixed<S, Rows, Cols>& a) {
  return a.square() <= Real<S>(most_square<S>);
}

// Brings the triangle that `uplo` names below the diagonal, by transposing, and drops the imaginary
// parts of the diagonal. Without `uplo`, the other triangle has to agree with it.
template <class S, int N>
LACLI_INLINE Mask<S> take_hermitian_triangle(Fixed<S, N>& a, Optional<Uplo> uplo) {
  using R = Real<S>;
  if (uplo == Uplo::upper) a = a.transposed();
  R sum(0), mismatch(0);
  a.each([&](S& entry, int i, int j) LACLI_LAMBDA {
    if (j <= i) sum = sum + abs1(entry);
  });
  Mask<S> ordinary = sum >= R(LimitsOf<S>::small) && sum <= R(LimitsOf<S>::large);
  if (!uplo.given || is_complex<S>) {
    a.each([&](S& entry, int i, int j) LACLI_LAMBDA {
      if (j == i && is_complex<S>) mismatch = mismatch + abs1(entry - conj(entry));
      if (j < i && !uplo.given) mismatch = mismatch + abs1(entry - conj(a(j, i)));
    });
    ordinary = ordinary && mismatch <= sum * R(hermitian_tolerance / (N * N));
  }
  LACLI_FOR (i, 0, N) a(i, i) = S(real(a(i, i)));
  return ordinary;
}

// `Scaling::unit` for an ordinary matrix, of which only the entries with j ≤ i + superdiagonals
// count. Returns what it has divided by.
template <class S, int N>
LACLI_INLINE Real<S> bring_to_unit_size(Fixed<S, N>& a, int superdiagonals = N) {
  Real<S> largest(0);
  a.each([&](S& entry, int i, int j) LACLI_LAMBDA {
    if (j <= i + superdiagonals) largest = larger(largest, binade(entry));
  });
  a.scale(inverse_power(largest));
  return largest;
}

}  // namespace lacli::simd::tiny
