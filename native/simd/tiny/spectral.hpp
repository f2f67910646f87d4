// The shortcuts of the frames that iterate. Their frames call the same kernels.
#pragma once

#include "algorithms/tiny/spectral.hpp"
#include "frame/eigenvectors.hpp"
#include "simd/tiny/ordinary.hpp"

namespace lacli::operations {
struct eig;
struct eigh;
struct svd;
}  // namespace lacli::operations

namespace lacli::simd::tiny {

template <std::same_as<operations::eigh> F>
struct ShortcutOf<F> : ShortcutDefaults {
  static constexpr bool iterates = true;
  static bool takes(const auto& options, const Job&) { return !options.keep.given; }

  template <int N, template <class> class G, class S, class R = Real<S>>
  LACLI_INLINE static bool run(G<S> group, const auto& options) {
    Fixed<S, N> a = group.template load<N>(0), v;
    Fixed<R, 1, N> w;
    if (!all_lanes(take_hermitian_triangle(a, options.uplo))) return false;
    if (options.uplo == Uplo::upper) a.each([](S& x, int, int) LACLI_LAMBDA { x = conj(x); });
    const R size = bring_to_unit_size(a, 0);
    const bool vectors = group.wants(F::eigenvectors_slot);
    if constexpr (N == 2) {
      jacobi_eigh(a, options.descending, vectors, w, v);
    } else {
      if (any_lane(call_jacobi_eigh(a, options.descending, vectors, w, v))) return false;
      if (any_lane(jacobi_loses_digits(a.view(), w.view().row(0)))) return false;
    }
    w.scale(size);
    group.store(F::eigenvalues_slot, w);
    if (!vectors) return true;
    LACLI_FOR (j, 0, N) fix_sign(v.column(j));
    group.store(F::eigenvectors_slot, v);
    return true;
  }
};

template <std::same_as<operations::svd> F>
struct ShortcutOf<F> : ShortcutDefaults {
  static constexpr bool iterates = true;
  static bool takes(const auto& options, const Job&) { return !options.keep.given; }

  template <int N, template <class> class G, class S, class R = Real<S>>
  LACLI_INLINE static bool run(G<S> group, const auto&) {
    Fixed<S, N> a = group.template load<N>(0), v;
    Fixed<R, 1, N> s;
    if (!are_ordinary_or_zero(a)) return false;
    const R size = bring_to_unit_size(a);
    const bool vectors = group.wants(F::u_slot) || group.wants(F::vh_slot);
    if (any_lane(fixed_svd(a, vectors, s, v))) return false;
    s.scale(size);
    group.store(F::s_slot, s);
    if (!vectors) return true;
    Fixed<S, N> vh;
    LACLI_FOR (j, 0, N) {
      const S back = conj(fix_sign(a.column(j)));
      LACLI_FOR (k, 0, N) vh(j, k) = conj(v(k, j)) * back;
    }
    group.store(F::u_slot, a);
    group.store(F::vh_slot, vh);
    return true;
  }
};

template <std::same_as<operations::eig> F>
struct ShortcutOf<F> : ShortcutDefaults {
  static constexpr bool iterates = true;
  template <class S>
  static constexpr int largest_order = is_complex<S> ? 0 : 2;
  static bool takes(const auto& options, const Job& job) {
    return !options.sort.given && !job.outputs[F::left_eigenvectors_slot].wanted;
  }

  template <int N, template <class> class G, class R>
  LACLI_INLINE static bool run(G<R> group, const auto&) {
    Fixed<R, 2> a = group.template load<2>(0);
    Mask<R> ordinary = is_ordinary(a);
    const R size = bring_to_unit_size(a);
    ClosedEig<R> closed(a);
    // Far from underflow, it does not matter that the frame would balance.
    const R least(sizeof(Element<R>) == 8 ? 0x1p-100f : 0x1p-24f);
    a.each([&](R& x, int, int)
               LACLI_LAMBDA { ordinary = ordinary && (magnitude(x) > least || is_zero(x)); });
    if (!all_lanes(ordinary && closed.size > least)) return false;
    if (group.wants(F::eigenvectors_slot)) {
      Fixed<Complex<R>, 2> v = closed.vectors(false);
      LACLI_FOR (j, 0, 2) {
        normalize_eigenvector<true>(v.column(j), peak_of(v.column(j)), closed.values[j],
                                    v.column(0));
      }
      group.store(F::eigenvectors_slot, v);
    }
    closed.values.scale(size);
    group.store(F::eigenvalues_slot, closed.values);
    return true;
  }
};

}  // namespace lacli::simd::tiny
