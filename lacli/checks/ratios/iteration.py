"""Tests of the claim that an iteration did not converge.

Only a matrix that needs no iteration can refute it. The code counts values, so it has a limit too.
"""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import anywhere, hermitian
from lacli.checks.ratios.evidence import Evidence
from lacli.checks.ratios.triangular import minor_fails
from lacli.operations import Operation
from lacli.operations.spectral import Eig, Eigh, Schur


def singular_values(operation: Operation, e: Evidence) -> None:
    a = e.inputs[0]
    e.require("info", (e.info <= min(a.shape[1:])) & _off_diagonal(a))


def eigh(operation: Eigh, e: Evidence) -> None:
    """With a metric, the codes above n name a minor of it."""
    n = e.inputs[0].shape[1]
    of_metric = (e.info > n) & operation.metric
    iterates = np.any([_off_diagonal(x) for x in e.inputs], axis=0)
    e.require("info", of_metric | ((e.info <= n) & iterates))
    if of_metric.any():
        minor_fails(e, hermitian(e.inputs[1], operation.uplo), e.info - n, where=of_metric)


def eigenvalues(operation: Eig | Schur, e: Evidence) -> None:
    """A Schur form that cannot be sorted has LAPACK's codes, n + 1 and n + 2."""
    a = e.inputs[0]
    if isinstance(operation, Schur) and operation.sort:
        e.require("info", (e.info <= a.shape[1] + 2) & _off_diagonal(a))
    else:
        e.require("info", (e.info <= a.shape[1]) & anywhere(np.tril(a, -1) != 0))


def _off_diagonal(a: Array) -> Array:
    return anywhere((a != 0) & (np.eye(a.shape[1], a.shape[2]) == 0))
