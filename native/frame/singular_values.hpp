// The singular values and vectors of an input, for the frames that build on them.
#pragma once

#include "frame/screen.hpp"

namespace lacli {

// A · scaled.factor = U diag(s) Vh, with s descending.
template <class S>
struct SingularFactors {
  Matrix<S> u, vh;
  Vector<Real<S>> s;
  Scale<Real<S>> scaled;

  // U gets `u_columns` and Vh `vh_rows`, each 0, min(m, n) or all. Only the first `vectors` of them
  // are computed. Vh needs U. With `rank`, a zero comes out below eps times the largest value.
  template <Group G>
  LACLI_INLINE SingularFactors(G& group, int input, int u_columns, int vh_rows, int vectors,
                               bool rank) {
    const int m = group.rows(input), n = group.cols(input);
    const bool wide = m < n;
    // LAPACK takes a wide matrix as it lies, for its transpose. Not so a square one: an upper
    // bidiagonal matrix would have to be reduced, and lose the digits of its small values.
    const auto matrix = [&](int rows, int cols) LACLI_LAMBDA {
      return wide ? group.arena.template row_major<S>(rows, cols)
                  : group.template matrix<S>(rows, cols);
    };
    const Matrix<S> a = matrix(m, n);
    s = group.template vector<Real<S>>(least(m, n));
    if (u_columns) u = matrix(m, u_columns);
    if (vh_rows) vh = matrix(vh_rows, n);
    group.load(input, a);
    scaled = screen(group, a, Scaling::unit);

    // Aᵀ = Vhᵀ diag(s) Uᵀ
    group.retry_or_fail_with(group.kernels.svd(wide ? a.transposed() : a, vectors,
                                               wide ? vh.transposed() : u, s,
                                               wide ? u.transposed() : vh, rank));
    u.cols = least(u.cols, vectors), vh.rows = least(vh.rows, vectors);
  }
};

}  // namespace lacli
