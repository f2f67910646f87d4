"""Turns info codes into NumPy's exception, or into a warning."""

import inspect
import warnings
from functools import cache
from math import isnan
from typing import Any, NamedTuple, NoReturn

import numpy as np
from _lacli import host
from numpy.linalg import LinAlgError

from lacli.arrays import Array
from lacli.operations.base import INFO_NOT_FINITE, INFO_OVERFLOW, explain_alone
from lacli.operations.caveats import first_place
from lacli.wording import matrices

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
        codes = codes_in(info)
        if self.not_finite and INFO_NOT_FINITE in codes:
            _refuse(info == INFO_NOT_FINITE, self.not_finite, explain_alone(INFO_NOT_FINITE))
        if self.not_finite and INFO_OVERFLOW in codes:
            _refuse(info == INFO_OVERFLOW, "Overflow", OVERFLOW)
        if self.failure and max(codes, default=0) > 0:
            _refuse(info > 0, self.failure)
        if INFO_OVERFLOW in codes:
            caution(info, INFO_OVERFLOW, f"given NaN, since {OVERFLOW}")
        if host.INFO_DOUBTFUL in codes:
            caution(info, host.INFO_DOUBTFUL, self.doubt)


def tolerances(given: Any) -> Array:
    """No singular value exceeds NaN, so that would pass for rank 0."""
    array = np.asarray(given)
    if array.dtype.kind in "SU":
        raise TypeError(f"the tolerance is the text {given!r}; give a number such as 1e-15")
    if isnan(given) if isinstance(given, float) else np.count_nonzero(array != array):
        raise ValueError("the tolerance is NaN; give a number such as 1e-15")
    return array


def codes_in(info: Array) -> set[int]:
    """Those but 0. One comparison of arrays takes as long as a small factorization."""
    codes = set((info.ravel() if info.size <= 64 else info[info != 0]).tolist())
    codes.discard(0)
    return codes


def _refuse(where: Array, headline: str, cause: str = "") -> NoReturn:
    place = f" ({_which(where)})" if where.ndim else ""
    raise LinAlgError(headline + place + (cause and f": {cause}"))


def caution(info: Array, code: int, predicate: str) -> None:
    subject = f"{_which(info == code)}:" if info.ndim else "the matrix is"
    warn(f"{subject} {predicate}", _linalg_warning())


@cache
def _linalg_warning() -> type[Warning]:
    """Most programs never need it, and scipy.linalg is slow to import."""
    from scipy.linalg import LinAlgWarning

    category: type[Warning] = LinAlgWarning
    return category


def warn(text: str, category: type[Warning]) -> None:
    """At the line that called into this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(text, category, stacklevel=level)


def _which(where: Array) -> str:
    count = int(np.count_nonzero(where))
    return f"{matrices(count)}, {first_place(int(where.argmax()), count, where.shape)}"
