"""Tests of what a result says about how near to singular a matrix is."""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import (
    banded_product,
    hermitian,
    norm,
    peak,
    reciprocal_condition,
    scale_for,
    times,
)
from lacli.checks.ratios.evidence import Evidence
from lacli.operations import Operation
from lacli.operations.base import INFO_BELOW_MIN_RCOND
from lacli.operations.spectral import Eigh
from lacli.operations.systems import Inv, Solve

#: Up to this order a tridiagonal matrix is written out, to find its condition.
_DENSE_ORDER = 64


def rcond(e: Evidence, a: Array) -> None:
    """An estimate is never below the true value, and LAPACK's tests allow it 30 times that. Below
    n·eps, rounding decides both. `a` is not scaled."""
    claimed = e.get("rcond")
    if claimed is None:
        return
    true, rounding = reciprocal_condition(a), max(a.shape[1], 1) * e.eps
    e.require("rcond", (claimed >= 0) & (claimed <= 1 + rounding))
    e.score("rcond", (true - claimed) / (rounding * coarseness(e, a)))
    e.score("rcond", (claimed - true) / (true + rounding))


def min_rcond_of(operation: Operation) -> float | None:
    return operation.min_rcond if isinstance(operation, Inv | Solve | Eigh) else None


def min_rcond(operation: Operation, e: Evidence) -> None:
    """Info -102 puts rcond below the option and info 0 does not, with `rcond`'s allowances."""
    a, least = e.inputs[0], min_rcond_of(operation)
    if isinstance(operation, Eigh):
        a = hermitian(e.inputs[-1], operation.uplo)
    elif isinstance(operation, Solve) and operation.assume == "positive":
        a = hermitian(a, "lower")
    true, rounding = reciprocal_condition(a), max(a.shape[1], 1) * e.eps
    below = e.info == INFO_BELOW_MIN_RCOND
    e.score("info", np.where(below, (true - least) / rounding, (least - true) / (true + rounding)))


def singular(e: Evidence, a: Array, where: Array | bool = True) -> None:
    """Info names a zero pivot, so A has to be singular to working precision."""
    n = a.shape[1]
    e.require("info", e.info <= n)
    ratio = reciprocal_condition(a) / (max(n, 1) * e.eps * coarseness(e, a))
    e.score("info", np.where(where, ratio, 0))


def coarseness(e: Evidence, a: Array) -> Array:
    """How many times eps the rounding errors of A are. Subnormal numbers have fewer digits, so a
    pivot of a well-conditioned matrix can round to zero among them."""
    size = peak(a)
    return np.where((size > 0) & (size < e.tiny), e.tiny / size, 1)


def tridiagonal_rcond(bands: Array) -> Array:
    """`reciprocal_condition`, or for long matrices an estimate in the 2-norm."""
    n = bands.shape[2]
    if n <= _DENSE_ORDER:
        return reciprocal_condition(banded_product(bands, np.eye(n)[None]))
    bands = times(bands, scale_for(peak(bands), np.finfo(float).tiny))
    least = np.array([_least_singular_value(one) for one in bands])
    return np.asarray(np.nan_to_num(least / norm(bands)))


def _least_singular_value(bands: Array) -> float:
    """By inverse iteration, which is quickest for the matrices that are nearly singular."""
    # NumPy has no banded solver, and lacli's kernel does not use this one.
    from scipy.linalg import LinAlgError, solve_banded

    adjoint_bands = np.stack([np.roll(bands[2], 1), bands[1], np.roll(bands[0], -1)]).conj()
    x = np.random.default_rng(0).standard_normal(bands.shape[1])
    try:
        for matrix in (bands, adjoint_bands) * 2:
            x = solve_banded((1, 1), matrix, x / np.linalg.norm(x), check_finite=False)
    except LinAlgError:
        return 0.0
    return float(1 / np.linalg.norm(x))
