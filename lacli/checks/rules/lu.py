"""A[permutation] = L U."""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import Arrays, diagonal, everywhere, first_zero, rows_at
from lacli.checks.evidence import Evidence
from lacli.checks.guarded import singular_values
from lacli.checks.mathematics import condition, overflow
from lacli.checks.pair import Pair
from lacli.checks.rule import Rule
from lacli.operations.triangular import Lu


class LuRule(Rule[Lu]):
    excuse = None

    def unpacked(self, arrays: Arrays) -> Arrays:
        factors = {}
        if "lu" in arrays:
            _, m, n = arrays["lu"].shape
            k = min(m, n)
            factors["l"] = np.tril(arrays["lu"][:, :, :k], -1) + np.eye(m, k)
            factors["u"] = np.triu(arrays["lu"][:, :k])
        with_rows = [arrays[name] for name in ("lu", "l", "permutation") if name in arrays]
        if "pivots" in arrays and with_rows:
            factors["permutation"] = _permutation_of(arrays["pivots"], with_rows[0].shape[1])
        return factors

    def implied_info(self, arrays: Arrays, stated: Array | int = 0) -> Array | None:
        u = arrays.get("u", arrays.get("lu"))
        return None if u is None else first_zero(diagonal(u))

    def test_factors(self, e: Evidence) -> None:
        a = e.about(e.inputs[0])
        l, u, rows, pivots = e.get("l"), e.scaled("u"), e.permutation(), e.get("pivots")
        condition.rcond(e, e.inputs[0])
        if pivots is not None:
            e.require("pivots", (pivots >= np.arange(pivots.shape[1])) & (pivots < a.shape[1]))
        if l is not None:
            e.require("l unit triangular", np.triu(l) == np.eye(*l.shape[1:]))
            if e.conventions:
                # LAPACK picks complex pivots by |re| + |im|, which lets a multiplier reach √2.
                bound = np.sqrt(2) if l.dtype.kind == "c" else 1
                e.score("partial pivoting", (np.abs(l) / bound - 1) / e.rounding)
        if u is not None:
            e.zero_below("u")
            e.require("info", e.info == first_zero(diagonal(e.factors["u"])))
        if l is None or u is None:
            reason = "the residual, which needs lu, or both l and u"
            e.remark(reason)
            e.leave_undecided(reason, e.factors.keys() != {"rcond"})
        elif rows is None:
            e.remark("the order of the rows, which needs pivots or permutation")
            product = l @ u
            e.same_gram("column products", product, a)
            e.small("column sums", (product - a).sum(axis=1))
        else:
            e.small("residual", rows_at(a, rows) - l @ u)

    def test_failure(self, e: Evidence) -> None:
        """Pivot i is zero, so the first i columns are dependent to working precision."""
        a = e.about(e.inputs[0])
        k = min(a.shape[1:])
        e.require("info", e.info <= k)
        named = np.arange(1, k + 1) == e.info[:, None]
        leading = a[:, :, :k] * (np.arange(k) < e.info[:, None, None])
        e.small("info", singular_values(leading) * named)

    def reach(self, e: Evidence) -> Array:
        a = e.inputs[0]
        return overflow.with_growth(e, a, overflow.of_entries(a) + overflow.of_sums(a))

    def compare(self, pair: Pair[Lu]) -> None:
        if not pair.has("l", "u"):
            return
        pair.cover("lu")
        ls, us = pair.get("l"), pair.scaled("u")
        pair.score("l", np.abs(np.triu(ls[0] - ls[1])))
        pair.same_zeros("u", us)
        products = [l @ u for l, u in zip(ls, us, strict=True)]
        if pair.has("permutation"):
            pair.cover("pivots")
            inverses = pair.inverse_permutations([l.shape[1] for l in ls])
            products = list(map(rows_at, products, inverses))
        pair.same_product(products, us, "other pivots, or a nearly singular matrix")


def _permutation_of(pivots: Array, m: int) -> Array:
    """The permutation that the swaps make; all -1 if one of them is out of range."""
    rows = np.tile(np.arange(m), (len(pivots), 1))
    matrix = np.arange(len(pivots))
    for row, other in enumerate(pivots.T % max(m, 1)):
        rows[:, row], rows[matrix, other] = rows[matrix, other], rows[:, row].copy()
    rows[~everywhere((pivots >= 0) & (pivots < m))] = -1
    return rows
