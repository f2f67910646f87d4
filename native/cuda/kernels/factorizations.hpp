// The GPU's own factorizations, with the contracts of their namesakes in algorithms/ and frame/.
// Each struct is compiled in the .cu file of its name.
#pragma once

#include "core/options.hpp"
#include "cuda/kernels/batch.hpp"

namespace lacli::cuda {

struct ProductOptions {
  // C -= A B, rather than C = A B.
  bool subtract = false;
  bool conjugate_a = false, conjugate_b = false;
  // Leave the entries of C above its diagonal alone.
  bool lower_only = false;
  // If C is a result: an entry that is not finite counts as a retry here, and info becomes 0.
  Mailbox* watch = nullptr;
  std::int32_t* info = nullptr;
};

template <class S>
struct Products {
  static void multiply(Batch<S> a, Batch<S> b, Batch<S> c, ProductOptions options = {});
  // The same for a small, dense C that is a result, in the order of algorithms/tiles.hpp.
  static constexpr int most_entrywise = 512;
  static void multiply_entrywise(Batch<S> a, Batch<S> b, Batch<S> c, ProductOptions options);
  // The part of `square_once` that lies off the diagonal. `square` gets the diagonal of N².
  static void square_off_diagonal(Batch<S> n, Batch<S> square, Batch<S> d, Batch<Real<S>> lanes);
};

// Triangular solves, Cholesky and LU. A squad does a small matrix; a larger one is halved
// again and again, which leaves nearly all of its work to products.
template <class S>
struct Direct {
  using R = Real<S>;

  // L X = B, or conj(L) X = B.
  static void solve_lower(Batch<S> l, bool unit_diagonal, Batch<S> b, bool conjugate = false);
  // A starts in row `offset` of the whole matrix. `failure` has to start as zeros.
  static void cholesky(Batch<S> a, Batch<R> failure, int offset = 0);
  static void lu(Batch<S> a, Batch<R> pivots, int offset = 0);

  static void exchange_rows(Batch<S> a, Batch<R> pivots, int offset);
  static bool lu_in_squads(Batch<S> a, Batch<R> pivots, int offset);
};

// X = Q X, X = Qᴴ X, or X = the first columns of Q.
enum class Product { plain, adjoint, on_identity };

template <class S>
struct Reflectors {
  using R = Real<S>;

  static void qr(Batch<S> a, Batch<S> tau);
  static void hessenberg(Batch<S> a, int low, int high, Batch<S> tau);
  static void tridiagonalize(Batch<S> a, Batch<R> d, Batch<R> e, Batch<S> tau);
  // A = Q B Pᵀ for a tall or square A; the reflectors of P lie in the rows.
  static void bidiagonalize(Batch<S> a, Batch<R> d, Batch<R> e, Batch<S> tau_left,
                            Batch<S> tau_right);
  static void apply_q(Batch<S> v, Batch<S> tau, Batch<S> x, Product product = Product::plain);
};

// eigh and svd: a team reduces a matrix, one thread iterates on what is left and records its
// rotations, and the vectors come from playing those back on many rows at once.
// `stuck` becomes 1 where the iteration did not converge.
template <class S>
struct Rotations {
  using R = Real<S>;

  // V is square, or absent.
  static void eigh(Batch<S> a, bool descending, int vectors, Batch<R> w, Batch<S> v,
                   Batch<R> stuck);
  static void svd(Batch<S> a, int vectors, Batch<S> u, Batch<R> s, Batch<S> vh, Batch<R> stuck);

  // Sorts the values, or their magnitudes, into `sorted`, and says where each went.
  static Batch<R> sort(Batch<R> values, bool by_magnitude, bool descending, Batch<R> sorted);
};

// Kernels for the lanes whose number is not zero. The others' arrays stay as they are.
template <class S>
struct SomeLanes {
  using R = Real<S>;

  static void svd(Batch<R> lanes, Batch<S> a, Batch<S> u, Batch<R> s, Batch<S> vh, Batch<R> stuck);
};

template <class S>
struct Schur {
  using R = Real<S>;
  using C = Complex<R>;

  static void balance(Batch<S> a, Batch<R> d, Batch<R> changed);
  static void schur(Batch<S> a, bool whole, Batch<S> z, Batch<R> stuck);
  static void eigenvalues(Batch<S> t, Batch<C> w);

  static void hessenberg_qr(Batch<S> h, bool whole, Batch<S> z, Batch<R> stuck);
};

template <class S>
struct Eigenvectors {
  using R = Real<S>;
  using C = Complex<R>;

  // From the Schur form A = Z T Zᴴ, whose eigenvalues are w.
  static void from_schur(Batch<S> t, Batch<S> z, Batch<C> w, Batch<C> right, Batch<C> left);
  // Two real columns hold the real and imaginary parts of a conjugate pair.
  static void unpack_pairs(Batch<R> packed, Batch<C> w, Batch<C> v);
  static void normalize(Batch<C> v, Batch<C> w);
  // `worst` becomes the largest ‖A v - w v‖₁ of a column.
  static void residual(Batch<S> a, Batch<C> v, Batch<C> w, Batch<R> worst);
  static void sorted_places(Batch<C> w, EigSort sort, Batch<R> places);
};

}  // namespace lacli::cuda
