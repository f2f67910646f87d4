"""Differences that rounding can cause, although the results alone do not show it.

A determinant does not tell whether its matrix is singular, nor a spectrum whether its matrix is
nilpotent. The input tells. A difference is excused only if both results are right for that input.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lacli.arrays import Array, Shape
from lacli.checks.arithmetic import Arrays, largest, lengths, widened
from lacli.checks.scaling import peak, scale_for, times
from lacli.operations import Operation
from lacli.operations.base import INFO_BELOW_MIN_RCOND


class Witness(NamedTuple):
    """Some matrices of one result."""

    operation: Operation
    outputs: Arrays
    #: What it was computed in.
    dtype: np.dtype[Any]


class Excuse(NamedTuple):
    reason: str
    #: The only tests in which it explains a difference.
    tests: tuple[str, ...]
    #: The matrices that it applies to, given the results and the inputs.
    applies: Callable[[Sequence[Witness], Sequence[Array]], Array]
    #: The same, given only the results and the shape of the first input, if even that is known.
    presumed: Callable[[Sequence[Witness], Shape | None], Array] | None = None
    #: Whether it also holds between results that were computed with different options.
    across_options: bool = False


def on_the_edge(witnesses: Sequence[Witness], inputs: Sequence[Array], offset: int = 0) -> Array:
    """Both codes are among those that `verify` puts to the test, and so is a claim of success.
    The codes above `offset` name a pivot."""
    holds = np.ones(len(inputs[0]), dtype=bool)
    for _, outputs, _ in witnesses:
        info = widened(outputs.get("info", np.zeros(len(holds), np.int32)))
        shows_factors = bool(outputs.keys() - {"info"})
        holds &= (info > offset) | (info == INFO_BELOW_MIN_RCOND) | ((info == 0) & shows_factors)
    return holds


def ill_conditioned(reason: str, *arrays: str) -> Excuse:
    """For arrays whose tests allow for the condition, so that rounding is all that can part two
    results which pass them. Info 1, for no convergence, is a claim that cannot be tested."""
    return Excuse(reason, ("info", *arrays), partial(on_the_edge, offset=1))


def _norm_is_hidden(witnesses: Sequence[Witness], inputs: Sequence[Array]) -> Array:
    """The spectrum is small beside A, and its differences were relative to the spectrum."""
    a = inputs[0]
    scale = scale_for(peak(a), np.finfo(float).tiny)
    size, holds = largest(lengths(times(a, scale))), np.ones(len(a), dtype=bool)
    for _, outputs, _ in witnesses:
        if "eigenvalues" not in outputs:
            return ~holds
        holds &= largest(np.abs(times(widened(outputs["eigenvalues"]), scale))) < size / 2
    return holds


ON_THE_EDGE = Excuse(
    "info differs, since the matrix is within rounding of failing", ("info",), on_the_edge
)
#: Two solutions with small residuals can lie apart only by the condition of the matrix.
NEARLY_SINGULAR = Excuse(
    "the matrix is too near to singular for the results to agree", ("info", "x"), on_the_edge
)
HIDDEN_NORM = Excuse(
    "the eigenvalues differ by no more than rounding in a matrix of far larger norm",
    ("eigenvalues", "eigenvectors", "left_eigenvectors"),
    _norm_is_hidden,
    across_options=True,
)
