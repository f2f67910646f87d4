#pragma once

#include "algorithms/schur_blocks.hpp"
#include "frame/screen.hpp"

namespace lacli::operations {

struct schur : OperationBase {
  enum Slot { t_slot, z_slot, eigenvalues_slot, sdim_slot };

  template <class Group>
  LACLI_FN static void run(Group& group) {
    using S = typename Group::Scalar;
    using R = Real<S>;
    const int n = group.rows();
    const bool sorted = group.options.sort != Sort::none;
    const Matrix<S> t = group.template matrix<S>(n, n);
    const Matrix<S> z =
        group.wants(z_slot) ? group.arena.template column_major<S>(n, n) : Matrix<S>{};
    const Vector<Complex<R>> w = group.template vector<Complex<R>>(n);
    group.load(0, t);
    const Scale<R> scaled = screen(group, t, Scaling::unit);
    const bool whole = sorted || group.wants(t_slot) || group.wants(z_slot);
    group.retry_or_fail_with(group.kernels.schur(t, whole, z));

    if (sorted) {
      if constexpr (decltype(group.kernels)::has_rare_options) {
        if (group.info != 0) return;
        schur_eigenvalues(t, w);
        scaled.undo(as_row(w));
        const Vector<int> chosen = group.template vector<int>(n);
        R count = 0;
        for (int i = 0; i < n; ++i) count += chosen[i] = is_chosen(group.options.sort, w[i]);
        group.fail(!group.kernels.reorder_schur(t, z, chosen), n + 1);
        group.store_indices(sdim_slot, Vector<R>{&count, 1});
      } else {
        return group.fail_with(R(info::retry));
      }
    }
    if (group.wants(eigenvalues_slot)) {
      schur_eigenvalues(t, w);
      scaled.undo(as_row(w));
      group.store(eigenvalues_slot, as_row(w));
    }
    if (group.wants(t_slot)) scaled.undo(t);
    group.store(t_slot, t);
    group.store(z_slot, z);
  }

 private:
  template <class R>
  LACLI_FN static bool is_chosen(Sort sort, Complex<R> w) {
    if (sort == Sort::lhp || sort == Sort::rhp) return (w.re < 0) == (sort == Sort::lhp);
    return (modulus(w) <= 1) == (sort == Sort::iuc);
  }
};

}  // namespace lacli::operations
