// A Schur form that is triangular for real matrices too, and equations in such forms. The iteration
// and the products with Z stay real; only the work on the triangle, a small part, is complex.
#pragma once

#include "algorithms/block_turns.hpp"
#include "algorithms/combine.hpp"
#include "algorithms/sylvester.hpp"
#include "frame/schur_form.hpp"

namespace lacli {

// A · schur.scaled.factor = Z G T Gᴴ Zᴴ. G is the identity for a complex A.
template <class S>
class TriangularForm {
 public:
  using R = Real<S>;
  using C = Complex<R>;

  SchurForm<S> schur;
  Matrix<C> t;

  template <Group G>
  LACLI_INLINE TriangularForm(G& group, int input) : schur(group, input, true, true) {
    const int n = schur.t.rows;
    if constexpr (is_complex<S>) {
      t = schur.t;
    } else {
      t = group.template matrix<C>(n, n), turns_ = group.arena.template row_major<R>(2, n);
    }
    follow_schur();
  }

  // Makes T anew, after a change to `schur`.
  LACLI_FN void follow_schur() const {
    if constexpr (!is_complex<S>) {
      find_turns(schur.t, turns_);
      copy(schur.t, t);
      turn_rows(t, turns_, true, Extent::from_diagonal);
      turn_rows(t.transposed(), turns_, false, Extent::to_diagonal);
      set_turned_blocks(schur.t, t);
    }
  }

  // Z G F Gᴴ Zᴴ for a function F of T. It overwrites F and the Schur form, and lies in the latter.
  template <Group G>
  LACLI_FN Matrix<S> restore(G& group, Matrix<C> f) const {
    const Matrix<S> z = schur.z, zf = group.template matrix<S>(t.rows, t.rows);
    if constexpr (is_complex<S>) {
      group.kernels.gemm(z, f, zf, Assign{}, Pattern::hessenberg_right);
    } else {
      turn_rows(f, turns_, false, Extent::from_diagonal);
      turn_rows(f.transposed(), turns_, true, Extent::to_diagonal);
      copy_real_parts(f, schur.t);
      group.kernels.gemm(z, schur.t, zf, Assign{}, Pattern::hessenberg_right);
    }
    conjugate(z);
    group.kernels.gemm(zf, z.transposed(), schur.t);
    return schur.t;
  }

  // (Z G)ᴴ X (Z G) with the Z G of `right` on the right. It may overwrite X, and lie there.
  template <Group G>
  LACLI_FN Matrix<C> to_bases(G& group, Matrix<S> x, const TriangularForm& right,
                              Matrix<S> spare) const {
    group.kernels.gemm(x, right.schur.z, spare);
    conjugate(spare);
    group.kernels.gemm(schur.z.transposed(), spare, x);
    conjugate(x);
    if constexpr (is_complex<S>) {
      return x;
    } else {
      const Matrix<C> y = group.template matrix<C>(x.rows, x.cols);
      copy(x, y);
      turn_rows(y, turns_, true, Extent::all);
      turn_rows(y.transposed(), right.turns_, false, Extent::all);
      return y;
    }
  }

  // The way back, from Y to X.
  template <Group G>
  LACLI_FN void from_bases(G& group, Matrix<C> y, const TriangularForm& right, Matrix<S> spare,
                           Matrix<S> x) const {
    if constexpr (!is_complex<S>) {
      turn_rows(y, turns_, false, Extent::all);
      turn_rows(y.transposed(), right.turns_, true, Extent::all);
      copy_real_parts(y, x);
    }
    group.kernels.gemm(schur.z, x, spare);
    conjugate(spare);
    group.kernels.gemm(spare, right.schur.z.transposed(), x);
    conjugate(x);
  }

 private:
  Matrix<R> turns_;
};

// Substitution takes blocks of this order, and products do the rest. A GPU thread has no use for
// blocks, and a team of threads needs large ones.
template <class R>
constexpr int substitution_block =
#if defined(__CUDACC__)
    0;
#else
    is_whole_batch<R> ? 64 : 8;
#endif

// Solves a continuous or discrete equation. B may be `lower` triangular instead.
template <Group G, class R>
LACLI_FN void solve_by_blocks(G& group, const TriangularEquation<R>& whole, R one, bool lower) {
  using C = Complex<R>;
  constexpr int block = substitution_block<R>;
  const int m = whole.x.rows, n = whole.x.cols;
  for (int done = 0; done < n; done += block ? block : n) {
    const int width = least(block ? block : n, n - done), left = lower ? n - done - width : done;
    const Matrix<C> b = whole.b.block(left, left, width, width);
    const Matrix<C> x = whole.x.columns(left, width), p = whole.p.columns(left, width);
    if (const int first = lower ? n - done : 0; block && done > 0) {
      group.kernels.gemm(whole.x.columns(first, done), whole.b.block(first, left, done, width), p,
                         Subtract{});
    }
    for (int end = m; end > 0; end -= block ? block : m) {
      const int height = least(block ? block : m, end), top = end - height;
      TriangularEquation<R> part{whole.kind, whole.a.block(top, top, height, height), b,
                                 x.block(top, 0, height, width), p.block(top, 0, height, width)};
      if (block && end < m) {
        group.kernels.gemm(whole.a.block(top, end, height, m - end), p.from(end, 0), part.x,
                           Subtract{});
      }
      if (lower) {
        part.b = b.reversed(), part.x = part.x.cols_reversed(), part.p = part.p.cols_reversed();
      }
      substitute(part, one);
    }
  }
}

// Overwrites an upper triangular U with its principal root (Björck and Hammarling, in blocks).
template <Group G, class R>
LACLI_FN void triangular_root(G& group, Matrix<Complex<R>> u) {
  constexpr int block = substitution_block<R>;
  take_roots(u.diagonal());
  for (int left = 0; left < u.rows; left += block ? block : u.rows) {
    const int width = least(block ? block : u.rows, u.rows - left);
    const Matrix<Complex<R>> corner = u.block(left, left, width, width);
    substitute(TriangularEquation<R>{Equation::root, corner, corner, corner, corner}, R(0));
    if (!block || left == 0) continue;
    const Matrix<Complex<R>> above = u.block(0, left, left, width);
    const TriangularEquation<R> rest{Equation::continuous, u.block(0, 0, left, left), corner, above,
                                     above};
    solve_by_blocks(group, rest, R(0), false);
  }
}

}  // namespace lacli
