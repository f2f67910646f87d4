// The loops of the frames, shared out among the threads of a squad. As in batch/twins.hpp, each has
// the signature of its namesake in core/, frame/ or algorithms/, and is chosen over it because it
// is constrained. One that writes has a sync before and after, so no frame has to think of them.
#pragma once

#include "algorithms/permute.hpp"
#include "cuda/squads/uniform.cuh"
#include "frame/condition.hpp"
#include "frame/hermitian.hpp"
#include "frame/signs.hpp"

namespace lacli::cuda {

template <InSquad S>
__device__ inline void put(S& entry, const S& value) {
  squad::share_writes(1, [&](int) { entry = value; });
}

template <InSquad S>
__device__ inline void fill(Vector<S> x, Element<S> value) {
  squad::share_writes(x.size, [&](int j) { sheet(x)(0, j) = PlainOf<S>(value); });
}

template <InSquad S>
__device__ inline void set_identity(Matrix<S> a) {
  squad::assign(lying(sheet(a)), [](int i, int j) { return constant<PlainOf<S>>(i == j); });
}

template <InSquad S>
__device__ inline void conjugate(Matrix<S> a) {
  if constexpr (is_complex<S>) change_entries(sheet(a), [](PlainOf<S> x) { return conj(x); });
}

template <InSquad S, class Factor>
__device__ inline void scale(Matrix<S> a, Factor factor) {
  change_entries(sheet(a), [&](PlainOf<S> x) { return x * plain(factor); });
}

// x = change(x) for the entries (i, j) with i - j ≥ first_subdiagonal. All threads start in the
// last row, for the sake of the banks; see `Sheet`.
template <class N, class Change>
__device__ inline void change_lower(squad::Sheet<N> a, int first_subdiagonal, Change change) {
  a = a.rows_reversed();
  squad::share_writes(a.cols, [&](int j) {
    squad::each(
        0, a.rows - j - first_subdiagonal, [&](int up) { return change(a(up, j)); },
        [&](int up, N x) { a(up, j) = x; });
  });
}

template <InSquad S>
__device__ inline void zero_lower(Matrix<S> a, int first_subdiagonal = 1) {
  change_lower(sheet(a), first_subdiagonal, [](PlainOf<S>) { return constant<PlainOf<S>>(0); });
}

template <InSquad S>
__device__ inline void scale_lower(Matrix<S> a, Real<S> factor) {
  change_lower(sheet(a), 0, [&](PlainOf<S> x) { return x * factor.value; });
}

template <InSquad S>
__device__ inline void clear_lanes(Matrix<S> a, Mask<S> lanes) {
  change_entries(sheet(a), [&](PlainOf<S> x) { return lanes.truth ? constant<PlainOf<S>>(0) : x; });
}

template <InSquad S>
__device__ inline void copy_lanes(Matrix<S> from, Mask<S> lanes, Matrix<S> to) {
  if (to.rows > to.cols) from = from.transposed(), to = to.transposed();
  squad::assign(sheet(to.columns(0, lanes.truth ? to.cols : 0)), sheet(from));
}

template <InSquad From, class To>
__device__ inline void copy(Matrix<From> from, Matrix<To> to) {
  copy_lanes(from, UniformMask{true}, to);
}

template <InSquad S>
__device__ inline Real<S> largest_binade(Matrix<S> a) {
  unsigned largest = 0;
  see_entries(sheet(a), [&](PlainOf<S> x) { largest = max(largest, squad::binade_word(x)); });
  return uniform(squad::largest_binade_among<Element<S>>(largest));
}

// Calls visit(i, j) on this thread's part of all j < i < n. Columns j and n - 2 - j have n entries
// below the diagonal together, one for each thread. For even n, the middle column has no partner.
template <class Visit>
__device__ inline void share_pairs(int n, Visit visit) {
  const int own = squad::rank(), count = own < n ? (n - (2 * own < n)) / 2 : 0;
#pragma unroll 2
  for (int j = 0; j < count; ++j) visit(own > j ? own : n - 1 - own, own > j ? j : n - 2 - j);
}

template <Group G, InSquad S>
__device__ inline Scale<Real<S>> screen_hermitian(G& group, Matrix<S> given, Scaling scaling,
                                                  bool checked) {
  using N = PlainOf<S>;
  using T = Element<S>;
  const auto a = sheet(given);
  // The high words of the last two decide as well as the numbers would, and keep NaN.
  unsigned largest = 0, peak = 0, mismatch = 0;
  const auto raise = [](unsigned& word, T x) { word = max(word, squad::high_word(x) & ~0u >> 1); };
  squad::share_writes(a.rows, [&](int own) {
    const N x = a(own, own);
    largest = squad::binade_word(diagonal_binade(x));
    raise(peak, real(x)), raise(mismatch, imag(x) + imag(x));
    if constexpr (is_complex<S>) a(own, own).im = 0;
    share_pairs(a.rows, [&](int i, int j) {
      const N lower = a(i, j);
      largest = max(largest, squad::binade_word(lower));
      raise(peak, abs1(lower)), raise(mismatch, abs1(lower - conj(a(j, i))));
      a(j, i) = constant<N>(0);
    });
  });
  const Real<S> size = uniform(squad::largest_binade_among<T>(largest));
  if (checked) {
    const T tolerated = squad::of_high_word<T>(squad::maximum(peak)) * T(hermitian_tolerance);
    const bool differs = mismatch > squad::high_word(smaller(tolerated, Limits<T>::max));
    note_contradiction(group, UniformMask{squad::any(differs)}, size);
  }
  return admit(group, given, size, scaling);
}

template <Group G, InSquad S>
__device__ inline Scale<Real<S>> screen_triangular(G& group, Matrix<S> given, Scaling scaling,
                                                   bool checked) {
  using N = PlainOf<S>;
  const auto a = sheet(given);
  unsigned largest = 0;
  bool differs = false;
  squad::share_writes(a.rows, [&](int own) {
    largest = squad::binade_word(a(own, own));
    share_pairs(a.rows, [&](int i, int j) {
      largest = max(largest, squad::binade_word(a(i, j)));
      differs |= !is_zero(a(j, i));
      a(j, i) = constant<N>(0);
    });
  });
  const Real<S> size = uniform(squad::largest_binade_among<Element<S>>(largest));
  if (checked) note_contradiction(group, UniformMask{squad::any(differs)}, size);
  return admit(group, given, size, scaling);
}

template <InSquad S>
__device__ inline void mirror_lower(Matrix<S> given) {
  const auto a = sheet(given);
  squad::share_writes(a.rows, [&](int own) {
    if constexpr (is_complex<S>) a(own, own).im = 0;
    share_pairs(a.rows, [&](int i, int j) { a(j, i) = conj(a(i, j)); });
  });
}

template <InSquad S>
__device__ inline Real<S> first_zero(Vector<S> x) {
  // Counted from the end, the first is the largest.
  unsigned place = 0;
  squad::share(x.size,
               [&](int i) { place = max(place, is_zero(sheet(x)(0, i)) ? x.size - i : 0u); });
  if (!squad::anywhere(place != 0)) return Real<S>(0);
  place = squad::maximum(place);
  return Real<S>(place ? x.size + 1 - place : 0);
}

// The largest sum of size(entry) over a column. It is infinite if one is NaN.
template <class N, class Size>
__device__ inline auto largest_column_sum(squad::Sheet<N> a, Size size) {
  using T = Real<N>;
  T norm = 0;
  const auto take = [&](T sum) { norm = larger(norm, sum == sum ? sum : T(INFINITY)); };
  if (a.cols == 1) {
    T sum = 0;
    squad::share(a.rows, [&](int i) { sum += size(i, 0); });
    take(squad::sum(sum));
    return uniform(norm);
  }
  squad::share(a.cols, [&](int j) {
    T sum = 0;
    squad::each(0, a.rows, [&](int i) { return size(i, j); }, [&](int, T x) { sum += x; });
    take(sum);
  });
  return uniform(squad::maximum(norm));
}

template <InSquad S>
__device__ inline Real<S> one_norm(Matrix<S> given) {
  const auto a = sheet(given);
  return largest_column_sum(a, [&](int i, int j) { return abs1(a(i, j)); });
}

template <InSquad S>
__device__ inline Real<S> scaled_norm(Arena&, Matrix<S> given, Real<S> unit, bool hermitian) {
  const auto a = sheet(given);
  return largest_column_sum(a, [&](int i, int j) {
    return modulus((hermitian && i < j ? a(j, i) : a(i, j)) * unit.value);
  });
}

template <InSquad S>
__device__ inline void apply_pivots(Matrix<S> given, Vector<Real<S>> pivots) {
  const auto a = sheet(given);
  squad::share_writes(a.cols, [&](int j) {
    squad::each(
        0, least(pivots.size, a.rows - 1), [&](int k) { return int(sheet(pivots)(0, k)); },
        [&](int k, int other) { exchange(a(k, j), a(other, j)); });
  });
}

// The row that those exchanges bring to row i. Before exchange k it is beyond row k, so it came
// from there or has not moved.
template <class T>
__device__ inline T origin_of(int i, squad::Sheet<T> pivots) {
  T origin = i < pivots.cols ? pivots(0, i) : T(i), step(least(i, pivots.cols));
#pragma unroll 4
  for (int k = least(i, pivots.cols) - 1; k >= 0; --k) {
    step -= 1;
    if (origin == pivots(0, k)) origin = step;
  }
  return origin;
}

template <InSquad R>
__device__ inline void pivots_to_permutation(Vector<R> pivots, Vector<R> permutation) {
  squad::share_writes(permutation.size,
                      [&](int i) { sheet(permutation)(0, i) = origin_of(i, sheet(pivots)); });
}

template <InSquad S>
__device__ inline void set_permutation(Arena&, Vector<Real<S>> pivots, Matrix<S> p) {
  squad::share_writes(p.rows, [&](int i) {
#pragma unroll 4
    for (int j = 0; j < p.cols; ++j) sheet(p)(i, j) = constant<PlainOf<S>>(0);
    sheet(p)(i, int(origin_of(i, sheet(pivots)))) = constant<PlainOf<S>>(1);
  });
}

template <InSquad S>
__device__ inline void fix_signs(Matrix<S> vectors, Matrix<S> follower = {}) {
  using N = PlainOf<S>;
  const auto v = sheet(vectors), f = sheet(follower);
  squad::share_writes(v.cols, [&](int j) {
    const auto entry = [&](int i) { return v(i, j); };
    Element<S> peak = 0;
    squad::each(0, v.rows, entry, [&](int, N x) { peak = larger(peak, abs2(x)); });
    int leader = v.rows - 1;
    squad::each(0, v.rows, entry,
                [&](int i, N x) { leader = may_lead(x, peak) ? least(leader, i) : leader; });
    N turned = entry(leader);
    const N phase = fix_sign(Vector<N>{&turned, 1});
    squad::each(0, v.rows, entry, [&](int i, N x) { v(i, j) = x * phase; });
    v(leader, j) = turned;
    squad::each(
        0, j < f.rows ? f.cols : 0, [&](int k) { return f(j, k); },
        [&](int k, N x) { f(j, k) = x * conj(phase); });
  });
}

template <InSquad S>
__device__ inline void fix_signs_at_any_length(Matrix<S> v) {
  squad::share_writes(
      v.cols, [&](int j) { lacli::fix_signs_at_any_length(sheet(v).matrix().columns(j, 1)); });
}

template <InSquad S>
__device__ inline void turn_round(Matrix<S> a, Mask<S> lanes) {
  const auto own = sheet(a), image = sheet(a.reversed().transposed());
  squad::share_writes(lanes.truth ? a.rows : 0, [&](int j) {
    for (int i = j; i + j < a.rows; ++i) {
      const PlainOf<S> x = own(i, j), y = image(i, j);
      own(i, j) = conj(y), image(i, j) = conj(x);
    }
  });
}

template <InSquad S>
__device__ inline void reverse_rows(Matrix<S> a, Mask<S> lanes) {
  squad::share_writes(lanes.truth ? a.cols : 0,
                      [&](int j) { lacli::reverse_rows(sheet(a).matrix().columns(j, 1), true); });
}

template <Group G, InSquad Entry>
__device__ inline void store_number(G& group, int slot, Entry x) {
  if (group.wants(slot)) group.store_number(slot, plain(x));
}

}  // namespace lacli::cuda
