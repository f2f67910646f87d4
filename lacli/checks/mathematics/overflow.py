"""Bounds that refute a claim of overflow.

Each function gives, for each matrix, log₂ of a bound on the numbers in the result and on the way to
it. Logarithms, because the bounds that matter are out of range themselves. Infinity or NaN means
that there is no bound, as for the inverse of a matrix that is singular to working precision.
"""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import Measure, largest
from lacli.checks.evidence import THRESHOLD, Evidence
from lacli.checks.guarded import reciprocal_condition, singular_values
from lacli.checks.scaling import near_one, peak, with_unit_columns


def never(e: Evidence) -> Array:
    return np.full(e.count, -np.inf)


def of_entries(x: Array) -> Array:
    return np.asarray(np.log2(peak(x)))


def of_sums(a: Array) -> float:
    """What sums over a row, complex products and the choice of a norm can add."""
    return float(2 * np.log2(max(a.shape[1:])) + 3)


def of_norm(e: Evidence) -> Array:
    """Unitary transformations leave no entry above the 2-norm of the first input."""
    return np.asarray(np.log2(largest(singular_values(e.about(e.inputs[0])))) - np.log2(e.scale))


def of_inverse(e: Evidence, a: Array, rcond_of: Measure = reciprocal_condition) -> Array:
    a, exponents = with_unit_columns(a)
    least = rcond_of(a) - THRESHOLD * a.shape[2] * e.eps
    return np.asarray(1 - np.log2(np.maximum(least, 0)) - exponents.min(axis=1))


def of_solution(
    e: Evidence, a: Array, of_b: Array, rcond_of: Measure = reciprocal_condition
) -> Array:
    """Of A, of X, and of the products of their entries."""
    of_a, of_x = of_entries(a), of_b + of_inverse(e, a, rcond_of)
    return np.asarray(np.maximum(of_a, of_x + np.maximum(of_a, 0)) + of_sums(a))


def with_growth(e: Evidence, a: Array, bits: Array) -> Array:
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
    rest = near_one(a)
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
