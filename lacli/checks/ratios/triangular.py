"""Rules for triangular factors, and for solving with one."""

import numpy as np

from lacli.checks.arithmetic import (
    adjoint,
    diagonal,
    hermitian,
    rows_at,
    tamed,
    times,
)
from lacli.checks.ratios.evidence import Evidence
from lacli.operations import Array
from lacli.operations.triangular import Cholesky, Lu, Trsm


def lu(operation: Lu, e: Evidence) -> None:
    a = e.about(e.inputs[0])
    l, u, order, pivots = e.get("l"), e.scaled("u"), e.permutation(), e.get("pivots")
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
        e.remark("the residual, which needs lu, or both l and u")
    elif order is None:
        e.remark("the order of the rows, which needs pivots or permutation")
        product = l @ u
        e.same_gram("column products", product, a)
        e.small("column sums", (product - a).sum(axis=1))
    else:
        e.small("residual", rows_at(a, order) - l @ u)


def cholesky(operation: Cholesky, e: Evidence) -> None:
    a = e.about(hermitian(e.inputs[0], operation.uplo))
    factor = e.factors["factor"]
    l = adjoint(factor) if operation.uplo == "upper" else factor
    e.require("factor triangular", np.triu(l, 1) == 0)
    e.require("diagonal positive", (diagonal(l).real > 0) & (diagonal(l).imag == 0))
    l = times(l, np.sqrt(e.scale))
    e.small("residual", a - l @ adjoint(l))


def cholesky_failure(operation: Cholesky, e: Evidence) -> None:
    """The minor that info names is not safely positive definite."""
    a = hermitian(e.inputs[0], operation.uplo)
    n = a.shape[1]
    e.require("info", e.info <= n)
    # Cholesky is blind to diagonal scaling, so the minor is judged with a unit diagonal.
    root = np.sqrt(np.maximum(np.abs(diagonal(a)), e.tiny))
    inside = np.arange(n) < e.info[:, None]
    minor = np.where(
        inside[:, :, None] & inside[:, None, :], a / root[:, :, None] / root[:, None, :], np.eye(n)
    )
    e.score("info", np.linalg.eigvalsh(tamed(minor))[:, :1] / (n * e.eps))


def trsm(operation: Trsm, e: Evidence) -> None:
    (a, b), x = e.inputs, e.factors["x"]
    if operation.unit_diagonal:
        a = a + np.eye(a.shape[1])
    e.require("info", diagonal(a) != 0)
    if operation.trans != "n":
        a = a.mT if operation.trans == "t" else adjoint(a)
    if operation.side == "right":
        a = a.mT
    if operation.vector:
        x, b = x[:, :, None], b[:, :, None]
    elif operation.side == "right":
        x, b = x.mT, b.mT
    e.solves(a, x, b, operation.alpha)


def trsm_failure(operation: Trsm, e: Evidence) -> None:
    named = e.info == first_zero(diagonal(e.inputs[0]))
    e.require("info", named & (not operation.unit_diagonal))


def first_zero(entries: Array) -> Array:
    """Counted from 1, as info is; 0 if there is none."""
    padded = np.pad(entries == 0, ((0, 0), (0, 1)), constant_values=True)
    return np.asarray((padded.argmax(axis=1) + 1) % padded.shape[1])
