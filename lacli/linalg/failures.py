"""Turns info codes into NumPy's exception, or into a warning."""

import inspect
import warnings
from typing import NamedTuple

import numpy as np
from _lacli import host
from numpy.linalg import LinAlgError

from lacli.arrays import Array
from lacli.operations.base import INFO_NOT_FINITE, INFO_OVERFLOW
from lacli.operations.caveats import first_place
from lacli.wording import matrices

NOT_FINITE = "the input holds NaN or infinity"
OVERFLOW = "the result, or a number on the way to it, is too large for the dtype; scale the input"
NEARLY_SINGULAR = "singular to working precision, so the result may be meaningless"


class Verdict(NamedTuple):
    """What a function says of the matrices that have no result, or a doubtful one."""

    #: The start of the exception for a positive info. It has NumPy's words, which programs match.
    failure: str = ""
    #: The same for NaN, infinity and overflow. Without it, such a matrix gives NaN, as in NumPy.
    not_finite: str = ""
    doubt: str = NEARLY_SINGULAR

    def pronounce(self, info: Array) -> None:
        if self.not_finite:
            refuse(info == INFO_NOT_FINITE, self.not_finite, NOT_FINITE)
            refuse(info == INFO_OVERFLOW, "Overflow", OVERFLOW)
        if self.failure:
            refuse(info > 0, self.failure)
        caution(info == INFO_OVERFLOW, f"given NaN, since {OVERFLOW}")
        caution(info == host.INFO_DOUBTFUL, self.doubt)


def refuse(where: Array, headline: str, cause: str = "") -> None:
    if where.any():
        place = f" ({_which(where)})" if where.ndim else ""
        raise LinAlgError(headline + place + (cause and f": {cause}"))


def caution(where: Array, predicate: str) -> None:
    if where.any():
        from scipy.linalg import LinAlgWarning

        subject = f"{_which(where)}:" if where.ndim else "the matrix is"
        warn(f"{subject} {predicate}", LinAlgWarning)


def warn(text: str, category: type[Warning]) -> None:
    """At the line that called into this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(text, category, stacklevel=level)


def _which(where: Array) -> str:
    count = int(np.count_nonzero(where))
    return f"{matrices(count)}, {first_place(int(where.argmax()), count, where.shape)}"
