"""Bounds that refute a claim of overflow.

Each function gives, for each matrix, log₂ of a bound on the numbers in the result and on the way to
it. Logarithms, because the bounds that matter are out of range themselves. Infinity or NaN means
that there is no bound, as for the inverse of a matrix that is singular to working precision.
"""

from collections.abc import Callable

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import (
    adjoint,
    hermitian,
    largest,
    lengths,
    peak,
    reciprocal_condition,
    scale_for,
    singular_values,
    times,
    with_unit_columns,
)
from lacli.checks.ratios.condition import tridiagonal_rcond
from lacli.checks.ratios.evidence import THRESHOLD, Evidence
from lacli.checks.ratios.systems import tolerances
from lacli.operations import Operation
from lacli.operations.orthogonal import HouseholderProduct
from lacli.operations.spectral import Eigh
from lacli.operations.systems import Inv, Lstsq, Solve, TridiagonalSolve
from lacli.operations.triangular import CholeskyUpdate, Lu, OnTriangle, Trsm


def never(operation: Operation, e: Evidence) -> Array:
    """A Cholesky factor has the size of √A, and a determinant is held as its logarithm."""
    return np.full(e.count, -np.inf)


def by_norm(operation: Operation, e: Evidence) -> Array:
    """Unitary transformations leave no entry above ‖A‖₂."""
    a = e.inputs[0]
    return _norm_bits(e, hermitian(a, operation.uplo) if isinstance(operation, OnTriangle) else a)


def eigh(operation: Eigh, e: Evidence) -> Array:
    bits = by_norm(operation, e)
    if not operation.metric:
        return bits
    b = hermitian(e.inputs[1], operation.uplo)
    return np.asarray(bits + np.maximum(_inverse_bits(e, b), 0) + _sum_bits(b))


def cholesky_update(operation: CholeskyUpdate, e: Evidence) -> Array:
    factor, v = e.inputs
    l = adjoint(factor) if operation.uplo == "upper" else factor
    return _norm_bits(e, np.concatenate([l, v[:, :, None]], axis=2))


def product_of_reflectors(operation: HouseholderProduct, e: Evidence) -> Array:
    """I − τ v vᴴ has the eigenvalues 1 and 1 − τ vᴴv. Blocked codes also form vᴴv itself."""
    vectors, tau = e.inputs
    squares = 1 + lengths(vectors[:, :, : tau.shape[1]]) ** 2
    stretch = np.log2(np.maximum(np.abs(1 - tau * squares), 1)).sum(axis=1)
    terms = largest(squares * np.maximum(np.abs(tau), 1))
    return np.asarray(stretch + np.log2(terms) + _sum_bits(vectors))


def lu(operation: Lu, e: Evidence) -> Array:
    return _with_growth(e, e.inputs[0], _bits(e.inputs[0]) + _sum_bits(e.inputs[0]))


def inv(operation: Inv, e: Evidence) -> Array:
    a = e.inputs[0]
    return _with_growth(e, a, _solution_bits(e, a, np.zeros(e.count)))


def solve(operation: Solve, e: Evidence) -> Array:
    a, b = e.inputs
    if operation.assume == "positive":
        return _solution_bits(e, hermitian(a, "lower"), _bits(b))
    return _with_growth(e, a, _solution_bits(e, a, _bits(b)))


def tridiagonal_solve(operation: TridiagonalSolve, e: Evidence) -> Array:
    return _solution_bits(e, e.inputs[0], _bits(e.inputs[1]), tridiagonal_rcond)


def trsm(operation: Trsm, e: Evidence) -> Array:
    a, b = e.inputs
    if operation.unit_diagonal:
        a = a + np.eye(a.shape[1])
    alpha = max(abs(operation.alpha.real), abs(operation.alpha.imag), 1)
    return _solution_bits(e, a, _bits(b) + np.log2(alpha))


def lstsq(operation: Lstsq, e: Evidence) -> Array:
    """No singular value below the tolerance is divided by."""
    a, b = e.inputs
    s = singular_values(e.about(a))
    tolerance = min(*tolerances(operation, a.shape[1:], e.dtype), 1)
    least = np.maximum(s[:, -1] / s[:, 0] - THRESHOLD * e.rounding, tolerance / 2)
    of_a = np.log2(s[:, 0]) - np.log2(e.scale)
    gain = np.where(s[:, 0] > 0, np.maximum(-of_a, 0) - np.log2(least), 0)
    return np.asarray(np.maximum(of_a, _bits(b) + gain + _sum_bits(a)))


def _bits(x: Array) -> Array:
    return np.asarray(np.log2(peak(x)))


def _sum_bits(a: Array) -> float:
    """What sums over a row, complex products and the choice of a norm can add."""
    return float(2 * np.log2(max(a.shape[1:])) + 3)


def _norm_bits(e: Evidence, a: Array) -> Array:
    return np.asarray(np.log2(largest(singular_values(e.about(a)))) - np.log2(e.scale))


def _inverse_bits(
    e: Evidence, a: Array, rcond: Callable[[Array], Array] = reciprocal_condition
) -> Array:
    """Of ‖A⁻¹‖."""
    a, exponents = with_unit_columns(a)
    least = rcond(a) - THRESHOLD * a.shape[2] * e.eps
    return np.asarray(1 - np.log2(np.maximum(least, 0)) - exponents.min(axis=1))


def _solution_bits(
    e: Evidence, a: Array, of_b: Array, rcond: Callable[[Array], Array] = reciprocal_condition
) -> Array:
    """Of A, of X, and of the products of their entries."""
    of_a, of_x = _bits(a), of_b + _inverse_bits(e, a, rcond)
    return np.asarray(np.maximum(of_a, of_x + np.maximum(of_a, 0)) + _sum_bits(a))


def _with_growth(e: Evidence, a: Array, bits: Array) -> Array:
    """Partial pivoting lets entries grow by up to 1 + √2 in each step, but they seldom do. The
    growth is measured where that worst case would reach the end of the range."""
    worst = min(a.shape[1:]) * np.log2(1 + np.sqrt(2))
    growth = np.full(e.count, worst)
    open_question = (bits < e.range_bits) & (bits + worst >= e.range_bits - 1)
    if open_question.any():
        growth[open_question] = np.log2(_growth(a[open_question]))
    return np.asarray(bits + growth)


def _growth(a: Array) -> Array:
    """The largest entry that elimination meets, over the largest of A."""
    rest = times(a, scale_for(peak(a), np.finfo(float).tiny))
    start = top = peak(rest)
    matrix = np.arange(len(a))
    while rest.size:
        first = rest[:, :, 0]
        best = (np.abs(first.real) + np.abs(first.imag)).argmax(axis=1)
        row = rest[matrix, best]
        rest[matrix, best] = rest[:, 0]
        pivot = np.where(row[:, :1] == 0, 1, row[:, :1])
        rest = rest[:, 1:, 1:] - (rest[:, 1:, 0] / pivot)[:, :, None] * row[:, None, 1:]
        top = np.maximum(top, peak(rest))
    return np.asarray(top / start)
