"""Differences that rounding can cause, although the results alone do not show it.

A determinant does not tell whether its matrix is singular, nor a spectrum whether its matrix is
nilpotent. The input tells. A difference is excused only if both results are right for that input.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lacli.arrays import Array, Shape
from lacli.checks.arithmetic import (
    largest,
    lengths,
    peak,
    scale_for,
    singular_values,
    times,
    widened,
    with_unit_columns,
)
from lacli.checks.factors import finite_form, zero_pivot
from lacli.checks.ratios import THRESHOLD, measure_ratios
from lacli.checks.ratios.systems import tolerances
from lacli.operations import Operation
from lacli.operations.base import INFO_BELOW_MIN_RCOND
from lacli.operations.spectral import Eigh
from lacli.operations.systems import Lstsq


class Witness(NamedTuple):
    """Some matrices of one result."""

    operation: Operation
    outputs: Mapping[str, Array]
    #: What it was computed in.
    dtype: np.dtype[Any]


class Excuse(NamedTuple):
    reason: str
    #: The only tests in which it explains a difference.
    tests: tuple[str, ...]
    #: The matrices that it applies to, given the results and the first input.
    applies: Callable[[Sequence[Witness], Array], Array]
    #: The same, given only the results and the shape of that input, if even that is known.
    presumed: Callable[[Sequence[Witness], Shape | None], Array] | None = None


def excuse_for(first: Operation, second: Operation) -> Excuse | None:
    if first.name in ("eig", "schur"):
        return _HIDDEN_NORM
    if first != second:
        return None
    if isinstance(first, Eigh):
        return _EDGE if first.metric else None
    return _EXCUSES.get(first.name)


@np.errstate(all="ignore")
def explained(excuse: Excuse, witnesses: Sequence[Witness], inputs: Sequence[Array]) -> Array:
    """The mask of the matrices that the excuse holds for."""
    holds = np.ones(len(inputs[0]), dtype=bool)
    for operation, outputs, dtype in witnesses:
        findings = measure_ratios(operation, inputs, outputs, dtype=dtype, conventions=False)
        holds &= findings.worst < THRESHOLD
    if holds.any():
        holds &= excuse.applies(witnesses, widened(inputs[0]) * 1.0)
    return holds


def _on_the_edge(witnesses: Sequence[Witness], a: Array) -> Array:
    """Both codes are among those that `verify` puts to the test, and so is a claim of success."""
    holds = np.ones(len(a), dtype=bool)
    for operation, outputs, _ in witnesses:
        info = widened(outputs.get("info", np.zeros(len(a), np.int32)))
        names_a_pivot = info > (a.shape[1] if isinstance(operation, Eigh) else 0)
        shows_factors = bool(outputs.keys() - {"info"})
        holds &= names_a_pivot | (info == INFO_BELOW_MIN_RCOND) | ((info == 0) & shows_factors)
    return holds


def _within_rounding_of_det(witnesses: Sequence[Witness], a: Array) -> Array:
    """|det A| is the product of the singular values, and rounding moves each by the same amount."""
    a, exponents = with_unit_columns(a)
    s, offset = singular_values(a), np.log(2) * exponents.sum(axis=1)
    holds = _on_the_edge(witnesses, a)
    for _, outputs, dtype in witnesses:
        if "logabsdet" in outputs:
            eps = np.finfo(dtype).eps
            shift = THRESHOLD * a.shape[1] * eps * s[:, :1]
            low, high = (np.log(np.maximum(s + d, 0)).sum(axis=1) + offset for d in (-shift, shift))
            size, last_digit = outputs["logabsdet"], THRESHOLD * eps * np.abs(high)
            holds &= (size >= low - last_digit) & (size <= high + last_digit)
    return holds


def _one_det_is_zero(witnesses: Sequence[Witness], shape: Shape | None) -> Array:
    """Each with the code that goes with it."""
    zeros, holds = [], np.asarray(True)
    for operation, outputs, _ in witnesses:
        shown = zero_pivot(operation, finite_form(outputs))
        info = outputs.get("info", shown)
        if shown is None or info is None:
            return np.asarray(False)
        zeros.append(shown > 0)
        holds = holds & np.where(shown > 0, info > 0, info == 0)
    return np.asarray(holds & (zeros[0] != zeros[1]))


def _norm_is_hidden(witnesses: Sequence[Witness], a: Array) -> Array:
    """The spectrum is small beside A, and its differences were relative to the spectrum."""
    scale = scale_for(peak(a), np.finfo(float).tiny)
    size, holds = largest(lengths(times(a, scale))), np.ones(len(a), dtype=bool)
    for _, outputs, _ in witnesses:
        if "eigenvalues" not in outputs:
            return ~holds
        holds &= largest(np.abs(times(widened(outputs["eigenvalues"]), scale))) < size / 2
    return holds


def _ranks_differ(witnesses: Sequence[Witness], a: Array | None = None) -> Array:
    first, second = (outputs.get("rank") for _, outputs, _ in witnesses)
    return np.asarray(first is not None and second is not None and first != second)


def _defaults_differ(witnesses: Sequence[Witness], shape: Shape | None) -> Array:
    """The ranks differ by singular values between the default tolerances, as far as `s` shows."""
    holds, operation = _ranks_differ(witnesses), witnesses[0].operation
    if shape is None or not isinstance(operation, Lstsq) or not holds.any():
        return np.asarray(False)
    low, high = zip(
        *(tolerances(operation, shape, dtype) for _, _, dtype in witnesses), strict=True
    )
    ranks = np.sort([outputs["rank"] for _, outputs, _ in witnesses], axis=0)
    holds &= (min(low) < max(high)) & (ranks[0] >= 0) & (ranks[1] <= min(shape))
    for _, outputs, _ in witnesses:
        if (s := outputs.get("s")) is not None:
            places = np.arange(s.shape[1])
            disputed = (places >= ranks[0, :, None]) & (places < ranks[1, :, None])
            holds &= largest(s * disputed) <= 2 * max(high) * largest(s)
    return holds


_EDGE = Excuse(
    "info differs, since the matrix is within rounding of failing", ("info",), _on_the_edge
)
_HIDDEN_NORM = Excuse(
    "the eigenvalues differ by no more than rounding in a matrix of far larger norm",
    ("eigenvalues", "eigenvectors", "left_eigenvectors"),
    _norm_is_hidden,
)
#: Two solutions with small residuals can lie apart only by the condition of the matrix.
_NEARLY_SINGULAR = Excuse(
    "the matrix is too near to singular for the results to agree", ("info", "x"), _on_the_edge
)
_EXCUSES = {
    **dict.fromkeys(("cholesky", "cholesky-update", "inv"), _EDGE),
    **dict.fromkeys(("solve", "tridiagonal-solve", "trsm"), _NEARLY_SINGULAR),
    "logdet": Excuse(
        "the matrix is too near to singular for the determinants to agree",
        ("info", "sign", "logabsdet"),
        _within_rounding_of_det,
        _one_det_is_zero,
    ),
    "lstsq": Excuse(
        "rank differs, since rounding or the default of --rtol decides it",
        ("rank", "x"),
        _ranks_differ,
        _defaults_differ,
    ),
}
