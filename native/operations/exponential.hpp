// exp(t A) by scaling and squaring. The Taylor polynomial of degree 18 takes five products and no
// solve (Bader, Blanes and Casas, Mathematics 7, 2019). The scaling is chosen from the norms of
// powers of A, which for a matrix far from normal are much smaller than the powers of its norm
// (Al-Mohy and Higham, SIAM J. Matrix Anal. Appl. 31, 2009).
//
// Two things can still go wrong, and the later attempts are for them. Scaling may flush an entry
// that a huge one would have made count, so the second balances A first. The squares of a dense A
// that is far from normal cancel, so the third works on the Schur form, whose squares do not.
#pragma once

#include "algorithms/determinant.hpp"
#include "algorithms/schur_blocks.hpp"
#include "frame/squaring.hpp"
#include "frame/systems.hpp"

namespace lacli::operations {

struct exponential : Frame<1> {
  LACLI_SLOTS(result_slot)
  struct Options {
    Complex<double> scale;
    LACLI_FIELDS(scale)
  };
  static constexpr bool has_wide_lanes = false;

  template <Group G, class S = typename G::Scalar, class R = Real<S>>
  LACLI_FN static void run(G& group, const Options& options) {
    const int n = group.rows();
    if constexpr (LastResort<G>) {
      if (group.attempt > 0) return run_carefully(group, options.scale);
    }
    // Products are as fast by rows as by columns, and rows need no transposing.
    const Matrix<S> a = group.arena.template row_major<S>(n, n);
    group.load(0, a);
    group.store(result_slot, scale_and_square(group, a, options.scale));
  }

 private:
  template <LastResort G, class S = typename G::Scalar, class R = Real<S>>
  static void run_carefully(G& group, Complex<double> t) {
    const int n = group.rows();
    const auto square = [&] { return group.template matrix<S>(n, n); };
    const Matrix<S> a = square();
    const Vector<R> d = group.template vector<R>(n);
    group.load(0, a);
    const bool balanced = group.kernels.balance(a, d);
    const Matrix<S> x =
        group.attempt < last_attempt ? scale_and_square(group, a, t) : by_schur_form(group, a, t);
    for (int i = 0; i < n && balanced; ++i) {
      for (int j = 0; j < n; ++j) scale_by_quotient(x.block(i, j, 1, 1), d[i], d[j]);
    }
    group.store(result_slot, x);
  }

  template <LastResort G, class S, class R = Real<S>>
  static Matrix<S> by_schur_form(G& group, Matrix<S> a, Complex<double> t) {
    const Matrix<S> z = group.template matrix<S>(a.rows, a.rows);
    const Scale<R> scaled = screen(group, a, Scaling::unit);
    group.fail_with(group.kernels.schur(a, true, z));
    scaled.undo(a);
    if (largest_binade(a) > LimitsOf<S>::max) group.overflow(true);
    if (group.info != 0) return a;
    const Vector<Complex<R>> w = group.template vector<Complex<R>>(a.rows);
    schur_eigenvalues(a, w);
    double fastest = -INFINITY;
    for (int i = 0; i < w.size; ++i) fastest = larger(fastest, t.re * w[i].re - t.im * w[i].im);

    const Matrix<S> f = scale_and_square(group, a, t), x = group.template matrix<S>(a.rows, a.rows);
    // The condition number is about ‖t A‖ times the excess of the result over its eigenvalues.
    const double excess = ::exp(::log(double(largest_binade(f))) - fastest);
    group.doubted |= excess * abs1(t) * scaled.largest * LimitsOf<S>::eps > 1.0 / 16;
    group.kernels.gemm(z, f, a);
    conjugate(z);
    group.kernels.gemm(a, z.transposed(), x);
    return x;
  }

  // Screens and overwrites A.
  template <Group G, class S, class R = Real<S>>
  LACLI_FN static Matrix<S> scale_and_square(G& group, Matrix<S> a, Complex<double> t) {
    const int n = a.rows;
    const auto square = [&]() LACLI_LAMBDA { return group.arena.template row_major<S>(n, n); };
    const Matrix<S> a2 = square(), a3 = square(), a6 = square(), f = square();
    const R early = multiply_within_range(group, a, t);
    group.kernels.gemm(a, a, a2);
    group.kernels.gemm(a2, a, a3);
    group.kernels.gemm(a3, a3, a6);
    const R of_square = one_norm(a2), halvings = halvings_for(a, of_square, a6);
    // The squares of A's diagonal are terms of A². If they cancel, the halvings are too few to show
    // that again.
    const R term = largest_binade(as_row(a.diagonal()));
    const Mask<S> cancelled = term * term > larger(of_square, R(1)) * R(32);
    const R h = power_of_two(-halvings), h3 = h * h * h, factors[] = {h, h * h, h3, h3 * h3};

    // With Y = S - P Q, the polynomial less I is F + k Y + (Y + V) Y.
    constexpr double k = -11.1485029717743684;
    const Matrix<S> p = a, q = a2, y = a3, v = a6;
    combine(views(a, a2, a3, a6),
            {{0.10986328125, 0.0087890625, 0.0009765625, 0},
             {0, -0.0843539583662846275, -0.0154723309878194026, -0.0000127976269543584802},
             {-0.0676404519071381908, 0.0675961301770459646, 0.0295552570429315527,
              -0.0000139180257516060701},
             {1.68015813878906197, 0.0571779846478865513, -0.00698210122488052084,
              0.0000334975017086070538},
             {0.245910220901108638, 1.36266708320819048, 0.498921025691694273,
              -0.000640927430058536639}},
            views(p, q, y, v, f), factors);
    group.kernels.gemm(p, q, y, Subtract{});
    combine(views(f, y, v), {{1, k, 0}, {0, -1, -1}}, views(f, v));
    group.kernels.gemm(v, y, f, Subtract{});

    const Squared<R> squared = square_repeatedly(group, f, early + halvings, a, Pattern::full);
    group.doubted = squared.spoilt;
    if (group.attempt < last_attempt) group.fail(cancelled || squared.cancelled, info::retry);
    return f;
  }

  // Screens A, and makes it t A / 2^s with a sixth power that cannot overflow. Returns s.
  template <Group G, class S, class R = Real<S>>
  LACLI_INLINE static R multiply_within_range(G& group, Matrix<S> a, Complex<double> t) {
    using T = Element<S>;
    const R largest = smaller(screen(group, a, Scaling::none).largest, R(LimitsOf<S>::max));
    const double size_of_t = larger(binade(t), double(LimitsOf<S>::min));
    const double of_t = exponent_of(size_of_t), of_sums = exponent_of(binade(double(a.rows))) + 4;
    const R excess = exponent_of(binade(larger(largest, R(LimitsOf<S>::min)))) +
                     R(T(of_t + of_sums - LimitsOf<S>::largest_exponent / 6 + 1));
    const R halvings = select(group.info == R(0), larger(excess, R(0)), R(0));
    if (t.re == 1 && t.im == 0 && !any_lane(halvings > R(0))) return halvings;
    const R power = SplitFactor<R>::of(R(1), R(T(of_t)) - halvings).value();
    if (group.attempt == 0 && any_lane(halvings > R(0))) {
      const R flushed = R(LimitsOf<S>::small_square) / power;
      group.fail(halvings > R(0) && has_entry_below(a, flushed), info::retry);
    }
    if constexpr (is_complex<S>) {
      scale(a, S(power * R(T(t.re / size_of_t)), power * R(T(t.im / size_of_t))));
    } else {
      scale(a, power * R(T(t.re / size_of_t)));
    }
    return halvings;
  }

  // The terms that the polynomial leaves out begin with A¹⁸ times A, A² and A³. They are below
  // rounding if those, taken to the power 1/19 and so on, are at most 1.09 ≈ 2^0.1.
  template <class S, class R = Real<S>>
  LACLI_INLINE static R halvings_for(Matrix<S> a, R norm_of_square, Matrix<S> a6) {
    using T = Element<S>;
    const R first = rough_log2(one_norm(a)), second = rough_log2(norm_of_square);
    const R base = rough_log2(one_norm(a6)) * R(3);
    const R growth = larger(larger((base + first) * R(T(1) / 19), (base + second) * R(T(1) / 20)),
                            (base + first + second) * R(T(1) / 21));
    return larger(nearest_whole(growth + R(T(0.5 - 0.1))), R(0));
  }
};

}  // namespace lacli::operations
