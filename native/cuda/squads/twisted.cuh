// The eigenvectors of a tridiagonal matrix from its eigenvalues, with a thread for each. The method
// is that of algorithms/twisted.hpp. For a squad within one warp.
#pragma once

#include "cuda/squads/sheet.cuh"

namespace lacli::cuda::squad {

// A tridiagonal T of order n, or with two `Parts` that of Golub and Kahan, of order 2 n, whose
// diagonal is zero. The rows of a vector of the latter go to two matrices in turn.
template <class R, int Parts>
struct Twisting {
  // The diagonal entry of a row comes first in the first; the second has the entry after it, which
  // is zero in the last row, and the reciprocal of that.
  Strip<Run<R, 2>> diagonal, couplings;
  Sheet<R> parts[Parts];

  // Sets column j of each part to unit length, and returns the square of the vector's residual.
  __device__ R solve(R value, int j) const {
    const int n = parts[0].rows;
    const R start = Limits<R>::small;
    const auto shifted = [&](int i) { return Parts == 1 ? value - diagonal[i][0] : value; };

    // `carried` is the entry before, times its coupling.
    R x = start, carried = 0;
#pragma unroll 2
    for (int i = 0; i < n; ++i) {
      LACLI_FOR (p, 0, Parts) {
        const Run<R, 2> e = couplings[Parts * i + p];
        const R next = mul_add(shifted(i), x, -carried) * e[1];
        parts[p](i, j) = x;
        carried = e[0] * x, x = next;
      }
    }

    // Calls visit(i, part, entry) on the solution from the bottom up.
    const auto climb = [&](auto visit) {
      R x = start, carried = 0;
#pragma unroll 2
      for (int i = n - 1; i >= 0; --i) {
        LACLI_FOR (back, 0, Parts) {
          const int p = Parts - 1 - back;
          const Run<R, 2> e = couplings[greatest(Parts * i + p - 1, 0)];
          const R next = mul_add(shifted(i), x, -carried) * e[1];
          visit(i, p, x);
          carried = e[0] * x, x = next;
        }
      }
    };
    R peak = 0, up_at_twist = 1;
    int twist = 0;
    climb([&](int i, int p, R up) {
      const R size = p == 0 ? magnitude(parts[0](i, j) * up) : 0;
      if (p == 0 && size > peak) peak = size, twist = i, up_at_twist = up;
    });
    const R down_factor = 1 / parts[0](twist, j), up_factor = 1 / up_at_twist;
    R units[Parts] = {};
    climb([&](int i, int p, R up) {
      const R entry = parts[p](i, j) = i < twist ? parts[p](i, j) * down_factor : up * up_factor;
      units[p] = mul_add(entry, entry, units[p]);
    });
    LACLI_FOR (p, 0, Parts) units[p] = inverse_root(units[p]);

    // A row of the residual is complete with the next entry.
    R squares = 0, open = 0, coupling = 0;
    carried = 0;
#pragma unroll 2
    for (int i = 0; i < n; ++i) {
      LACLI_FOR (p, 0, Parts) {
        const R entry = parts[p](i, j) *= units[p], row = mul_add(coupling, entry, open);
        squares = mul_add(row, row, squares);
        open = mul_sub(shifted(i), entry, carried);
        coupling = couplings[Parts * i + p][0], carried = coupling * entry;
      }
    }
    return mul_add(open, open, squares);
  }
};

// The error of a vector lies along the others, and falls with the distance of their values. So in
// the squads that are `hopeful`, this takes from each column of X its parts along the columns
// before it whose values are near. Returns whether the columns were nearly orthogonal already.
template <class R>
__device__ inline bool orthogonalize_neighbours(Sheet<R> x, R value, R norm, bool hopeful) {
  const int j = rank();
  // All columns change at once, which leaves errors of the squares of the overlaps.
  const R negligible = root(Limits<R>::eps) / 4;
  bool unfinished = hopeful;
#pragma unroll 1
  for (int round = 0; round < 3 && anywhere(unfinished); ++round) {
    R worst = 0;
#pragma unroll 1
    for (int distance = 1;; ++distance) {
      const R gap = value - shuffle(value, greatest(j - distance, 0));
      const bool near = unfinished && distance <= j && j < x.cols && gap < norm * R(0.125);
      if (!anywhere(near)) break;
      const int own = least(j, x.cols - 1), other = greatest(own - distance, 0);
      R sums[2] = {};
      sync();
      in_fours(0, x.rows, [&](auto count, int top) {
        LACLI_FOR (k, 0, count.value)
          sums[k % 2] = mul_add(x(top + k, own), x(top + k, other), sums[k % 2]);
      });
      const R overlap = sums[0] + sums[1];
      if (near) worst = larger(magnitude(overlap), worst);
      in_fours(0, x.rows, [&](auto count, int top) {
        R entries[count.value];
        LACLI_FOR (k, 0, count.value)
          entries[k] = mul_sub(overlap, x(top + k, other), x(top + k, own));
        sync();
        LACLI_FOR (k, 0, count.value) {
          if (near) x(top + k, own) = entries[k];
        }
      });
    }
    hopeful = !any(worst > R(0.125)) && hopeful;
    unfinished = any(worst > negligible) && hopeful;
    if (!anywhere(unfinished)) break;
    share_writes(unfinished ? x.cols : 0, [&](int own) {
      const Matrix<R> column = x.matrix().columns(own, 1);
      lacli::scale(column, inverse_root(sum_of_squares(column.col(0))));
    });
  }
  sync();
  return hopeful && !unfinished;
}

// Sets the columns of each part to the vectors of the threads' values, which ascend, in the squads
// that are `hopeful`. Returns whether they pass the test.
template <class R, int Parts>
__device__ inline bool twisted_vectors(const Twisting<R, Parts>& t, R value, R norm, bool hopeful) {
  const int n = t.parts[0].rows;
  const R most = norm * R(n + 16) * Limits<R>::eps;
  bool fails = false;
  share_writes(hopeful ? n : 0,
               [&](int j) { fails = !(t.solve(value, j) <= most * most * Parts); });
  hopeful = !any(fails) && hopeful;
#pragma unroll 1
  for (int p = 0; p < Parts; ++p) {
    hopeful = orthogonalize_neighbours(p ? t.parts[Parts - 1] : t.parts[0], value, norm, hopeful);
  }
  return hopeful;
}

}  // namespace lacli::cuda::squad
