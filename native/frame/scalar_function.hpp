// The exponential, the logarithm or a power of the eigenvalues of a Hermitian matrix.
#pragma once

#include "algorithms/elementary.hpp"
#include "core/options.hpp"
#include "frame/domain.hpp"

namespace lacli {

LACLI_CHOICE(Function, exp, log, power)

struct ScalarFunction {
  Function function;
  // The t of exp(t w), or the power.
  Complex<double> argument;
  // Smaller eigenvalues are first raised to this.
  Optional<double> floor;
  // Whether values have to be real.
  bool real_only;

  // f(w / factor), where the eigenvalues are at most `peak` in size. Neither w / factor nor its
  // product with t has to be in range.
  template <class R>
  LACLI_INLINE Complex<R> of(R w, R factor, R peak, int order, R& verdict) const {
    return function == Function::exp ? exp_of(w, factor, peak, verdict)
                                     : log_or_power_of(w, factor, peak, order, verdict);
  }

 private:
  template <class R>
  LACLI_INLINE Complex<R> exp_of(R w, R factor, R peak, R& verdict) const {
    using T = Element<R>;
    using L = LimitsOf<R>;
    const R re = clamped(R(T(argument.re)) / factor, L::max * L::eps);
    const R im = clamped(R(T(argument.im / pi)) / factor, L::max * L::eps);
    const R error = peak * (magnitude(re) + magnitude(im)) * R(L::eps), x = w * re;
    const Mask<R> counts = mul_add(error, R(16), x) > R(-L::largest_exponent);
    verdict = select(error > R(T(1) / 64) && counts, R(domain::barely), R(0));
    const R size = exponential(x, R(0)).value();
    return argument.im == 0 ? Complex<R>(size) : half_turns(w * im) * size;
  }

  template <class R>
  LACLI_INLINE Complex<R> log_or_power_of(R w, R factor, R peak, int order, R& verdict) const {
    using T = Element<R>;
    const bool is_log = function == Function::log;
    const double p = argument.re;
    const bool has_cut = is_log || p != nearest_whole(p), has_pole = is_log || p < 0;

    const R least(T(floor.value_or(0)));
    const Mask<R> raised = floor.given ? w <= least * factor : no_lanes<R>();
    const R scaled = select(raised, least * factor, w);
    R x = select(raised, least, w);
    if (has_cut || has_pole) {
      x = select(x < R(0) && scaled >= peak * R(-domain::greatest_noise<T>(order)), R(0), x);
    }
    const Mask<R> negative = x < R(0), zero = x == R(0);
    verdict = R(0);
    if (has_pole || domain::lifts_rounding<T>(p)) {
      const Mask<R> faint = !raised && magnitude(w) <= peak * R(domain::usual_noise<T>(order));
      verdict = select(zero, R(has_pole ? domain::singular : 0),
                       select(faint, R(domain::barely), verdict));
    }
    if (has_cut && real_only) verdict = select(negative, R(domain::negative), verdict);

    const R unscale = select(raised, R(1), R(1) / factor);
    if (!is_log && p == 0) return Complex<R>(R(1));
    if (!is_log && p == 1) return Complex<R>(x * unscale);
    const Unbounded<R> size = unbounded_size(select(zero, R(1), x), exponent_of(unscale));
    if (is_log) return {size.log_of_size(), select(negative, R(T(pi)), R(0))};
    const R power = select(zero, R(0), p == 0.5 ? root_of(size) : real_power(size, p));
    if (domain::amplifies_rounding<T>(p)) {
      verdict = larger(verdict, select(power > R(0), R(domain::barely), R(0)));
    }
    const Complex<double> turn = half_turns(p);
    return {select(negative, power * R(T(turn.re)), power),
            select(negative, power * R(T(turn.im)), R(0))};
  }

  template <class R>
  LACLI_INLINE static R root_of(Unbounded<R> x) {
    const R half = nearest_whole(x.exponent * R(0.5));
    return root(x.mantissa * power_of_two(x.exponent - half - half)) * power_of_two(half);
  }
};

// The values at sorted eigenvalues, as rows of real and imaginary parts. Returns the verdict.
template <class R>
LACLI_KERNEL R evaluate_at(const ScalarFunction& f, Vector<R> w, R factor, Matrix<R> values) {
  const R peak = larger(magnitude(w[0]), magnitude(w[w.size - 1]));
  R worst(0);
  for (int i = 0; i < w.size; ++i) {
    R verdict;
    const Complex<R> value = f.of(w[i], factor, peak, w.size, verdict);
    values(0, i) = value.re, values(1, i) = value.im;
    worst = larger(worst, verdict);
  }
  return worst;
}

}  // namespace lacli
