"""The shortest X that minimizes ‖A X − B‖."""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import adjoint, as_columns, each, largest, lengths
from lacli.checks.evidence import THRESHOLD, Evidence
from lacli.checks.excuse import Excuse
from lacli.checks.guarded import singular_values, tamed
from lacli.checks.mathematics import condition, overflow, ranks
from lacli.checks.pair import Pair
from lacli.checks.rule import Rule
from lacli.checks.scaling import column_exponents, shifted
from lacli.operations.systems import Lstsq


class LstsqRule(Rule[Lstsq]):
    def test_factors(self, e: Evidence) -> None:
        a = e.about(e.inputs[0])
        u, s, vh = np.linalg.svd(tamed(a), full_matrices=False)
        if (values := e.scaled("s")) is not None:
            e.agree("s against NumPy", values, s)
        low, high = (
            s[:, :1] * rtol for rtol in ranks.tolerances(self.operation, a.shape[1:], e.dtype)
        )
        rank, unit = e.get("rank"), e.unit[:, None]
        ranks.test(e, s, low, high)
        if "x" not in e.factors:
            return

        lowest = (s > high).sum(axis=1) if rank is None else rank
        best = _ratios_at(lowest, e, a, (u, s, vh))
        if rank is None:
            # Of the ranks that the tolerances allow, take the one that suits each x best.
            highest = (s > low).sum(axis=1)
            for more in range(1, (highest - lowest).max() + 1):
                ratios = _ratios_at(np.minimum(lowest + more, highest), e, a, (u, s, vh))
                best = np.where(ratios.max(axis=0) < best.max(axis=0), ratios, best)
            on_edge = ((s > low - unit) & (s < high + unit)).any(axis=1)
            excused = on_edge & (best.max(axis=0) >= THRESHOLD)
            e.leave_undecided("x, which needs rank where rounding decides that", excused)
            best[:, excused] = 0
        e.score("least residual", best[0])
        e.score("least norm", best[1])

    def test_failure(self, e: Evidence) -> None:
        e.unconverged(min(e.inputs[0].shape[1:]))

    def reach(self, e: Evidence) -> Array:
        """No singular value below the tolerance is divided by."""
        a, b = e.inputs
        s = singular_values(e.about(a))
        tolerance = min(*ranks.tolerances(self.operation, a.shape[1:], e.dtype), 1)
        least = np.maximum(s[:, -1] / s[:, 0] - THRESHOLD * e.rounding, tolerance / 2)
        of_a = np.log2(s[:, 0]) - np.log2(e.scale)
        gain = np.where(s[:, 0] > 0, np.maximum(-of_a, 0) - np.log2(least), 0)
        return np.asarray(np.maximum(of_a, overflow.of_entries(b) + gain + overflow.of_sums(a)))

    def compare(self, pair: Pair[Lstsq]) -> None:
        if not pair.has("x"):
            return
        sensitivity = None
        for side in pair.sides:
            s, rank = side.factors.get("s"), side.factors.get("rank")
            if s is not None and s.shape[1]:
                last = -1 if rank is None else (rank - 1) % s.shape[1]
                # With a residual, the error grows with the square of the condition number.
                sensitivity = (s[:, 0] / s[np.arange(len(s)), last]) ** 2
        condition.same_solution(pair, "x", sensitivity, "s")

    @property
    def excuse(self) -> Excuse:
        return ranks.excuse(self.operation, "x")


def _ratios_at(rank: Array, e: Evidence, a: Array, svd: tuple[Array, Array, Array]) -> Array:
    """For each column: the residual has no part along the kept left singular vectors, and x has
    none outside the right ones. Rounding turns each vector by the unit over its gap."""
    u, s, vh = svd
    x, b = as_columns(e.factors["x"]), as_columns(e.inputs[1])
    kept = np.arange(s.shape[1]) < rank[:, None]
    of_a = each(np.frexp(e.scale)[1] - 1, x)
    common = np.maximum(column_exponents(x, e.tiny), column_exponents(b, e.tiny) + of_a)
    x, b = shifted(x, -common), shifted(b, of_a - common)
    size_of_x = np.maximum(lengths(x), np.ldexp(e.tiny, -common[:, 0]))
    size_of_b = np.maximum(lengths(b), np.ldexp(e.tiny, (of_a - common)[:, 0]))
    residual, unit = b - a @ x, e.unit[:, None]

    gaps = s - np.where(kept, 0, s).max(axis=1, keepdims=True, initial=0)
    turn = np.where(kept, unit / np.maximum(gaps, unit), 0)
    allowed = (unit * size_of_x + e.rounding * size_of_b)[:, None]
    allowed = allowed + turn[:, :, None] * lengths(residual)[:, None]
    along = np.abs(adjoint(u) @ residual) * kept[:, :, None] / allowed
    outside = lengths(x - adjoint(vh) @ (vh @ x * kept[:, :, None]))
    slack = (turn.max(axis=1, keepdims=True, initial=0) + e.rounding) * size_of_x
    return np.stack([largest(along), largest(outside / np.maximum(slack, np.finfo(float).tiny))])
