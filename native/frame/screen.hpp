// What happens to a matrix before any kernel sees it: NaN and infinity are turned away, and the
// rest is scaled by a power of two, which is exact.
#pragma once

#include "core/runs.hpp"
#include "frame/group.hpp"

namespace lacli {

enum class Scaling {
  none,
  // Only raise matrices near underflow. diag(1e300, 1e-300) keeps both of its pivots.
  lift,
  // Also lower those near overflow, by just enough for sums of their entries.
  moderate,
  // Bring the largest entry near 1, for iterations that compare with absolute thresholds.
  unit,
};

// Elimination loses small pivots by scaling down, so it does that only after it has overflowed.
template <Group G>
LACLI_INLINE Scaling scaling_for_elimination(const G& group) {
  return group.attempt == 0 ? Scaling::lift : Scaling::moderate;
}

template <class S>
LACLI_INLINE Real<S> largest_binade(Vector<S> x) {
  using R = Real<S>;
  if (is_run(x)) return R(largest_binade_of_run(x));
  R even(0), odd(0);
  int i = 0;
  for (; i + 1 < x.size; i += 2)
    even = larger(even, binade(x[i])), odd = larger(odd, binade(x[i + 1]));
  return larger(even, i < x.size ? larger(odd, binade(x[i])) : odd);
}

template <class S>
LACLI_FN Real<S> largest_binade(Matrix<S> a) {
  if (!a.runs_along_rows()) a = a.transposed();
  // Short rows are quicker as one.
  if (a.cols <= 128 && a.rows <= 1024 && a.is_dense())
    return largest_binade(Vector<S>{a.data, a.rows * a.cols});
  Real<S> largest(0);
  for (int i = 0; i < a.rows; ++i) largest = larger(largest, largest_binade(a.row(i)));
  return largest;
}

// A scale factor, and the way back.
template <class R>
struct Scale {
  R factor;
  bool applied;
  // The largest binade before scaling.
  R largest;

  template <class S>
  LACLI_INLINE void undo(Matrix<S> a) const {
    if (applied) scale(a, R(1) / factor);
  }
  // Undoes it on and above the diagonal, or from a subdiagonal up.
  template <class S>
  LACLI_INLINE void undo_upper(Matrix<S> a, int subdiagonals = 0) const {
    if (!applied) return;
    const R inverse = R(1) / factor;
    for (int j = 0; j < a.cols; ++j) {
      scale(a.block(0, j, least(a.rows, j + 1 + subdiagonals), 1), inverse);
    }
  }
};

template <class S>
LACLI_INLINE void clear_lanes(Matrix<S> a, Mask<S> lanes) {
  for_entries(a, [&](S& x) LACLI_LAMBDA { x = select(lanes, constant<S>(0), x); });
}

// Fails and empties the lanes whose `largest` binade is infinite, and scales the others.
template <Group G, class S>
LACLI_FN Scale<Real<S>> admit_with_care(G& group, Matrix<S> a, Real<S> largest, Scaling scaling) {
  using R = Real<S>;
  using L = LimitsOf<S>;
  const Mask<S> bad = largest > R(L::max);
  if (any_lane(bad)) [[unlikely]] {
    group.info = select(bad, R(info::not_finite), group.info);
    clear_lanes(a, bad);
  }
  R factor(1);
  if (scaling == Scaling::unit) {
    factor = unit_scale(largest);
  } else if (scaling != Scaling::none) {
    factor = select(largest < R(L::faint), R(L::lift), factor);
    if (scaling == Scaling::moderate) factor = select(largest > R(L::towering), R(L::drop), factor);
  }
  const bool applied = any_lane(factor != R(1));
  if (applied) scale(a, factor);
  return {factor, applied, largest};
}

// The same. On the lanes it spares ordinary matrices the call, which the smallest would notice.
template <Group G, class S>
LACLI_INLINE Scale<Real<S>> admit(G& group, Matrix<S> a, Real<S> largest, Scaling scaling) {
  using R = Real<S>;
  using L = LimitsOf<S>;
  if constexpr (lane_count<S> > 1) {
    if (scaling != Scaling::unit && !any_lane(largest < R(L::faint) || largest > R(L::towering)))
      return {R(1), false, largest};
  }
  return admit_with_care(group, a, largest, scaling);
}

template <Group G, class S>
LACLI_INLINE Scale<Real<S>> screen(G& group, Matrix<S> a, Scaling scaling) {
  return admit(group, a, largest_binade(a), scaling);
}

// Loads a matrix, and returns its largest binade.
template <Group G, class S>
LACLI_INLINE Real<S> load_and_measure(G& group, int input, Matrix<S> a) {
  if constexpr (LoadsParts<G>) {
    if (group.can_load_part(input, a, Part::all)) return group.load_part(input, a, Part::all);
  }
  group.load(input, a);
  return largest_binade(a);
}

template <Group G, class S>
LACLI_INLINE Scale<Real<S>> load_screened(G& group, int input, Matrix<S> a, Scaling scaling) {
  return admit(group, a, load_and_measure(group, input, a), scaling);
}

// Loads, screens and lifts a triangle of the first input, and returns true, if the group can do
// that. The other triangle may then hold anything.
template <Group G, class S>
LACLI_INLINE bool load_triangle(G& group, Matrix<S> a, Part part, Scale<Real<S>>& scaled) {
  if constexpr (LoadsParts<G> && !is_complex<S>) {
    if (!group.can_load_part(0, a, part)) return false;
    scaled = admit(group, a, group.load_part(0, a, part), Scaling::lift);
    return true;
  }
  return false;
}

// Stores a triangular matrix, whose zeros are missing if `load_triangle` has loaded it.
template <Group G, class S>
LACLI_INLINE void store_triangle(G& group, int slot, Matrix<S> a, Part part) {
  if constexpr (LoadsParts<G> && !is_complex<S>) {
    group.store(slot, a, part);
  } else {
    group.store(slot, a);
  }
}

// Calls visit(i, j) for all j < i < n, tile by tile, so that (j, i) is in the cache as well.
template <class Visit>
LACLI_INLINE void for_pairs(int n, Visit visit) {
  constexpr int tile = 16;
  for (int top = 0; top < n; top += tile) {
    for (int left = 0; left <= top; left += tile) {
      for (int i = top; i < least(top + tile, n); ++i) {
        for (int j = left; j < least(left + tile, i); ++j) visit(i, j);
      }
    }
  }
}

// Completes a Hermitian matrix from its lower triangle.
template <class S>
LACLI_INLINE void mirror_lower(Matrix<S> a) {
  for_pairs(a.rows, [&](int i, int j) LACLI_LAMBDA { a(j, i) = conj(a(i, j)); });
  if constexpr (is_complex<S>) {
    for (int i = 0; i < a.rows; ++i) a(i, i).im = Real<S>(0);
  }
}

// Notes the lanes whose ignored triangle `differs` from what it is taken for, unless they fail.
template <Group G, class R>
LACLI_INLINE void note_contradiction(G& group, Mask<R> differs, R largest) {
  group.contradicted = group.contradicted || (differs && largest <= R(LimitsOf<R>::max));
}

// How far the triangles of a Hermitian matrix may differ, relative to its largest entry.
constexpr double hermitian_tolerance = 1e-4;

// Zeroes the upper triangle and the imaginary part of the diagonal. Returns the largest binade.
template <class S>
LACLI_INLINE Real<S> keep_hermitian_lower(Matrix<S> a) {
  Real<S> largest(0);
  for (int i = 0; i < a.rows; ++i) {
    Real<S> of_row = diagonal_binade(a(i, i));
    if constexpr (is_complex<S>) a(i, i).im = Real<S>(0);
    for (int j = 0; j < i; ++j) of_row = larger(of_row, binade(a(i, j))), a(j, i) = constant<S>(0);
    largest = larger(largest, of_row);
  }
  return largest;
}

// Screens a Hermitian matrix that is given by its lower triangle, and zeroes the upper one. If
// `checked`, that is compared with the lower first.
template <Group G, class S>
LACLI_FN Scale<Real<S>> screen_hermitian(G& group, Matrix<S> a, Scaling scaling, bool checked) {
  using R = Real<S>;
  if (lane_count<S> > 1 && !checked) return admit(group, a, keep_hermitian_lower(a), scaling);
  // `larger` drops NaN; `poison` catches it in the ignored triangle, and `binade` in the other.
  R largest(0), peak(0), mismatch(0), poison(0);
  for (int i = 0; i < a.rows; ++i) {
    const S x = a(i, i);
    largest = larger(largest, diagonal_binade(x));
    peak = larger(peak, magnitude(real(x)));
    if constexpr (is_complex<S>) {
      mismatch = larger(mismatch, magnitude(x.im + x.im));
      a(i, i).im = R(0);
    }
  }
  for_pairs(a.rows, [&](int i, int j) LACLI_LAMBDA {
    const S x = a(i, j);
    const R difference = abs1(x - conj(a(j, i)));
    largest = larger(largest, binade(x));
    peak = larger(peak, abs1(x));
    mismatch = larger(mismatch, difference);
    poison = larger(poison, binade(difference));
    a(j, i) = constant<S>(0);
  });
  const Mask<S> differs = mismatch > peak * R(hermitian_tolerance) || poison > R(LimitsOf<S>::max);
  if (checked) note_contradiction(group, differs, largest);
  return admit(group, a, largest, scaling);
}

// Screens a lower triangular matrix, and zeroes the upper triangle, which is `checked` or not.
template <Group G, class S>
LACLI_FN Scale<Real<S>> screen_triangular(G& group, Matrix<S> a, Scaling scaling, bool checked) {
  using R = Real<S>;
  Mask<S> all_zero = !no_lanes<S>();
  R largest(0);
  const bool by_rows = a.runs_along_rows();
  for (int i = 0; i < a.rows; ++i) {
    const Vector<S> read = by_rows ? a.row(i).slice(0, i + 1) : a.col(i).from(i);
    const Vector<S> ignored = by_rows ? a.row(i).from(i + 1) : a.col(i).slice(0, i);
    largest = larger(largest, largest_binade(read));
    if (is_run(ignored) && is_zero_run(ignored)) continue;
    for (int j = 0; j < ignored.size; ++j) {
      all_zero = all_zero && is_zero(ignored[j]);
      ignored[j] = constant<S>(0);
    }
  }
  if (checked) note_contradiction(group, !all_zero, largest);
  return admit(group, a, largest, scaling);
}

}  // namespace lacli
