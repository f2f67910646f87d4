#pragma once

#include "frame/hermitian.hpp"
#include "frame/signs.hpp"

namespace lacli::operations {

struct eigh : Frame<1> {
  LACLI_SLOTS(eigenvalues_slot, eigenvectors_slot)
  struct Options {
    Optional<Uplo> uplo;
    bool descending;
    Optional<int> keep;
    LACLI_FIELDS(uplo, descending, keep)
  };

  template <Group G, class S = typename G::Scalar, class R = Real<S>>
  LACLI_FN static void run(G& group, const Options& options) {
    const int n = group.rows(), kept = options.keep.value_or(n);
    const Matrix<S> a = group.template matrix<S>(n, n);
    const Vector<R> w = group.template vector<R>(n);
    const Scale<R> scaled = load_hermitian(group, 0, options.uplo, a, Scaling::unit);

    Matrix<S> v;
    const int vectors = group.wants(eigenvectors_slot) ? kept : 0;
    group.retry_or_fail_with(graded_eigh(group, a, options.descending, vectors, w, v));
    scaled.undo(as_row(w));
    group.store(eigenvalues_slot, as_row(w.slice(0, kept)));
    if (vectors) {
      fix_signs(v);
      group.store(eigenvectors_slot, v);
    }
  }
};

}  // namespace lacli::operations
