"""Rules for triangular factors, and for solving with one."""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import (
    adjoint,
    diagonal,
    first_zero,
    frobenius,
    hermitian,
    rows_at,
    singular_values,
    tamed,
    times,
)
from lacli.checks.ratios import condition
from lacli.checks.ratios.evidence import Evidence
from lacli.operations.triangular import Cholesky, CholeskyUpdate, Lu, Trsm


def lu(operation: Lu, e: Evidence) -> None:
    a = e.about(e.inputs[0])
    l, u, order, pivots = e.get("l"), e.scaled("u"), e.permutation(), e.get("pivots")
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
    elif order is None:
        e.remark("the order of the rows, which needs pivots or permutation")
        product = l @ u
        e.same_gram("column products", product, a)
        e.small("column sums", (product - a).sum(axis=1))
    else:
        e.small("residual", rows_at(a, order) - l @ u)


def lu_failure(operation: Lu, e: Evidence) -> None:
    """Pivot i is zero, so the first i columns are dependent to working precision."""
    a = e.about(e.inputs[0])
    k = min(a.shape[1:])
    e.require("info", e.info <= k)
    named = np.arange(1, k + 1) == e.info[:, None]
    leading = a[:, :, :k] * (np.arange(k) < e.info[:, None, None])
    e.small("info", singular_values(leading) * named)


def cholesky(operation: Cholesky, e: Evidence) -> None:
    a = hermitian(e.inputs[0], operation.uplo)
    condition.rcond(e, a)
    a = e.about(a)
    if "factor" in e.factors:
        l = times(_lower_factor(operation, e), np.sqrt(e.scale))
        e.small("residual", a - l @ adjoint(l))


def cholesky_failure(operation: Cholesky, e: Evidence) -> None:
    minor_fails(e, hermitian(e.inputs[0], operation.uplo), e.info)


def minor_fails(e: Evidence, a: Array, order: Array, where: Array | bool = True) -> None:
    """The leading minor of that order is not safely positive definite, and is the first: the one
    before it is not clearly indefinite."""
    n = a.shape[1]
    e.require("info", order <= n)
    # Cholesky is blind to diagonal scaling, so the minor is judged with a unit diagonal.
    root = np.sqrt(np.maximum(np.abs(diagonal(a)), e.tiny))
    error = _first_failure_error(a / root[:, :, None] / root[:, None, :], order)
    e.score("info", np.where(where, error / (n * e.eps), 0))


def cholesky_update(operation: CholeskyUpdate, e: Evidence) -> None:
    both, changed = _changed_matrix(operation, e)
    l = times(_lower_factor(operation, e), e.scale)
    e.small_square("residual", changed - l @ adjoint(l), both)


def cholesky_update_failure(operation: CholeskyUpdate, e: Evidence) -> None:
    both, changed = _changed_matrix(operation, e)
    e.require("info", e.info <= changed.shape[1])
    unit = e.unit * np.maximum(frobenius(both), e.unit)
    e.score("info", _first_failure_error(changed, e.info) / np.maximum(unit, np.finfo(float).tiny))


def _changed_matrix(operation: CholeskyUpdate, e: Evidence) -> tuple[Array, Array]:
    """[L v], scaled, and L Lᴴ ± v vᴴ. A downdate cancels, so errors are relative to the first."""
    factor, v = e.inputs
    l = adjoint(factor) if operation.uplo == "upper" else factor
    both = e.about(np.concatenate([l, v[:, :, None]], axis=2))
    signs = np.append(np.ones(l.shape[1]), -1 if operation.downdate else 1)
    return both, both * signs @ adjoint(both)


def _lower_factor(operation: Cholesky | CholeskyUpdate, e: Evidence) -> Array:
    factor = e.factors["factor"]
    l = adjoint(factor) if operation.uplo == "upper" else factor
    e.require("factor triangular", np.triu(l, 1) == 0)
    e.require("diagonal positive", (diagonal(l).real > 0) & (diagonal(l).imag == 0))
    return l


def _first_failure_error(a: Array, order: Array) -> Array:
    """A change to A of less than this cannot make that minor the first that fails."""
    return np.asarray(np.maximum(_least_eigenvalue(a, order), -_least_eigenvalue(a, order - 1)))


def _least_eigenvalue(a: Array, order: Array) -> Array:
    """That of each leading minor, or 1 if that is less."""
    inside = np.arange(a.shape[1]) < order[:, None]
    minor = np.where(inside[:, :, None] & inside[:, None, :], a, np.eye(a.shape[1]))
    return np.asarray(np.linalg.eigvalsh(tamed(minor)).min(axis=1, initial=1))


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
