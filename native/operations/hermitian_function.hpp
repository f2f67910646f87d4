// f(A) = V diag(f(w)) Vᴴ for a Hermitian A.
#pragma once

#include "frame/hermitian.hpp"
#include "frame/scalar_function.hpp"

namespace lacli::operations {

struct hermitian_function : Frame<1> {
  LACLI_SLOTS(result_slot)
  struct Options {
    Function function;
    Complex<double> argument;
    Optional<Uplo> uplo;
    Optional<double> floor;
    LACLI_FIELDS(function, argument, uplo, floor)
  };

  template <Group G, class S = typename G::Scalar, class R = Real<S>>
  LACLI_FN static void run(G& group, const Options& options) {
    const int n = group.rows();
    const Matrix<S> a = group.template matrix<S>(n, n), x = group.template matrix<S>(n, n);
    const Vector<R> w = group.template vector<R>(n);
    const Scale<R> scaled = load_hermitian(group, 0, options.uplo, a, Scaling::unit);
    Matrix<S> v;
    group.retry_or_fail_with(graded_eigh(group, a, false, n, w, v));

    const Matrix<R> values = group.arena.template row_major<R>(2, n);
    const ScalarFunction f{options.function, options.argument, options.floor, !is_complex<S>};
    domain::pass_verdict(group, evaluate_at(f, w, scaled.factor, values));
    if (group.all_failed()) return;
    // The kernels may leave V in the place of A.
    const Matrix<S> spare = v.data == a.data ? group.template matrix<S>(n, n) : a;
    hermitian_product(group, v, values.row(0), spare, x);
    if constexpr (is_complex<S>) {
      // The real and the imaginary parts give a Hermitian matrix each.
      if (any_lane(one_norm(as_row(values.row(1))) != R(0))) {
        const Matrix<S> y = group.template matrix<S>(n, n);
        hermitian_product(group, v, values.row(1), spare, y);
        scale(y, S(R(0), R(1)));
        combine(views(x, y), {{1, 1}}, views(x));
      }
    }
    group.store(result_slot, x);
  }
};

}  // namespace lacli::operations
