"""Tests of what a result says about how near to singular a matrix is."""

import numpy as np

from lacli.checks.arithmetic import reciprocal_condition
from lacli.checks.ratios.evidence import Evidence
from lacli.operations import Array


def rcond(e: Evidence, a: Array) -> None:
    """An estimate is never below the true value, and LAPACK's tests allow it 30 times that. Below
    n·eps, rounding decides both."""
    claimed = e.get("rcond")
    if claimed is None:
        return
    true, rounding = reciprocal_condition(a), max(a.shape[1], 1) * e.eps
    e.require("rcond", (claimed >= 0) & (claimed <= 1 + rounding))
    e.score("rcond", (true - claimed) / rounding)
    e.score("rcond", (claimed - true) / (true + rounding))


def singular(e: Evidence, a: Array, where: Array | bool = True) -> None:
    """Info names a zero pivot, so A has to be singular to working precision."""
    n = a.shape[1]
    e.require("info", e.info <= n)
    e.score("info", np.where(where, reciprocal_condition(a) / (max(n, 1) * e.eps), 0))
