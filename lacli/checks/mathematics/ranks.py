"""The numerical rank: how many singular values lie above a tolerance."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from lacli.arrays import Array, Shape
from lacli.checks.arithmetic import largest
from lacli.checks.evidence import Evidence
from lacli.checks.excuse import Excuse, Witness
from lacli.operations.kinds import WithRank


def tolerances(operation: WithRank, shape: Shape, dtype: np.dtype[Any]) -> tuple[float, float]:
    """The least and the greatest that a result may have been computed with. Without --rtol it
    does not record its default: lacli's, or max(m, n)·eps as in NumPy and the first release."""
    own = operation.tolerance(shape, dtype)
    other = max(shape) * float(np.finfo(dtype).eps) if operation.rtol is None else own
    return min(own, other), max(own, other)


def test(e: Evidence, s: Array, low: Array, high: Array) -> None:
    """`rank`, if the result has it, keeps the values above `high` and none below `low`."""
    if (rank := e.get("rank")) is not None:
        e.require("rank", (rank >= 0) & (rank <= s.shape[1]))
        kept = np.arange(s.shape[1]) < rank[:, None]
        e.score("rank", np.where(kept, low - s, s - high) / e.unit[:, None])


def excuse(operation: WithRank, solution: str) -> Excuse:
    reason = "rank differs, since rounding or the default of --rtol decides it"
    return Excuse(reason, ("rank", solution), _ranks_differ, partial(_defaults_differ, operation))


def _defaults_differ(
    operation: WithRank, witnesses: Sequence[Witness], shape: Shape | None
) -> Array:
    """The ranks differ by values between the default tolerances, as far as `s` shows."""
    holds = _ranks_differ(witnesses)
    if shape is None or not holds.any():
        return np.asarray(False)
    low, high = zip(
        *(tolerances(operation, shape, dtype) for _, _, dtype in witnesses), strict=True
    )
    ranks = np.sort([outputs["rank"] for _, outputs, _ in witnesses], axis=0)
    holds &= (min(low) < max(high)) & (ranks[0] >= 0) & (ranks[1] <= min(shape))
    for _, outputs, _ in witnesses:
        if (s := outputs.get("s")) is not None:
            places = np.arange(s.shape[1])
            disputed = (places >= ranks[0, :, None]) & (places < ranks[1, :, None])
            holds &= largest(s * disputed) <= 2 * max(high) * largest(s)
    return holds


def _ranks_differ(witnesses: Sequence[Witness], inputs: Sequence[Array] = ()) -> Array:
    first, second = (outputs.get("rank") for _, outputs, _ in witnesses)
    return np.asarray(first is not None and second is not None and first != second)
