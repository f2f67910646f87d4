// The eigenvectors of a real tridiagonal matrix, from its eigenvalues. Multiplying out the
// rotations of the QR iteration takes about 5 n³ operations. This takes n³, but needs eigenvalues
// that are apart. So each vector is tested at the end, and the lanes that fail keep the rotations.
#pragma once

#include "algorithms/tiles.hpp"
#include "core/arena.hpp"

namespace lacli {

// For smaller matrices the rotations are less work. In single precision, the recurrences of larger
// ones overflow too often.
template <class R>
LACLI_INLINE bool suits_twisting(int order, int rows) {
  return order >= 5 && (sizeof(Element<R>) == 8 || rows <= 96);
}

// A symmetric tridiagonal T = (d, e) of about unit size. Without `HasDiagonal`, d is zero.
template <class R, bool HasDiagonal>
class TwistedSolver {
 public:
  // It holds on to copies, for the iteration overwrites its own.
  LACLI_INLINE TwistedSolver(Arena& arena, int size)
      : size_(size), rows_(arena.take<Row>(size + 1) + 1), down_(arena.take<R>(size)) {
    rows_[-1].e = rows_[size - 1].e = R(0);
  }
  LACLI_INLINE R& d(int i) { return rows_[i].d; }
  LACLI_INLINE R& e(int i) { return rows_[i].e; }

  // Returns the lanes in which no entry of e is negligible beside `norm`.
  LACLI_KERNEL Mask<R> prepare(R norm) {
    Mask<R> unreduced = !no_lanes<R>();
    for (int i = 0; i + 1 < size_; ++i) {
      Row& row = rows_[i];
      unreduced = unreduced && magnitude(row.e) > norm * R(LimitsOf<R>::eps);
      row.inverse = R(1) / row.e;
      row.before = rows_[i - 1].e * row.inverse, row.after = rows_[i + 1].e * row.inverse;
    }
    return unreduced;
  }

  // All rows of (T - λ) x = 0 but the last give one solution, from the top down, and all but the
  // first give another, from the bottom up. Each is accurate while it grows. They are joined where
  // their product is largest, which is at the largest entry of the eigenvector (Godunov; Fernando;
  // Parlett and Dhillon). That entry becomes 1.
  LACLI_KERNEL void solve(const R& eigenvalue, R* x) const {
    // There is more range to grow in below 1.
    const R value = eigenvalue, start(LimitsOf<R>::small);
    const int last = size_ - 1;
    const Row* const rows = rows_;
    R* const down = down_;
    const auto shifted = [&](int i)
                             LACLI_LAMBDA { return HasDiagonal ? value - rows[i].d : value; };
    R upper = down[0] = start, above(0), lower = x[last] = start, below(0);
    for (int i = 0, k = last; i < last; ++i, --k) {
      const R next = mul_add(shifted(i) * rows[i].inverse, upper, -(rows[i].before * above));
      above = upper, upper = down[i + 1] = next;
      const R previous =
          mul_add(shifted(k) * rows[k - 1].inverse, lower, -(rows[k - 1].after * below));
      below = lower, lower = x[k - 1] = previous;
    }
    R peak(0), twist(0), row(0), down_at_twist(1), up_at_twist(1);
    // Without a diagonal, the even entries are as long as the odd ones, and one of them will do.
    constexpr int step = HasDiagonal ? 1 : 2;
    for (int i = 0; i <= last; i += step, row = row + R(step)) {
      const R size = magnitude(down[i] * x[i]);
      const Mask<R> higher = size > peak;
      peak = larger(size, peak), twist = select(higher, row, twist);
      down_at_twist = select(higher, down[i], down_at_twist);
      up_at_twist = select(higher, x[i], up_at_twist);
    }
    const R inverse = R(1) / (down_at_twist * up_at_twist);
    const R down_factor = up_at_twist * inverse, up_factor = down_at_twist * inverse;
    row = R(0);
    for (int i = 0; i <= last; ++i, row = row + R(1)) {
      x[i] = select(row < twist, down[i] * down_factor, x[i] * up_factor);
    }
  }

  // ‖(T - λ) x‖²
  LACLI_INLINE R residual(R value, const R* x) const {
    R sum(0), carried(0);
    for (int i = 0; i < size_; ++i) {
      R entry = mul_sub(HasDiagonal ? value - rows_[i].d : value, x[i], carried);
      if (i + 1 < size_) entry = mul_add(rows_[i].e, x[i + 1], entry);
      carried = rows_[i].e * x[i];
      sum = mul_add(entry, entry, sum);
    }
    return sum;
  }

 private:
  // The last three are 1, the e before and the e after, over this e.
  struct Row {
    R d, e, inverse, before, after;
  };

  int size_;
  Row* rows_;
  R* down_;
};

// X = X L⁻ᵀ with XᵀX = L Lᵀ, for the first `Cols` columns. Returns the least square on L's
// diagonal.
template <int Cols, class R>
LACLI_INLINE R orthonormalize_strip(Matrix<R> x) {
  Tile<R, Cols, Cols> l;
  Tile<R, 1, Cols> row;
  l.each([](R& sum, int, int) LACLI_LAMBDA { sum = R(0); });
  for (int k = 0; k < x.rows; ++k) {
    row.load(x.from(k, 0));
    l.each([&](R& sum, int i, int j) LACLI_LAMBDA {
      if (j <= i) sum = mul_add(row.x[0][i], row.x[0][j], sum);
    });
  }
  // The diagonal holds reciprocals.
  R least_square(1);
  l.each([&](R& entry, int i, int j) LACLI_LAMBDA {
    if (j > i) return;
    LACLI_FOR (k, 0, j) entry = mul_sub(l.x[i][k], l.x[j][k], entry);
    if (j == i) least_square = smaller(least_square, entry);
    entry = j == i ? inverse_root(entry) : entry * l.x[j][j];
  });
  for (int k = 0; k < x.rows; ++k) {
    row.load(x.from(k, 0));
    row.each([&](R& entry, int, int j) LACLI_LAMBDA {
      LACLI_FOR (i, 0, j) entry = mul_sub(l.x[j][i], row.x[0][i], entry);
      entry = entry * l.x[j][j];
    });
    row.store(x.from(k, 0));
  }
  return least_square;
}

// Gram and Schmidt's method by strips. One pass is enough for columns that are nearly orthogonal
// already, and about 1 long or longer. Returns the lanes in which they were.
template <class R>
LACLI_KERNEL Mask<R> orthonormalize(Matrix<R> x, Matrix<R> overlaps) {
  Mask<R> independent = !no_lanes<R>();
  for_strips<strip_width<R>>(0, x.cols, [&](auto width, int left) LACLI_LAMBDA {
    const Matrix<R> done = x.columns(0, left), strip = x.columns(left, width.value);
    if (left > 0) {
      const Matrix<R> products = overlaps.block(0, 0, left, width.value);
      multiply(done.transposed(), strip, products, x.rows);
      multiply<Subtract>(done, products, strip, left);
    }
    independent = orthonormalize_strip<width.value>(strip) > R(0.25) && independent;
  });
  return independent;
}

// The lanes whose sorted values are far enough apart for each to have a vector of its own.
template <class R>
LACLI_INLINE Mask<R> are_apart(Vector<R> values, R norm) {
  R gap = norm;
  for (int i = 1; i < values.size; ++i) gap = smaller(gap, magnitude(values[i] - values[i - 1]));
  return gap > norm * R(LimitsOf<R>::eps * (sizeof(Element<R>) == 8 ? 0x1p22f : 0x1p7f));
}

// One of `Parts` matrices whose rows take turns in X.
template <int Parts, class R>
LACLI_INLINE Matrix<R> part_of(Matrix<R> x, int part) {
  return {x.at(part, 0), x.rows / Parts, x.cols, Parts * x.down, x.right};
}

// Sets the columns of X to the vectors of the first values, in the `lanes` that it returns. Each of
// its `Parts` gets orthonormal columns.
template <int Parts, class R, bool HasDiagonal>
LACLI_FN Mask<R> twisted_vectors(Arena& arena, TwistedSolver<R, HasDiagonal>& solver,
                                 Vector<R> values, R norm, Mask<R> lanes, Matrix<R> x) {
  if (!any_lane(lanes) || !any_lane(lanes = lanes && solver.prepare(norm))) return lanes;
  for (int j = 0; j < x.cols; ++j) solver.solve(values[j], x.at(0, j));
  const Matrix<R> overlaps = arena.row_major<R>(x.cols, strip_width<R>);
  for (int part = 0; part < Parts; ++part) {
    lanes = orthonormalize(part_of<Parts>(x, part), overlaps) && lanes;
  }
  // A residual is a few times the error of its eigenvalue, and seldom a third of this.
  const R most = norm * R((x.rows / Parts + 16) * LimitsOf<R>::eps), bound = most * most * R(Parts);
  for (int j = 0; j < x.cols; ++j) lanes = lanes && solver.residual(values[j], x.at(0, j)) <= bound;
  return lanes;
}

}  // namespace lacli
