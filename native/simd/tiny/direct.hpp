// The shortcuts of the frames that do not iterate.
#pragma once

#include "algorithms/determinant.hpp"
#include "algorithms/tiny/direct.hpp"
#include "simd/tiny/ordinary.hpp"

namespace lacli::operations {
struct cholesky;
struct inv;
struct logdet;
struct lu;
struct matmul;
struct qr;
struct solve;
struct trsm;
}  // namespace lacli::operations

namespace lacli::simd::tiny {

template <std::same_as<operations::cholesky> F>
struct ShortcutOf<F> : ShortcutDefaults {
  static bool takes(const auto&, const Job& job) { return !job.outputs[F::rcond_slot].wanted; }

  template <int N>
  LACLI_INLINE static bool run(auto group, const auto& options) {
    auto a = group.template load<N>(0);
    const auto ordinary = take_hermitian_triangle(a, options.uplo);
    if (!all_lanes(tiny_cholesky(a) && ordinary)) return false;
    if (options.uplo == Uplo::upper) a = a.transposed();
    group.store(F::factor_slot, a);
    return true;
  }
};

template <std::same_as<operations::lu> F>
struct ShortcutOf<F> : ShortcutDefaults {
  static bool takes(const auto&, const Job& job) {
    const auto& outputs = job.outputs;
    return !outputs[F::l_slot].wanted && !outputs[F::u_slot].wanted &&
           !outputs[F::rcond_slot].wanted;
  }

  template <int N, template <class> class G, class S, class R = Real<S>>
  LACLI_INLINE static bool run(G<S> group, const auto&) {
    auto a = group.template load<N>(0);
    Fixed<R, 1, N> pivots;
    Fixed<R, N, 1> permutation;
    LACLI_FOR (i, 0, N) permutation(i, 0) = R(i);
    const auto bounded = is_bounded(a);
    if (!all_lanes(tiny_lu(a, pivots, permutation) && bounded)) return false;
    group.store(F::lu_slot, a);
    group.store_indices(F::pivots_slot, pivots);
    group.store_indices(F::permutation_slot, permutation.transposed());
    return true;
  }
};

template <std::same_as<operations::logdet> F>
struct ShortcutOf<F> : ShortcutDefaults {
  template <int N, template <class> class G, class S, class R = Real<S>>
  LACLI_INLINE static bool run(G<S> group, const auto&) {
    Fixed<S, N> a = group.template load<N>(0), factors = a;
    if (!are_ordinary_or_zero(a)) return false;
    // Above this, the frame suspects no underflow: its `reach` is at most 1 + ‖A‖.
    using L = LimitsOf<S>;
    const R reach = root(a.square()) + R(1), least = reach * R(2048 * L::small);
    const auto is_clear = [&](S x) LACLI_LAMBDA { return abs1(x) > least || is_zero(x); };
    Fixed<R, 1, N> pivots;
    Mask<S> ordinary = tiny_lu<true>(factors, pivots);
    Unbounded<S> product{constant<S>(1), R(0)};
    R singular(0), slightest(L::max);
    LACLI_FOR (k, 0, N) {
      const S pivot = factors(k, k);
      slightest = smaller(slightest, smaller(abs1(a(k, k)), abs1(pivot)));
      product = product.times(select(pivots[k] == R(k), pivot, -pivot));
      singular = select(is_zero(factors(N - 1 - k, N - 1 - k)), R(N - k), singular);
    }
    const Mask<S> regular = singular == R(0);
    // The frame looks at the other entries only if a diagonal entry is tiny, or the product of the
    // pivots, of which there are four at most.
    if (!all_lanes(slightest > reach * (R(64) * root(R(L::small))))) {
      a.each([&](S& entry, int i, int j) LACLI_LAMBDA {
        ordinary = ordinary && is_clear(entry) && is_clear(factors(i, j));
      });
    }
    if (!all_lanes(ordinary)) return false;
    group.store_number(F::sign_slot, select(regular, product.sign(), constant<S>(0)));
    group.store_number(F::logabsdet_slot, select(regular, product.log_of_size(), R(-INFINITY)));
    group.store_info(singular);
    return true;
  }
};

template <std::same_as<operations::qr> F>
struct ShortcutOf<F> : ShortcutDefaults {
  static bool takes(const auto& options, const Job&) { return !options.pivoting; }

  template <int N, template <class> class G, class S>
  LACLI_INLINE static bool run(G<S> group, const auto&) {
    auto a = group.template load<N>(0);
    Fixed<S, 1, N> tau;
    const auto bounded = is_bounded(a);
    if (!all_lanes(tiny_qr(a, tau) && bounded)) return false;
    group.store(F::reflectors_slot, a);
    group.store(F::tau_slot, tau);
    if (group.wants(F::q_slot)) group.store(F::q_slot, tiny_form_q(a, tau));
    a.each([](S& entry, int i, int j) LACLI_LAMBDA { entry = j < i ? constant<S>(0) : entry; });
    group.store(F::r_slot, a);
    return true;
  }
};

// For the frames whose B is a vector or as wide as A.
struct WithRightHandSide : ShortcutDefaults {
  static bool takes_width(const Job& job) {
    return job.inputs[1].cols == 1 || job.inputs[1].cols == job.inputs[0].cols;
  }

  // Calls body(B).
  template <int N>
  LACLI_INLINE static bool with_b(auto group, auto body) {
    return group.cols(1) == 1 ? body(group.template load<N, 1>(1))
                              : body(group.template load<N>(1));
  }
};

// Overwrites B with X, for a bounded A.
template <class S, int N, int Cols>
LACLI_INLINE Mask<S> solve_by_lu(Fixed<S, N>& a, Fixed<S, N, Cols>& b) {
  Fixed<Real<S>, 1, N> pivots;
  const Mask<S> plain = tiny_lu(a, pivots, b);
  tiny_substitute<true, true>(a, b);
  tiny_substitute<false, false>(a, b);
  return plain;
}

// A matrix whose condition number is below this, in the 2-norm, is singular for no frame.
template <class S, int N>
constexpr Element<S> harmless_condition = 1 / (4 * N * LimitsOf<S>::eps);

template <class F>
bool needs_no_rcond(const typename F::Options& options, const Job& job) {
  return !job.outputs[F::rcond_slot].wanted && options.min_rcond.value_or(0) == 0;
}

template <std::same_as<operations::inv> F>
struct ShortcutOf<F> : ShortcutDefaults {
  static bool takes(const auto& options, const Job& job) { return needs_no_rcond<F>(options, job); }

  template <int N, template <class> class G, class S, class R = Real<S>>
  LACLI_INLINE static bool run(G<S> group, const auto&) {
    Fixed<S, N> a = group.template load<N>(0), x = a.identity();
    if constexpr (N == 2 && !is_complex<S>) {
      if (!all_lanes(invert_by_cramer(x = a))) return false;
    } else {
      constexpr Element<S> most = harmless_condition<S, N>;
      const R square = a.square();
      const Mask<S> plain = solve_by_lu(a, x) && square <= R(most_square<S>);
      if (!all_lanes(plain && square * x.square() < R(most * most))) return false;
    }
    group.store(F::inverse_slot, x);
    return true;
  }
};

template <std::same_as<operations::solve> F>
struct ShortcutOf<F> : WithRightHandSide {
  static bool takes(const auto& options, const Job& job) {
    return options.assume == decltype(options.assume)::general && takes_width(job) &&
           needs_no_rcond<F>(options, job);
  }

  template <int N, template <class> class G, class S, class R = Real<S>>
  LACLI_INLINE static bool run(G<S> group, const auto&) {
    return with_b<N>(group, [&](auto b) LACLI_LAMBDA {
      Fixed<S, N> a = group.template load<N>(0);
      const R square = a.square();
      Mask<S> ordinary = is_ordinary(b) && square <= R(most_square<S>);
      ordinary = solve_by_lu(a, b) && ordinary;
      // As in the first sieve of frame/singularity.hpp, with a power of two of at most N / square.
      const R unit = inverse_power(binade(square * R(Element<S>(2) / N)));
      R product(harmless_condition<S, N> * harmless_condition<S, N>);
      LACLI_FOR (k, 0, N) product = product * (abs2(a(k, k)) * unit);
      ordinary = ordinary && product > R(1);
      if (!all_lanes(ordinary && is_bounded(b))) return false;
      group.store(F::x_slot, b);
      return true;
    });
  }
};

template <std::same_as<operations::trsm> F>
struct ShortcutOf<F> : WithRightHandSide {
  // A triangle of order 5 and a column of B still fit in 32 registers.
  template <class S>
  static constexpr int largest_order =
      !is_complex<S> && vector_registers >= 32 ? 5 : largest_tiny_order<S>;
  static bool takes(const auto& options, const Job& job) {
    return options.side == Side::left && !options.unit_diagonal && options.alpha.re == 1 &&
           options.alpha.im == 0 && takes_width(job);
  }

  template <int N, template <class> class G, class S>
  LACLI_INLINE static bool run(G<S> group, const auto& options) {
    auto a = group.template load<N>(0);
    Mask<S> ordinary = !no_lanes<S>();
    a.each([&](S& entry, int i, int j) LACLI_LAMBDA {
      if (j == i) ordinary = ordinary && binade(entry) <= Real<S>(LimitsOf<S>::large);
      if (j > i && !options.uplo.given) ordinary = ordinary && is_zero(entry);
      if (options.trans == Trans::c) entry = conj(entry);
    });
    const bool transpose = options.trans != Trans::n;
    if (transpose) a = a.transposed();
    // NaN and infinity in the triangle reach X.
    return with_b<N>(group, [&](auto b) LACLI_LAMBDA {
      ordinary = ordinary && is_ordinary(b);
      const Mask<S> plain = (options.uplo == Uplo::upper) == transpose
                                ? tiny_substitute<true, false>(a, b)
                                : tiny_substitute<false, false>(a, b);
      if (!all_lanes(ordinary && plain && is_bounded(b))) return false;
      group.store(F::x_slot, b);
      return true;
    });
  }
};

template <std::same_as<operations::matmul> F>
struct ShortcutOf<F> : WithRightHandSide {
  // As far as a row is too short for simd/row_product.hpp to be faster.
  template <class S>
  static constexpr int largest_order = is_complex<S>             ? 0
                                       : sizeof(Element<S>) == 4 ? 3
                                                                 : 2;
  static bool takes(const auto&, const Job& job) {
    return job.inputs[1].rows == job.inputs[0].rows && takes_width(job);
  }

  template <int N, template <class> class G, class S>
  LACLI_INLINE static bool run(G<S> group, const auto& options) {
    auto a = group.template load<N>(0);
    apply(options.trans_a, a);
    return with_b<N>(group, [&]<int Cols>(Fixed<S, N, Cols> b) LACLI_LAMBDA {
      if constexpr (Cols == N) apply(options.trans_b, b);
      Fixed<S, N, Cols> c;
      c.each([&](S& sum, int i, int j) LACLI_LAMBDA {
        sum = constant<S>(0);
        LACLI_FOR (k, 0, N) sum = mul_add(a(i, k), b(k, j), sum);
      });
      if (!all_lanes(is_bounded(c))) return false;
      group.store(F::product_slot, c);
      return true;
    });
  }

 private:
  template <class S, int N>
  LACLI_INLINE static void apply(Trans trans, Fixed<S, N>& a) {
    if (trans != Trans::n) a = a.transposed();
  }
};

}  // namespace lacli::simd::tiny
