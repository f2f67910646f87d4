#pragma once

#include "frame/grading.hpp"
#include "frame/signs.hpp"

namespace lacli::operations {

struct eigh : OperationBase {
  enum Slot { eigenvalues_slot, eigenvectors_slot };

  template <class Group>
  LACLI_FN static void run(Group& group) {
    using S = typename Group::Scalar;
    using R = Real<S>;
    const int n = group.rows(), kept = group.kept(n);
    const Matrix<S> a = group.template matrix<S>(n, n);
    const Vector<R> w = group.template vector<R>(n);
    group.load(0, group.options.upper ? a.transposed() : a);
    const Scale<R> scaled = screen_hermitian(group, a, Scaling::unit);
    if (group.options.upper) conjugate(a);

    Matrix<S> v;
    const int vectors = group.wants(eigenvectors_slot) ? kept : 0;
    group.retry_or_fail_with(graded_eigh(group, a, vectors, w, v));
    scaled.undo(as_row(w));
    group.store(eigenvalues_slot, as_row(w.slice(0, kept)));
    if (vectors) {
      fix_signs(v);
      group.store(eigenvectors_slot, v);
    }
  }
};

}  // namespace lacli::operations
