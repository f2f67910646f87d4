// Substitution in matrix equations whose coefficients are complex and upper triangular.
#pragma once

#include "algorithms/elementary.hpp"

namespace lacli {

enum class Equation {
  // A X + X B = C
  continuous,
  // one · X - A X B = C. Beside X it builds P = -X B, with which it reads one · X + A P = C.
  discrete,
  // X X = C above the diagonal, which holds its roots already. A, B and P are X.
  root,
};

// X starts as C. P is X itself, unless the equation is discrete.
template <class R>
struct TriangularEquation {
  using C = Complex<R>;

  Equation kind;
  Matrix<C> a, b, x, p;

  // Needs the entries below it and to its left. Where the equation says nothing of it, it is 0.
  LACLI_INLINE void solve_entry(int i, int j, R one) const {
    C rest = x(i, j), before = kind == Equation::discrete ? p(i, j) : constant<C>(0);
    for (int k = (kind == Equation::root ? j : a.rows) - 1; k > i; --k) {
      rest = mul_sub(a(i, k), p(k, j), rest);
    }
    for (int k = 0; k < (kind == Equation::root ? 0 : j); ++k) {
      before = mul_sub(x(i, k), b(k, j), before);
    }
    const C left = a(i, i), right = b(j, j);
    const bool discrete = kind == Equation::discrete;
    const C entry = Divisor<C>::of(discrete ? mul_sub(left, right, C(one)) : left + right)
                        .divide(discrete ? mul_sub(left, before, rest) : rest + before);
    x(i, j) = entry;
    if (discrete) p(i, j) = mul_sub(entry, right, before);
  }
};

// The entries of one diagonal of X do not wait for each other.
template <class R>
LACLI_KERNEL void substitute(const TriangularEquation<R>& given, R one) {
  const TriangularEquation<R> equation = given;
  const int m = equation.x.rows, n = equation.x.cols;
  for (int offset = equation.kind == Equation::root ? 1 : 1 - m; offset < n; ++offset) {
    for (int i = greatest(-offset, 0); i < least(m, n - offset); ++i) {
      equation.solve_entry(i, i + offset, one);
    }
  }
}

template <class R>
LACLI_KERNEL void take_roots(Vector<Complex<R>> x) {
  for (int i = 0; i < x.size; ++i) x[i] = principal_root(x[i]);
}

// Whether a change of `noise` in an eigenvalue of A or B can make a divisor of the equation zero.
template <class R>
LACLI_FN Mask<R> eigenvalues_clash(Equation kind, Vector<Complex<R>> a, Vector<Complex<R>> b, R one,
                                   R noise) {
  using C = Complex<R>;
  Mask<R> found = no_lanes<R>();
  for (int i = 0; i < a.size; ++i) {
    for (int j = 0; j < b.size; ++j) {
      const C x = a[i], y = b[j];
      found = found || (kind == Equation::discrete
                            ? abs1(mul_sub(x, y, C(one))) <= noise * larger(abs1(x), abs1(y))
                            : abs1(x + y) <= noise);
    }
  }
  return found;
}

}  // namespace lacli
