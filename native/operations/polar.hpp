// With A = W diag(s) Vᴴ, U = W Vᴴ, and P is V diag(s) Vᴴ on the right or W diag(s) Wᴴ on the left.
#pragma once

#include "algorithms/determinant.hpp"
#include "frame/hermitian.hpp"
#include "frame/singular_values.hpp"

namespace lacli::operations {

struct polar : Frame<1> {
  LACLI_SLOTS(u_slot, p_slot)
  struct Options {
    Side side;
    bool rotation;
    LACLI_FIELDS(side, rotation)
  };

  template <Group G, class S = typename G::Scalar, class R = Real<S>>
  LACLI_FN static void run(G& group, const Options& options) {
    const int m = group.rows(), n = group.cols(), k = least(m, n);
    const SingularFactors<S> factors(group, 0, k, k, k, false);
    const Matrix<S> w = factors.u, vh = factors.vh, u = group.template matrix<S>(m, n);
    if (group.all_failed()) return;
    if constexpr (!is_complex<S>) {
      if (options.rotation) {
        group.kernels.gemm(w, vh, u);
        const R sign = sign_of_determinant(group, u);
        scale(w.columns(k - 1, 1), sign), scale(as_row(factors.s.from(k - 1)), sign);
      }
    }
    if (group.wants(u_slot)) {
      group.kernels.gemm(w, vh, u);
      group.store(u_slot, u);
    }
    if (!group.wants(p_slot)) return;
    // The transpose of Vᴴ is conj(V), which gives the transpose of P.
    const bool left = options.side == Side::left;
    const Matrix<S> basis = left ? w : vh.transposed();
    const Matrix<S> p = group.template matrix<S>(basis.rows, basis.rows);
    hermitian_product(group, basis, factors.s,
                      left ? u.columns(0, k) : u.transposed().columns(0, k), p);
    factors.scaled.undo(p);
    group.store(p_slot, left ? p : p.transposed());
  }

 private:
  // Of an orthogonal matrix, which it overwrites. That of A itself may be lost in rounding.
  template <Group G, class R>
  LACLI_INLINE static R sign_of_determinant(G& group, Matrix<R> u) {
    const Vector<R> pivots = group.template vector<R>(u.rows);
    group.fail(group.kernels.lu(u, pivots), info::retry);
    return determinant(u.diagonal(), pivots).sign();
  }
};

}  // namespace lacli::operations
