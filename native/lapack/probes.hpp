// Tests of what LAPACK's iterations return. They can report success for a wrong result: zlahqr, for
// one, takes the phase of subnormal numbers, and its Z is then not unitary. Each test tries the
// factors on one vector, so it costs O(n²). All matrices are column-major, and of about unit size.
#pragma once

#include "algorithms/householder.hpp"
#include "algorithms/probe.hpp"
#include "lapack/symbols.hpp"

namespace lacli::lapack {

template <class S>
class Probe {
 public:
  using R = Real<S>;

  explicit Probe(Routines<S> routines) : routines_(routines) {}

  // Takes y = A x, before A is overwritten. A `hermitian` A is given by its lower triangle.
  void remember(Matrix<S> a, bool hermitian = false) {
    x_ = probe(a.cols);
    if (!hermitian) {
      y_ = times(a, x_);
      return;
    }
    y_ = routines_.arena.template vector<S>(a.rows);
    routines_.blas({"symv", "hemv"}, 'L', a.rows, constant<S>(1), a, leading(a), x_, 1,
                   constant<S>(0), y_, 1);
  }

  // Whether that A is U diag(s) Vh, with orthonormal vectors.
  bool confirms_svd(Matrix<S> u, Vector<R> s, Matrix<S> vh) {
    const Vector<S> inner = times(vh, x_).slice(0, s.size);
    return is_product(u.columns(0, s.size), s, inner) && is_orthonormal(u) &&
           is_orthonormal(vh, true);
  }

  // Whether it is V diag(w) Vᴴ, with a unitary V.
  bool confirms_eigh(Matrix<S> v, Vector<R> w) {
    return is_product(v, w, times(v, x_, true)) && is_orthonormal(v);
  }

  // Whether it is Z T Zᴴ, with a unitary Z.
  bool confirms_schur(Matrix<S> t, Matrix<S> z) {
    const Vector<S> inner = times(z, x_, true);
    return is_near(times(z, times(t, inner)), y_, frobenius_norm(t), z) &&
           is_near(times(z, inner), x_, 1, z);
  }

  // Whether A V = V diag(w) or, for `left` vectors, Aᴴ V = V diag(conj w). V has unit columns.
  bool confirms_eig(Matrix<S> a, Vector<S> w, Matrix<S> v, bool left) {
    const Vector<S> x = probe(w.size), image = times(a, times(v, x), left);
    for (int i = 0; i < w.size; ++i) x[i] = x[i] * (left ? conj(w[i]) : w[i]);
    return is_near(times(v, x), image, frobenius_norm(a), a);
  }

 private:
  bool is_product(Matrix<S> u, Vector<R> s, Vector<S> inner) {
    for (int i = 0; i < s.size; ++i) inner[i] = inner[i] * s[i];
    return is_near(times(u, inner), y_, root(sum_of_squares(s)), u);
  }

  // The columns of Q, or its `rows`.
  bool is_orthonormal(Matrix<S> q, bool rows = false) {
    const Vector<S> x = probe(rows ? q.rows : q.cols);
    return is_near(times(q, times(q, x, rows), !rows), x, 1, q);
  }

  // LAPACK's own tests pass 30 times the order of a factor times eps, and its SVD drops entries of
  // 100 eps. Overwrites `found`.
  bool is_near(Vector<S> found, Vector<S> expected, R size, Matrix<S> factor) const {
    for (int i = 0; i < found.size; ++i) found[i] = found[i] - expected[i];
    const R order = R(greatest(greatest(factor.rows, factor.cols), x_.size));
    return root(sum_of_squares(found)) <= (30 * order + 200) * LimitsOf<S>::eps * size;
  }

  static R frobenius_norm(Matrix<S> a) {
    R sum = 0;
    for (int j = 0; j < a.cols; ++j) sum += sum_of_squares(a.col(j));
    return root(sum);
  }

  Vector<S> probe(int size) {
    const Vector<S> x = routines_.arena.template vector<S>(size);
    set_probe(x, 1);
    return x;
  }

  // A x or Aᴴ x. A small product takes less time than a call of BLAS.
  Vector<S> times(Matrix<S> a, Vector<S> x, bool adjoint = false) {
    const Vector<S> y = routines_.arena.template vector<S>(adjoint ? a.cols : a.rows);
    if (greatest(a.rows, a.cols) > 12) {
      routines_.blas({"gemv"}, adjoint ? 'C' : 'N', a.rows, a.cols, constant<S>(1), a, leading(a),
                     x, 1, constant<S>(0), y, 1);
      return y;
    }
    for (int i = 0; i < y.size; ++i) {
      S sum = constant<S>(0);
      for (int k = 0; k < x.size; ++k) sum = mul_add(adjoint ? conj(a(k, i)) : a(i, k), x[k], sum);
      y[i] = sum;
    }
    return y;
  }

  Routines<S> routines_;
  Vector<S> x_, y_;
};

}  // namespace lacli::lapack
