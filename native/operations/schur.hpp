#pragma once

#include "algorithms/determinant.hpp"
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
    keep_blocks_standard(group, t, z, scaled);

    if (sorted) {
      if constexpr (decltype(group.kernels)::has_rare_options) {
        if (group.info != 0) return;
        sort(group, t, z, w, scaled);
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
  // Exchanging blocks moves sensitive eigenvalues, perhaps to the other side. One that has only
  // crossed by rounding, as a zero does, is sorted again; any other fails the matrix.
  template <class Group, class S, class R>
  static void sort(Group& group, Matrix<S> t, Matrix<S> z, Vector<Complex<R>> w,
                   const Scale<R>& scaled) {
    const int n = t.rows, most_rounds = 4;
    const Sort region = group.options.sort;
    const Vector<int> chosen = group.template vector<int>(n);
    R count = 0;
    for (int round = 0; group.info == 0; ++round) {
      schur_eigenvalues(t, w);
      scaled.undo(as_row(w));
      const R count_before = count;
      count = 0;
      for (int i = 0; i < n; ++i) count += chosen[i] = is_chosen(region, w[i]);
      bool in_order = true;
      for (int i = 0; i < n; ++i) {
        in_order = in_order && chosen[i] == (i < count);
        const bool crossed = round > 0 && chosen[i] != (i < count_before);
        const R margin = magnitude(beyond_edge(region, w[i])) * scaled.factor;
        group.fail(crossed && margin > n * LimitsOf<S>::eps, n + 2);
      }
      if (in_order) break;
      group.fail(round == most_rounds, n + 2);
      group.fail(!group.kernels.reorder_schur(t, z, chosen), n + 1);
      keep_blocks_standard(group, t, z, scaled);
    }
    group.store_indices(sdim_slot, Vector<R>{&count, 1});
  }

  // Unscaling may turn an entry beside the diagonal of a 2×2 block into zero. That is done here
  // instead, where the block can be made triangular and its eigenvalues real.
  template <class Group, class S>
  LACLI_INLINE static void keep_blocks_standard(Group& group, Matrix<S> t, Matrix<S> z,
                                                const Scale<Real<S>>& scaled) {
    if constexpr (!is_complex<S>) {
      if (t.rows == 1) return;
      // Arithmetic on subnormal numbers is slow, so the first test stays clear of them.
      const S least_normal = larger(scaled.factor, S(1)) * S(LimitsOf<S>::min);
      const auto has_block_below = [&](S bound) LACLI_LAMBDA {
        return has_entry_below(as_row(t.from(1, 0).diagonal()), bound) ||
               has_entry_below(as_row(t.from(0, 1).diagonal()), bound);
      };
      if (!any_lane(has_block_below(least_normal))) return;
      // Up to half of the smallest subnormal number rounds to zero.
      const S spacing = least_normal * S(LimitsOf<S>::eps);
      if constexpr (decltype(group.kernels)::has_rare_options) {
        split_faint_blocks(t, z, spacing / 2);
      } else {
        group.fail(has_block_below(spacing), info::retry);
      }
    }
  }

  // How far an eigenvalue lies to the right of the imaginary axis, or outside the unit circle.
  template <class R>
  static R beyond_edge(Sort region, Complex<R> w) {
    return region == Sort::lhp || region == Sort::rhp ? w.re : modulus(w) - 1;
  }

  template <class R>
  static bool is_chosen(Sort region, Complex<R> w) {
    const R distance = beyond_edge(region, w);
    if (region == Sort::lhp || region == Sort::rhp) return (distance < 0) == (region == Sort::lhp);
    return (distance <= 0) == (region == Sort::iuc);
  }
};

}  // namespace lacli::operations
