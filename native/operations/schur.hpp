#pragma once

#include "frame/schur_form.hpp"

namespace lacli::operations {

LACLI_CHOICE(Region, lhp, rhp, iuc, ouc)

struct schur : Frame<1> {
  LACLI_SLOTS(t_slot, z_slot, eigenvalues_slot, sdim_slot)
  struct Options {
    Optional<Region> sort;
    LACLI_FIELDS(sort)
  };

  template <Group G, class S = typename G::Scalar, class R = Real<S>>
  LACLI_FN static void run(G& group, const Options& options) {
    const bool sorted = options.sort.given;
    const bool whole = sorted || group.wants(t_slot) || group.wants(z_slot);
    const SchurForm<S> form(group, 0, whole, group.wants(z_slot));
    const auto& [t, z, scaled] = form;
    const Vector<Complex<R>> w = group.template vector<Complex<R>>(t.rows);

    if (sorted) {
      if constexpr (LastResort<G>) {
        if (group.info != 0) return;
        sort(group, form, options.sort.value, w);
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
  template <Group G, class S, class R>
  static void sort(G& group, const SchurForm<S>& form, Region region, Vector<Complex<R>> w) {
    const auto& [t, z, scaled] = form;
    const int n = t.rows, most_rounds = 4;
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
      form.keep_blocks_standard(group);
    }
    group.store_indices(sdim_slot, Vector<R>{&count, 1});
  }

  // How far an eigenvalue lies to the right of the imaginary axis, or outside the unit circle.
  template <class R>
  static R beyond_edge(Region region, Complex<R> w) {
    return region == Region::lhp || region == Region::rhp ? w.re : modulus(w) - 1;
  }

  template <class R>
  static bool is_chosen(Region region, Complex<R> w) {
    const R distance = beyond_edge(region, w);
    if (region == Region::lhp || region == Region::rhp)
      return (distance < 0) == (region == Region::lhp);
    return (distance <= 0) == (region == Region::iuc);
  }
};

}  // namespace lacli::operations
