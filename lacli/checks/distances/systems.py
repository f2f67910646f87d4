"""Rules for solutions. They are unique, but rounding moves them by eps times a condition number."""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import columns_at, reciprocal_condition
from lacli.checks.distances.pair import Op, Pair
from lacli.checks.factors import LOG_OF_ZERO
from lacli.checks.ratios import THRESHOLD
from lacli.operations.systems import Inv, Logdet, Lstsq, Solve

_ILL_CONDITIONED = "the matrix is too ill-conditioned for the solutions to agree"


def solve(pair: Pair[Solve]) -> None:
    known = [side.factors["rcond"] for side in pair.sides if "rcond" in side.factors]
    if pair.has("x"):
        _same_solution(pair, "x", 1 / known[0] if known else None, "rcond")


def inv(pair: Pair[Inv]) -> None:
    if pair.has("inverse"):
        _same_solution(pair, "inverse", 1 / reciprocal_condition(pair.get("inverse")[0]), "")


def lstsq(pair: Pair[Lstsq]) -> None:
    if not pair.has("x"):
        return
    condition = None
    for side in pair.sides:
        s, rank = side.factors.get("s"), side.factors.get("rank")
        if s is not None and s.shape[1]:
            last = (
                s[:, -1] if rank is None else columns_at(s, (rank[:, None] - 1) % s.shape[1])[:, 0]
            )
            # With a residual, the error grows with the square.
            condition = (s[:, 0] / last) ** 2
    _same_solution(pair, "x", condition, "s")


def logdet(pair: Pair[Logdet]) -> None:
    """A difference of logarithms is a relative one of the determinants."""
    if pair.has("sign"):
        first, second = pair.get("sign")
        pair.score("sign", np.abs(first - second))
    if pair.has("logabsdet"):
        first, second = pair.get("logabsdet")
        pair.require("logabsdet", (first == LOG_OF_ZERO) == (second == LOG_OF_ZERO))
        pair.score("logabsdet", np.abs(first - second) / np.maximum(np.abs(first), 1))


def same_rcond(pair: Pair[Op]) -> None:
    """One may be exact and the other an estimate, which is seldom off by a factor of 10."""
    if pair.has("rcond"):
        first, second = pair.get("rcond")
        alike = np.maximum(first, second) <= 10 * np.minimum(first, second)
        pair.score("rcond", np.where(alike, 0, np.abs(first - second)))


def _same_solution(pair: Pair[Op], name: str, condition: Array | None, source: str) -> None:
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
