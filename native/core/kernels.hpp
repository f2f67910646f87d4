// What a frame may ask of `group.kernels`. There are three sets: our own (algorithms/kernels.hpp),
// LAPACK's (lapack/kernels.hpp) and those of a whole batch on a GPU (cuda/batch/kernels.hpp). The
// comment on each function of algorithms/ is the contract of all three.
#pragma once

#include <concepts>

#include "core/matrix.hpp"

namespace lacli {

// What `gemm` does with the product: C = A B, or C -= A B.
struct Assign {};
struct Subtract {
  template <class A, class S>
  LACLI_INLINE S operator()(A a, S b, S sum) const {
    return mul_sub(a, b, sum);
  }
};
template <class U>
concept GemmUpdate = std::same_as<U, Assign> || std::same_as<U, Subtract>;

// What `gemm` may rely on, to skip work. The zeros have to be there all the same.
enum class Pattern {
  full,
  // A and B are upper triangular.
  upper,
  // B is zero below its first subdiagonal.
  hessenberg_right,
  // The entries of C above its diagonal are not needed, and may be overwritten.
  lower_half,
};

// A kernel that returns an R gives each lane's positive info, or 0.
template <class K, class S, class R = Real<S>, class C = Complex<R>>
concept Kernels = requires(K kernels, Matrix<S> a, Matrix<C> z, Vector<S> x, Vector<R> d,
                           Vector<C> w, int count, bool flag) {
  // The views may be transposed, reversed or blocks of others. A may be real where B is complex.
  kernels.gemm(a, a, a);
  kernels.gemm(a, z, z, Subtract{}, Pattern::full);

  // The lanes whose pivots were too extreme to trust the result.
  { kernels.lu(a, d) } -> std::same_as<Mask<S>>;
  { kernels.cholesky(a) } -> std::same_as<R>;
  kernels.solve_triangular(a, flag, flag, a);
  kernels.invert_upper(a, a);
  { kernels.inverse_norm(a, flag) } -> std::same_as<R>;

  kernels.qr(a, x);
  kernels.form_q(a, x, a);
  // A QR whose Q will only be applied. Beside the reflectors, its second matrix holds what
  // `apply_q` needs, in at most `reflector_block` rows.
  kernels.blocked_qr(a, a);
  kernels.apply_q(a, a, flag, a);
  { K::reflector_block } -> std::convertible_to<int>;
  kernels.tridiagonalize(a, d, d, x);
  kernels.hessenberg(a, count, count, x);

  { kernels.eigh(a, flag, count, d, a) } -> std::same_as<R>;
  // With the flag, singular values that are zero come out below eps times the largest.
  { kernels.svd(a, count, a, d, a, flag) } -> std::same_as<R>;
  { kernels.schur(a, flag, a) } -> std::same_as<R>;
  { kernels.balance(a, d) } -> std::same_as<Mask<S>>;
  { kernels.eig(a, w, z, z) } -> std::same_as<R>;
};

// The set that makes the later attempts, on one matrix at a time, and has what is rarely needed.
template <class K, class S, class R = Real<S>, class C = Complex<R>>
concept LastResortKernels = Kernels<K, S> && requires(K kernels, Matrix<S> a, Matrix<C> z,
                                                      Vector<S> x, Vector<R> d, Vector<C> w) {
  kernels.pivoted_qr(a, x, d);
  { kernels.reorder_schur(a, a, Vector<int>{}) } -> std::same_as<bool>;
  kernels.refine_eigenvectors(a, w, z, d);
};

}  // namespace lacli
