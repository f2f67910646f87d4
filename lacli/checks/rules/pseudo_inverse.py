"""X = V S⁺ Uᴴ, where S⁺ inverts the singular values that the rank keeps."""

from collections.abc import Sequence

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import adjoint, columns_at, frobenius
from lacli.checks.evidence import THRESHOLD, Evidence
from lacli.checks.excuse import Excuse, on_the_edge
from lacli.checks.guarded import singular_values, tamed
from lacli.checks.mathematics import forward, overflow, ranks
from lacli.checks.pair import Pair
from lacli.checks.rule import Rule
from lacli.checks.scaling import peak, times
from lacli.operations.products import Pinv


class PinvRule(Rule[Pinv]):
    def test_factors(self, e: Evidence) -> None:
        a = e.about(e.inputs[0])
        u, s, vh = np.linalg.svd(tamed(a), full_matrices=False)
        low, high = (s[:, :1] * t for t in ranks.tolerances(self.operation, a.shape[1:], e.dtype))
        ranks.test(e, s, low, high)
        if (x := e.get("inverse")) is None or not x.size:
            return
        if (rank := e.get("rank")) is None:
            edge = THRESHOLD * e.unit[:, None]
            rank, highest = (s > high + edge).sum(axis=1), (s > low - edge).sum(axis=1)
        else:
            rank = highest = np.clip(rank, 0, s.shape[1])
        # Of the ranks that the tolerances and rounding allow, the least that suits X is taken.
        block = times(x, 1 / e.scale), u, s, vh, e.unit, e.tiny / e.scale
        found = _at_rank(e, rank, block)
        for more in range(1, (highest - rank).max() + 1):
            rows = np.flatnonzero(~(found.ratio < THRESHOLD) & (rank + more <= highest))
            ratio, blurred = _at_rank(e, rank[rows] + more, [part[rows] for part in block])
            better = ratio < found.ratio[rows]
            found.ratio[rows[better]], found.blurred[rows[better]] = ratio[better], blurred[better]
        found.report(e, "inverse", "the inverse")
        e.require("inverse", (peak(a) > 0) | (peak(x) == 0))

    def test_failure(self, e: Evidence) -> None:
        e.unconverged(min(e.inputs[0].shape[1:]))

    def reach(self, e: Evidence) -> Array:
        """No singular value below the tolerance is divided by."""
        a = e.about(e.inputs[0])
        s, edge = singular_values(a), THRESHOLD * e.unit[:, None]
        low = s[:, :1] * min(ranks.tolerances(self.operation, a.shape[1:], e.dtype))
        least = np.where(s + edge > low, np.maximum(s - edge, low / 2), np.inf).min(axis=1)
        return np.where(s[:, 0] > 0, np.log2(e.scale) - np.log2(least), overflow.never(e))

    def compare(self, pair: Pair[Pinv]) -> None:
        if pair.has("inverse"):
            pair.same_entries("inverse")

    @property
    def excuse(self) -> Excuse:
        reason = "rounding or the default of --rtol decides the rank, or the digits of the inverse"
        return ranks.excuse(self.operation, "inverse")._replace(reason=reason, applies=on_the_edge)


def _at_rank(e: Evidence, rank: Array, block: Sequence[Array]) -> forward.Verdict:
    """Rounding changes X, relative to its norm, by the unit over the gap below the last value."""
    x, u, s, vh, unit, tiny = block
    kept = np.arange(s.shape[1]) < rank[:, None]
    inverted = np.where(kept, 1 / s, 0)
    size = np.maximum(frobenius(inverted), np.maximum(tiny, np.finfo(float).tiny))
    error = frobenius((x - adjoint(vh) * inverted[:, None, :] @ adjoint(u)) / size[:, None, None])
    padded = np.pad(s, ((0, 0), (1, 1)), constant_values=(np.inf, 0))
    last, following = columns_at(padded, rank[:, None] + np.arange(2)).T
    ratio, blurred = forward.verdict(error, e.rounding + unit / (last - following), e.eps)
    # However little is known of the last value, X has to be as large as its reciprocal.
    too_small = np.where(rank > 0, (1 / (frobenius(x) + tiny) - last) / unit, 0)
    ratio = np.maximum(np.nan_to_num(ratio, nan=np.inf, posinf=np.inf), too_small)
    return forward.Verdict(ratio, blurred & (ratio < THRESHOLD))
