// The principal logarithm, square root or power, on the triangular Schur form T. Square roots bring
// T so near to I that a short series in E = T - I is exact to rounding. The logarithm is then a
// multiple of that, and a power comes from squaring as often (Higham, Functions of Matrices, 2008,
// chapters 6 and 11; Higham and Lin, SIAM J. Matrix Anal. Appl. 32, 2011).
#pragma once

#include "frame/singularity.hpp"
#include "frame/spectrum.hpp"
#include "frame/squaring.hpp"
#include "frame/triangular_form.hpp"

namespace lacli::operations {

struct schur_function : Frame<1> {
  LACLI_SLOTS(result_slot)
  struct Options {
    // Without it, the logarithm.
    Optional<double> power;
    LACLI_FIELDS(power)
  };

  template <Group G, class S = typename G::Scalar, class R = Real<S>, class C = Complex<R>>
  LACLI_FN static void run(G& group, const Options& options) {
    const TriangularForm<S> form(group, 0);
    const Matrix<C> t = form.t;
    const double p = options.power.value_or(0);
    // How far rounding has usually moved an eigenvalue that is not ill-conditioned.
    const R blur = iterated_size(t, form.schur.z, group.template vector<R>(t.rows)) *
                   R(2 * domain::usual_noise<Element<S>>(t.rows));
    examine(group, form, blur, p);
    if (group.all_failed()) return;

    // T becomes the form of A / 2^exponent.
    const R scaled_by = exponent_of(form.schur.scaled.factor);
    const R shift = p == 0.5 ? scaled_by - R(2) * nearest_whole(scaled_by * R(0.5))
                             : exponent_of_centre(t.diagonal(), p);
    const R exponent = shift - scaled_by, factor = power_of_two(-shift);
    scale(t, factor);

    // A power above 1 can be far better conditioned than the roots, so its whole part avoids them.
    const double whole = p > 1 ? ::floor(p) : 0;
    const Matrix<C> base = whole ? group.template matrix<C>(t.rows, t.rows) : Matrix<C>{};
    if (whole) copy(t, base);
    Matrix<C> f = t;
    if (p - whole == 0.5) {
      triangular_root(group, t);
      group.doubted = group.doubted || is_unsteady_root(t, blur * factor);
    } else {
      f = by_series(group, t, blur * factor, exponent, p - whole);
    }
    if (whole) {
      const Matrix<C> product = group.template matrix<C>(t.rows, t.rows);
      group.kernels.gemm(raise(group, base, whole, Pattern::upper), f, product, Assign{},
                         Pattern::upper);
      f = product;
    }
    const Matrix<S> x = form.restore(group, f);
    if (p == 0.5) {
      scale(x, power_of_two(exponent * R(0.5)));
    } else if (p != 0) {
      scale_in_two_steps(x, binary_power(p, exponent, R(0)));
    }
    if (domain::amplifies_rounding<Element<S>>(p)) {
      group.doubted = group.doubted || largest_binade(x) > R(0);
    }
    group.store(result_slot, x);
  }

 private:
  // Fails what has no such function, and doubts what barely has.
  template <Group G, class S, class R = Real<S>>
  LACLI_INLINE static void examine(G& group, const TriangularForm<S>& form, R blur, double p) {
    const Vector<Complex<R>> w = form.t.diagonal();
    const R noise = largest_binade(form.t) * R(2 * domain::greatest_noise<Element<S>>(w.size));
    domain::pass_verdict(group, settle_on_cut(w, noise, blur, !is_complex<S>));
    if (p <= 0) {
      group.fail(count_up_to(w, R(0)) > R(0), domain::singular);
      return doubt_singularity(group, form.t, blur);
    }
    if (domain::lifts_rounding<Element<S>>(p)) {
      group.doubted = group.doubted || count_up_to(w, blur) > count_up_to(w, R(0));
    }
    const Mask<S> several = count_up_to(w, noise) > R(1) && group.info == R(0);
    if (!any_lane(several)) return;
    const Mask<S> coupled = uncouple_faint(form.t, noise, several);
    if constexpr (LastResort<G>) {
      // The equations leave open what lies between two zeros. Only where they are neighbours is the
      // principal value 0; and if they are coupled even there, they are defective.
      if (!coupled) return;
      move_faint_last(group, form, noise);
      settle_on_cut(w, noise, blur, !is_complex<S>);
      group.fail(uncouple_faint(form.t, noise, true) && count_up_to(w, blur) > 1, domain::singular);
    } else {
      group.fail(coupled, info::retry);
    }
  }

  template <LastResort G, class S, class R>
  static void move_faint_last(G& group, const TriangularForm<S>& form, R noise) {
    const Vector<int> chosen = group.template vector<int>(form.t.rows);
    for (int i = 0; i < chosen.size; ++i) chosen[i] = abs1(form.t(i, i)) > noise;
    group.fail(!group.kernels.reorder_schur(form.schur.t, form.schur.z, chosen), 1);
    form.follow_schur();
  }

  // A zero eigenvalue that is ill-conditioned does not come out faint. It shows in the least
  // singular value, which a solve with T and one with Tᴴ find closely if it is far below the next.
  template <Group G, class R>
  LACLI_INLINE static void doubt_singularity(G& group, Matrix<Complex<R>> t, R blur) {
    using C = Complex<R>;
    const Matrix<C> x = group.template matrix<C>(t.rows, 1), zero = group.template matrix<C>(1, 1);
    const Matrix<C> y = x.transposed();
    fill(zero.row(0), 0);
    set_probe(x.col(0), blur);
    solve_by_blocks(group, TriangularEquation<R>{Equation::continuous, t, zero, x, x}, R(0), false);
    const R first = frobenius_square(x);
    if (!any_lane(!(first < R(0x1p-30)))) return;
    conjugate(x), scale(x, blur);
    solve_by_blocks(group, TriangularEquation<R>{Equation::continuous, zero, t, y, y}, R(0), false);
    group.doubted = group.doubted || !(first < R(0x1p-30) || frobenius_square(x) < first);
  }

  // The power of two to divide T by. The logarithm needs the fewest roots from the middle of the
  // spectrum. A power stays in range if the eigenvalue that dominates it is near 1.
  template <class R>
  LACLI_INLINE static R exponent_of_centre(Vector<Complex<R>> w, double p) {
    const auto exponent = [&](bool least) LACLI_LAMBDA {
      return unbounded_size(extreme_modulus(w, least), R(0)).exponent;
    };
    const R centre =
        p != 0 ? exponent(p < 0) : nearest_whole((exponent(true) + exponent(false)) * R(0.5));
    return clamped(centre, LimitsOf<R>::largest_exponent / 2 - 16);
  }

  // Tᵖ or, for p = 0, log(T · 2^exponent). Overwrites T.
  template <Group G, class R, class C = Complex<R>>
  LACLI_INLINE static Matrix<C> by_series(G& group, Matrix<C> t, R blur, R exponent, double p) {
    const int n = t.rows;
    const Matrix<C> spare = group.template matrix<C>(n, n);
    const Vector<C> w = group.template vector<C>(n);
    copy(as_row(t.diagonal()), as_row(w));
    const R roots = root_until_near_identity(group, t, blur, spare);

    int squarings = 0;
    for (; magnitude(p) > 1; p /= 2) ++squarings;
    const Matrix<C> f = series(group, t, p, spare);
    if (p != 0) {
      square_repeatedly(group, f, roots + R(squarings), spare, Pattern::upper);
    } else {
      scale_in_two_steps(f, SplitFactor<R>::of(R(1), roots));
      set_log_sizes(w, exponent, f.diagonal());
    }
    return f;
  }

  template <class R>
  static constexpr int degree = sizeof(Element<R>) == 8 ? 15 : 9;
  // The series converges to rounding for an E of this norm.
  template <class R>
  static constexpr Element<R> radius = sizeof(Element<R>) == 8 ? 0.07 : 0.12;

  // Overwrites T with E = T^(1 / 2^roots) - I, and returns each lane's number of roots.
  template <Group G, class R, class C = Complex<R>>
  LACLI_INLINE static R root_until_near_identity(G& group, Matrix<C> t, R blur, Matrix<C> spare) {
    const Vector<C> offsets = group.template vector<C>(t.rows);
    fill(offsets, -1);
    combine(views(as_row(offsets), as_row(t.diagonal())), {{1, 1}}, views(as_row(offsets)));
    R roots(0);
    Mask<R> active = group.info == R(0);
    // Each root halves the logarithm, so a finite one is small long before the last.
    for (int taken = 0; taken < 2 * LimitsOf<R>::largest_exponent && any_lane(active); ++taken) {
      copy(t, spare);
      triangular_root(group, spare);
      if (taken == 0) group.doubted = group.doubted || is_unsteady_root(spare, blur);
      const R distance = accept_root(t, spare, offsets, active);
      roots = roots + select(active, R(1), R(0));
      active = active && distance > R(radius<R>) && distance <= R(LimitsOf<R>::max);
    }
    copy(as_row(offsets), as_row(t.diagonal()));
    return roots;
  }

  // (I + E)ᵖ - I for |p| ≤ 1, or log(I + E) for p = 0, by Horner's rule in E³.
  template <Group G, class C, class R = Real<C>>
  LACLI_INLINE static Matrix<C> series(G& group, Matrix<C> e, double p, Matrix<C> spare) {
    constexpr int last = degree<R>;
    double c[last + 1] = {0, p != 0 ? p : 1}, at_minus_one = 1;
    LACLI_UNROLL
    for (int k = 1; k < last; ++k) {
      c[k + 1] = c[k] * (p - k) * (1.0 / (k + 1));
      at_minus_one += k % 2 ? -c[k] : c[k];
    }
    // A zero eigenvalue is -1 in E. The last term, which is below rounding elsewhere, maps it to 0.
    if (p > 0) c[last] = at_minus_one;

    const auto square = [&]() LACLI_LAMBDA { return group.template matrix<C>(e.rows, e.rows); };
    const Matrix<C> e2 = square(), e3 = square(), sum = square();
    group.kernels.gemm(e, e, e2, Assign{}, Pattern::upper);
    group.kernels.gemm(e2, e, e3, Assign{}, Pattern::upper);
    for (int k = last; k > 0; k -= 3) {
      if (k < last) group.kernels.gemm(e3, sum, spare, Assign{}, Pattern::upper);
      combine(views(e, e2, e3, k < last ? spare : e3),
              {{c[k - 2], c[k - 1], c[k], double(k < last)}}, views(sum));
    }
    return sum;
  }
};

}  // namespace lacli::operations
