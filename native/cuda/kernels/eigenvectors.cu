#include "algorithms/eig.hpp"
#include "cuda/kernels/entries.hpp"
#include "cuda/kernels/factorizations.hpp"
#include "cuda/kernels/grid.cuh"
#include "frame/eigenvectors.hpp"

namespace lacli::cuda {

// As lacli::eig does it, with a thread for each column.
template <class S>
void Eigenvectors<S>::from_schur(Batch<S> schur_form, Batch<S> z, Batch<C> w, Batch<C> right,
                                 Batch<C> left) {
  const int n = z.rows;
  const Batch<C> t = Batch<C>::row_major(n, n), basis = Batch<C>::row_major(n, n),
                 x = Batch<C>::row_major(n, n);
  Entries<S>::promote(schur_form, t);
  Entries<S>::promote(z, basis);
  if (!is_complex<S>) {
    // T = G T Gᴴ is triangular, and Z Gᴴ its basis; G turns each 2×2 block.
    for (const bool rows : {true, false}) {
      each_index("split_blocks", n, [=] __device__(int lane, int i) {
        for (int k = 0; k + 1 < n; ++k) {
          const R frequency = w(lane, 0, k).im;
          if (!(frequency > 0)) continue;
          C unused;
          const Rotation<C> turn =
              make_rotation(C{0, frequency}, C(schur_form(lane, k + 1, k)), unused);
          if (rows && k <= i) turn.apply_to_rows(t[lane].block(k, i, 2, 1));
          if (!rows && k >= i) turn.apply_to_columns(t[lane].block(i, k, 1, 2));
          if (!rows) turn.apply_to_columns(basis[lane].block(i, k, 1, 2));
        }
        if (!rows) t(lane, i, i) = w(lane, 0, i);
      });
    }
  }
  for (const bool is_left : {false, true}) {
    const Batch<C> v = is_left ? left : right;
    if (!v) continue;
    // Left eigenvectors are the conjugates of the right ones of Tᵀ, which reversed is upper again.
    const Batch<C> upper = is_left ? t.transposed().reversed() : t,
                   columns = is_left ? x.reversed() : x;
    each_index("triangular_eigenvectors", n, [=] __device__(int lane, int j) {
      triangular_eigenvector(upper[lane], j, columns[lane].col(j));
    });
    Products<C>::multiply(basis, x, v, {.conjugate_b = is_left});
  }
}

template <class S>
void Eigenvectors<S>::unpack_pairs(Batch<R> packed, Batch<C> w, Batch<C> v) {
  assign("unpack_pairs", v, [=] __device__(int lane, int i, int j) {
    const R frequency = w(lane, 0, j).im;
    if (frequency < 0 && j > 0) return C{packed(lane, i, j - 1), -packed(lane, i, j)};
    return C{packed(lane, i, j), frequency > 0 && j + 1 < v.cols ? packed(lane, i, j + 1) : 0};
  });
}

template <class S>
void Eigenvectors<S>::normalize(Batch<C> v, Batch<C> w) {
  each_index("normalize_eigenvectors", v.cols, [=] __device__(int lane, int j) {
    normalize_eigenvectors<!is_complex<S>>(v[lane].columns(j, 1), w.vector(lane).slice(j, 1));
  });
  if (is_complex<S>) return;
  scan(
      "normalize_eigenvectors", v, Peaks<R, 1>{},
      [=] __device__(int lane, int, int j) { return j > 0 && w(lane, 0, j).im < 0; },
      [=] __device__(int lane, int i, int j, bool second_of_pair, R*) {
        if (second_of_pair) v(lane, i, j) = conj(v(lane, i, j - 1));
      });
}

template <class S>
void Eigenvectors<S>::residual(Batch<S> a, Batch<C> v, Batch<C> w, Batch<R> worst) {
  const Batch<C> promoted = Batch<C>::column_major(a.rows, a.cols),
                 product = Batch<C>::column_major(v.rows, v.cols);
  Entries<S>::promote(a, promoted);
  Products<C>::multiply(promoted, v, product);
  assign("residual", product, [=] __device__(int lane, int i, int j) {
    return mul_sub(v(lane, i, j), w(lane, 0, j), product(lane, i, j));
  });
  Entries<C>::one_norm(product, worst);
}

template <class S>
void Eigenvectors<S>::sorted_places(Batch<C> w, EigSort sort, Batch<R> places) {
  each_index("eigenvalue_places", w.cols, [=] __device__(int lane, int i) {
    const C own = w(lane, 0, i);
    const R key = sort_key(own, sort);
    int place = 0;
    for (int k = 0; k < w.cols; ++k) {
      const C other = w(lane, 0, k);
      const R other_key = sort_key(other, sort);
      place += k < i ? !precedes(key, own, other_key, other) : precedes(other_key, other, key, own);
    }
    places(lane, 0, i) = R(place);
  });
}

LACLI_FOR_EACH_DTYPE(Eigenvectors)

}  // namespace lacli::cuda
