// Bartels and Stewart's method: an equation is solved in the bases that make its coefficients
// triangular.
#pragma once

#include "algorithms/probe.hpp"
#include "frame/domain.hpp"
#include "frame/squaring.hpp"
#include "frame/triangular_form.hpp"

namespace lacli {

// Overwrites a screened C of unit size with X. The coefficients are `left.t` and B, which is
// `lower` or upper triangular in the basis of `right`. Both are at most of unit size.
template <Group G, class S, class R = Real<S>>
LACLI_FN void solve_in_bases(G& group, Equation kind, const TriangularForm<S>& left,
                             const TriangularForm<S>& right, Matrix<Complex<R>> b, bool lower,
                             R one, Matrix<S> c) {
  using C = Complex<R>;
  const R size = larger(larger(largest_binade(left.t), largest_binade(b)), R(1));
  // Two eigenvalues move, and entries reach twice their binade.
  const R noise = size * R(4 * domain::usual_noise<Element<S>>(greatest(c.rows, c.cols)));
  const auto clash = [&](R within) LACLI_LAMBDA {
    return eigenvalues_clash(kind, left.t.diagonal(), b.diagonal(), one, within);
  };
  // Solves in place, and returns the lanes where Y is so large that rounding outweighs C.
  const auto blows_up = [&](Matrix<C> y) LACLI_LAMBDA {
    const bool discrete = kind == Equation::discrete;
    const Matrix<C> p = discrete ? group.template matrix<C>(y.rows, y.cols) : y;
    if (discrete) clear_lanes(p, !no_lanes<S>());
    solve_by_blocks(group, TriangularEquation<R>{kind, left.t, b, y, p}, one, lower);
    return largest_binade(y) * (discrete ? noise * size : noise) >= R(0.25);
  };

  // Rounding moves ill-conditioned eigenvalues further, and defective ones by a root of eps. C may
  // hide that they clash, so those get a trial with another.
  const Mask<S> suspects = clash(size * R(root(root(LimitsOf<S>::eps))) + noise);
  if (any_lane(suspects)) [[unlikely]] {
    group.fail(clash(noise), domain::not_unique);
    if (group.all_failed()) return;
    const Vector<C> probe = group.template vector<C>(c.rows * c.cols);
    set_probe(probe, R(1));
    const Stride step = sizeof(C);
    group.doubted = blows_up({probe.data, c.rows, c.cols, c.cols * step, step}) && suspects;
  }

  const Matrix<S> spare = group.template matrix<S>(c.rows, c.cols);
  const Matrix<C> y = left.to_bases(group, c, right, spare);
  group.doubted = blows_up(y) || group.doubted;
  left.from_bases(group, y, right, spare, c);
}

}  // namespace lacli
