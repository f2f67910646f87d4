#pragma once

#include "frame/screen.hpp"
#include "frame/signs.hpp"

namespace lacli::operations {

struct svd : OperationBase {
  enum Slot { u_slot, s_slot, vh_slot };

  template <class Group>
  LACLI_FN static void run(Group& group) {
    using S = typename Group::Scalar;
    using R = Real<S>;
    const int m = group.rows(), n = group.cols(), k = least(m, n), kept = group.kept(k);
    const bool full = group.options.full, wide = m < n;
    // LAPACK takes a wide matrix as it lies, for its transpose. Not so a square one: an upper
    // bidiagonal matrix would have to be reduced, and lose the digits of its small values.
    const auto matrix = [&](int rows, int cols) LACLI_LAMBDA {
      return wide ? group.arena.template row_major<S>(rows, cols)
                  : group.template matrix<S>(rows, cols);
    };
    const Matrix<S> a = matrix(m, n);
    const Vector<R> s = group.template vector<R>(k);
    // The signs of vh follow those of u, written or not.
    Matrix<S> u, vh;
    if (group.wants(u_slot) || group.wants(vh_slot))
      u = matrix(m, full && group.wants(u_slot) ? m : k);
    if (group.wants(vh_slot)) vh = matrix(full ? n : k, n);
    group.load(0, a);
    const Scale<R> scaled = screen(group, a, Scaling::unit);

    // Aᵀ = Vhᵀ diag(s) Uᵀ
    const int vectors = full ? greatest(m, n) : kept;
    group.retry_or_fail_with(group.kernels.svd(wide ? a.transposed() : a, vectors,
                                               wide ? vh.transposed() : u, s,
                                               wide ? u.transposed() : vh));
    scaled.undo(as_row(s));
    group.store(s_slot, as_row(s.slice(0, kept)));
    if (!u) return;
    u.cols = least(u.cols, vectors), vh.rows = least(vh.rows, vectors);
    fix_signs(u, vh);
    group.store(u_slot, u);
    group.store(vh_slot, vh);
  }
};

}  // namespace lacli::operations
