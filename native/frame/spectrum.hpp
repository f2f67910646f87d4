// The eigenvalues of a triangular form that lie on the negative axis or at zero, where the
// logarithm and the roots have their cut. One is `faint` if rounding can account for all of it.
#pragma once

#include "algorithms/elementary.hpp"
#include "frame/domain.hpp"

namespace lacli {

// Makes the faint eigenvalues left of the imaginary axis zero. In a complex matrix, puts those
// within `width` of the negative axis on it, so that equal ones take the same branch. Returns the
// verdict.
template <class R>
LACLI_FN R settle_on_cut(Vector<Complex<R>> w, R noise, R width, bool real_matrix) {
  R verdict(0);
  for (int i = 0; i < w.size; ++i) {
    const Complex<R> z = w[i];
    const Mask<R> faint = z.re < R(0) && abs1(z) <= noise;
    const Mask<R> on_cut = z.re < R(0) && magnitude(z.im) <= width && !faint;
    if (real_matrix) {
      const R code = select(z.im == R(0), R(domain::negative), R(domain::barely));
      verdict = larger(verdict, select(on_cut, code, R(0)));
    }
    w[i] = {select(faint, R(0), z.re), select(real_matrix ? faint : faint || on_cut, R(0), z.im)};
  }
  return verdict;
}

// The largest binade of T among the entries whose rounding can move an eigenvalue. Where a column
// of Z is one of the identity, no iteration has touched that eigenvalue, and the rest of its row
// and column do not count: a translation, however long, does not blur the rotation of a pose.
template <class S>
LACLI_FN Real<S> iterated_size(Matrix<Complex<Real<S>>> t, Matrix<S> z, Vector<Real<S>> touched) {
  using R = Real<S>;
  R size(0);
  for (int j = 0; j < t.cols; ++j) {
    R peak(0), above(0);
    for (int i = 0; i < z.rows; ++i) peak = larger(peak, abs2(z(i, j)));
    touched[j] = select(peak == R(1), R(0), R(1));
    for (int i = 0; i < j; ++i) above = larger(above, binade(t(i, j)) * touched[i]);
    size = larger(size, larger(binade(t(j, j)), above * touched[j]));
  }
  return size;
}

// Whether two eigenvalues of U² are within `noise` of meeting on the cut as a defective one, judged
// by column j of the root U. Rounding splits such an eigenvalue by a root of eps, and the matrix
// then has a root that means nothing.
template <class R>
LACLI_INLINE Mask<R> is_unsteady_column(Matrix<Complex<R>> u, int j, R noise) {
  Mask<R> found = no_lanes<R>();
  for (int i = 0; i < j; ++i) {
    const R entry = abs1(u(i, j)), reach = larger(abs2(u(i, i)), abs2(u(j, j)));
    // A zero that is not defective gives entries up to the root of the noise.
    found = found || (entry * noise * R(2) > abs1(u(i, i) + u(j, j)) * reach &&
                      entry * entry > noise * R(16));
  }
  return found;
}

template <class R>
LACLI_FN Mask<R> is_unsteady_root(Matrix<Complex<R>> u, R noise) {
  Mask<R> found = no_lanes<R>();
  for (int j = 1; j < u.cols; ++j) found = found || is_unsteady_column(u, j, noise);
  return found;
}

template <class R>
LACLI_FN R count_up_to(Vector<Complex<R>> w, R size) {
  R count(0);
  for (int i = 0; i < w.size; ++i) count = count + select(abs1(w[i]) <= size, R(1), R(0));
  return count;
}

// The greatest modulus, or the `least` one that is not zero. It is 1 if all are zero.
template <class R>
LACLI_FN R extreme_modulus(Vector<Complex<R>> w, bool least) {
  R extreme(0);
  for (int i = 0; i < w.size; ++i) {
    const R size = modulus(w[i]);
    const Mask<R> beyond = least ? size < extreme || extreme == R(0) : size > extreme;
    extreme = select(beyond && size > R(0), size, extreme);
  }
  return select(extreme == R(0), R(1), extreme);
}

// A root divides what couples two faint eigenvalues by the sum of their roots, which would blow
// noise up. So in these lanes, the noise in their rows and columns is dropped. Returns the lanes in
// which more than noise couples two of them, directly or by way of others.
template <class R>
LACLI_RARE Mask<R> uncouple_faint(Matrix<Complex<R>> t, R noise, Mask<R> lanes) {
  // `entered`: some faint eigenvalue leads into one of the others so far.
  Mask<R> coupled = no_lanes<R>(), entered = coupled;
  for (int k = 0; k < t.rows; ++k) {
    const R own = abs1(t(k, k));
    for (int other = 0; other < t.rows; ++other) {
      if (other == k) continue;
      Complex<R>& entry = t(least(k, other), greatest(k, other));
      const R theirs = abs1(t(other, other)), size = abs1(entry);
      const Mask<R> faint = theirs <= noise, both = faint && own <= noise, strong = size > noise;
      // In a graded matrix, the entries between small eigenvalues are as small as they are.
      const Mask<R> graded = both && size <= root(own) * root(theirs);
      entry = select(lanes && faint && !strong && !graded, Complex<R>(R(0)), entry);
      if (other < k) {
        entered = entered || (faint && strong);
      } else {
        coupled = coupled || (faint && strong && (entered || both));
      }
    }
  }
  return coupled && lanes;
}

// Sets the real parts of x to log |w · 2^exponent|.
template <class R>
LACLI_FN void set_log_sizes(Vector<Complex<R>> w, R exponent, Vector<Complex<R>> x) {
  for (int i = 0; i < w.size; ++i) x[i].re = unbounded_size(w[i], exponent).log_of_size();
}

// Moves a column of T, down to the diagonal, on to that of its root in these lanes, and with it the
// `offset` of its eigenvalue from 1. Returns how far the column has moved, or the eigenvalue still
// has to. One that is zero stays so.
template <class R>
LACLI_INLINE R accept_root_column(Vector<Complex<R>> t, Vector<Complex<R>> root, Complex<R>& offset,
                                  Mask<R> lanes) {
  using C = Complex<R>;
  R distance(0);
  for (int i = 0; i < t.size; ++i) {
    distance = distance + abs1(t[i] - root[i]);
    t[i] = select(lanes, root[i], t[i]);
  }
  // r - 1 = (r² - 1) / (r + 1), which does not cancel.
  const C r = root[t.size - 1];
  offset = select(lanes, offset * reciprocal(r + constant<C>(1)), offset);
  return larger(distance, select(is_zero(r), R(0), abs1(offset)));
}

template <class R>
LACLI_KERNEL R accept_root(Matrix<Complex<R>> t, Matrix<Complex<R>> root,
                           Vector<Complex<R>> offsets, Mask<R> lanes) {
  R farthest(0);
  for (int j = 0; j < t.cols; ++j) {
    const R distance = accept_root_column(t.col(j).slice(0, j + 1), root.col(j), offsets[j], lanes);
    farthest = larger(farthest, distance);
  }
  return farthest;
}

}  // namespace lacli
