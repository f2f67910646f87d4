"""Tests of the claim that a leading minor is the first that is not positive definite."""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import diagonal
from lacli.checks.evidence import Evidence
from lacli.checks.guarded import tamed


def first_fails(e: Evidence, a: Array, order: Array, where: Array | bool = True) -> None:
    """The leading minor of that order is not safely positive definite, and is the first: the one
    before it is not clearly indefinite."""
    n = a.shape[1]
    e.require("info", order <= n)
    # Cholesky is blind to diagonal scaling, so the minor is judged with a unit diagonal.
    root = np.sqrt(np.maximum(np.abs(diagonal(a)), e.tiny))
    error = failure_error(a / root[:, :, None] / root[:, None, :], order)
    e.score("info", np.where(where, error / (n * e.eps), 0))


def failure_error(a: Array, order: Array) -> Array:
    """A change to A of less than this cannot make that minor the first that fails."""
    return np.asarray(np.maximum(_least_eigenvalue(a, order), -_least_eigenvalue(a, order - 1)))


def _least_eigenvalue(a: Array, order: Array) -> Array:
    """That of each leading minor, or 1 if that is less."""
    inside = np.arange(a.shape[1]) < order[:, None]
    minor = np.where(inside[:, :, None] & inside[:, None, :], a, np.eye(a.shape[1]))
    return np.asarray(np.linalg.eigvalsh(tamed(minor)).min(axis=1, initial=1))
