"""How near to singular a matrix is: what results claim of that, and what it excuses."""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import Measure
from lacli.checks.evidence import THRESHOLD, Evidence
from lacli.checks.guarded import reciprocal_condition
from lacli.checks.pair import Op, Pair
from lacli.checks.scaling import peak
from lacli.operations.base import INFO_BELOW_MIN_RCOND

_ILL_CONDITIONED = "the matrix is too ill-conditioned for the solutions to agree"


def rcond(e: Evidence, a: Array) -> None:
    """An estimate is never below the true value, and LAPACK's tests allow it 30 times that. Below
    n·eps, rounding decides both. `a` is not scaled."""
    claimed = e.get("rcond")
    if claimed is None:
        return
    true, rounding = reciprocal_condition(a), max(a.shape[1], 1) * e.eps
    e.require("rcond", (claimed >= 0) & (claimed <= 1 + rounding))
    e.score("rcond", (true - claimed) / (rounding * _coarseness(e, a)))
    e.score("rcond", (claimed - true) / (true + rounding))


def min_rcond(position: int, least: float, e: Evidence) -> None:
    """Info -102 puts the rcond of an input below `least` and 0 does not, with `rcond`'s slack."""
    a = e.inputs[position]
    true, rounding = reciprocal_condition(a), max(a.shape[1], 1) * e.eps
    below = e.info == INFO_BELOW_MIN_RCOND
    e.score("info", np.where(below, (true - least) / rounding, (least - true) / (true + rounding)))


def singular(
    e: Evidence, a: Array, where: Array | bool = True, rcond_of: Measure = reciprocal_condition
) -> None:
    """Info names a zero pivot, so A has to be singular to working precision."""
    n = a.shape[2]
    e.require("info", e.info <= n)
    ratio = rcond_of(a) / (max(n, 1) * e.eps * _coarseness(e, a))
    e.score("info", np.where(where, ratio, 0))


def _coarseness(e: Evidence, a: Array) -> Array:
    """How many times eps the rounding errors of A are. Subnormal numbers have fewer digits, so a
    pivot of a well-conditioned matrix can round to zero among them."""
    size = peak(a)
    return np.where((size > 0) & (size < e.tiny), e.tiny / size, 1)


def same_rcond(pair: Pair[Op]) -> None:
    """One may be exact and the other an estimate, which is seldom off by a factor of 10."""
    if pair.has("rcond"):
        first, second = pair.get("rcond")
        alike = np.maximum(first, second) <= 10 * np.minimum(first, second)
        pair.score("rcond", np.where(alike, 0, np.abs(first - second)))


def same_solution(pair: Pair[Op], name: str, condition: Array | None, source: str) -> None:
    """`source` is the array that would have told the condition number."""
    pair.same_entries(name)
    if condition is None:
        pair.remark(
            f"{name} had to agree entry by entry: only with {source} can an ill-conditioned matrix "
            "be told from an error",
            pair.scores[name] > pair.rtol,
        )
    else:
        order = max(pair.get(name)[0].shape[1], 1)
        pair.excuse(_ILL_CONDITIONED, THRESHOLD * order * pair.eps * condition, name)
