"""NumPy's solvers and inverses."""

import inspect
import operator
from collections.abc import Hashable, Sequence
from functools import lru_cache
from math import isfinite, prod
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from lacli.arrays import Array, Shape
from lacli.backends import chosen_device
from lacli.backends.calls import MOST_PREPARED, circumstances
from lacli.linalg.factorizations import OF_SVD, eigh, svd
from lacli.linalg.failures import Verdict, tolerances
from lacli.linalg.kinds import all_like_a, any_arrays, matrices_like_a, solution_like_b
from lacli.linalg.tasks import (
    EPS,
    SINGLE_EPS,
    Precision,
    Task,
    are_few,
    default_rtol,
    in_single,
    is_single,
)
from lacli.operations.orthogonal import Qr
from lacli.operations.products import Pinv
from lacli.operations.systems import Inv, Lstsq, Solve

#: NumPy's mark for an argument that is left out, where None has another meaning.
_NO_VALUE: Any = inspect.signature(np.linalg.pinv).parameters["rtol"].default

_INV = Task(Inv(), "inverse", Verdict("Singular matrix"))
_SOLVE = Task(Solve(), "x", Verdict("Singular matrix"))
_TRIANGLE = Task(Qr(), "r", Verdict(), "double")
#: From these orders on, a look at the rank costs little beside what it may save.
_LSTSQ_SCREENED_FROM, _PINV_SCREENED_FROM = 14, 12
_OF_LSTSQ = Verdict(*["SVD did not converge in Linear Least Squares"] * 2)


@any_arrays(heirs=matrices_like_a)
def inv(a: Any) -> Any:
    """The inverse."""
    return _INV.run(a)[0]


@any_arrays(2, solution_like_b)
def solve(a: Any, b: Any) -> Any:
    """The X of A X = B. B is one vector if it has one axis, and else a stack of matrices."""
    return _SOLVE.run(a, b)[0]


@any_arrays(2, solution_like_b)
def lstsq(a: Any, b: Any, rcond: float | None = None) -> tuple[Any, Any, Any, Any]:
    """The shortest X that minimizes ‖A X − B‖, the squared residuals, the rank and the singular
    values. Those up to `rcond` times the largest count as zero; the default is max(m, n)·eps."""
    if len(a.shape) != 2 or len(b.shape) not in (1, 2):
        raise LinAlgError(
            f"lstsq takes one matrix A and one matrix or vector B, not the shapes {a.shape} and "
            f"{b.shape}; for stacks, use lacli.lstsq"
        )
    m, n = a.shape
    if m != b.shape[0]:
        raise LinAlgError(f"Incompatible dimensions: A has {m} rows, and B has {b.shape[0]}")
    rtol = EPS * max(m, n) if rcond is None else float(tolerances(rcond))
    if (
        min(m, n) >= _LSTSQ_SCREENED_FROM
        and EPS * max(m, n) <= rtol < 1
        and _seems_deficient(a, rtol)
        and isinstance(b, np.ndarray)
        and _is_finite(b)
    ):
        # LAPACK's gelsd does without the singular vectors, which would take most of our time.
        x, residuals, rank, s = np.linalg.lstsq(a, b, rtol)
        if isfinite(s[0]) and _is_finite(x):
            return x, residuals, rank, s
    # LAPACK's rule for a number out of range, on which the customary rcond=-1 relies.
    x, rank, s = _lstsq_task(rtol if 0 < rtol < 1 else EPS / 2).run(a, b)
    rank = np.asarray(rank)[()]
    residuals = _squared_residuals(*map(np.asarray, (a, x, b))) if m > n == rank else np.empty(0)
    if is_single(a) and is_single(b):
        x, residuals, s = (np.asarray(y, in_single(y.dtype)) for y in (x, residuals, s))
    return x, residuals, rank, s


def _seems_deficient(a: Any, rtol: float) -> bool:
    """A guess at one matrix on the host, which only chooses a route. Our kernels are fastest at
    full rank, and take two SVDs without it."""
    if not isinstance(a, np.ndarray) or not _is_screened(a.shape, circumstances()):
        return False
    (r,), info = _TRIANGLE.attempt((a if len(a) >= a.shape[1] else a.T,))
    pivots = [*map(abs, r.diagonal().tolist())]
    return info is None and min(pivots) <= max(rtol, 1e-10) * max(pivots)


@lru_cache(MOST_PREPARED)
def _is_screened(shape: Shape, circumstances: Hashable) -> bool:
    """In a longer matrix the QR takes most of the time, so a second one would not pay."""
    return max(shape) <= 16 * min(shape) and chosen_device(None, ()) == "cpu"


def _is_finite(array: Array) -> bool:
    return int(np.count_nonzero(np.isfinite(array))) == array.size


@lru_cache(MOST_PREPARED)
def _lstsq_task(rtol: float) -> Task:
    return Task(Lstsq(rtol), "x rank s", _OF_LSTSQ, "double")


def _squared_residuals(a: Array, x: Array, b: Array) -> Array:
    misfit = (b - a.dot(x)).T
    return np.asarray(np.vecdot(misfit, misfit).real).reshape(-1)


@any_arrays(heirs=matrices_like_a)
def pinv(a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = _NO_VALUE) -> Any:
    """The pseudo-inverse. Singular values up to `rcond` times the largest count as zero: a number,
    or one for each matrix. The default is 1e-15; `rtol=None` gives max(m, n)·eps."""
    if rtol is _NO_VALUE:
        rtol = 1e-15 if rcond is None else rcond
    elif rcond is not None:
        raise ValueError("`rtol` and `rcond` can't be both set. They mean the same, so give one.")
    elif rtol is None:
        rtol = default_rtol(a)
    rtol = tolerances(rtol).astype(np.float64, copy=False)
    if hermitian or rtol.ndim:
        return _pinv_from_factors(np.asarray(a), rtol, hermitian)[0]
    rtol, longer = min(max(float(rtol), 0.0), 1.0), max(a.shape[-2:], default=0)
    is_oblong = len(a.shape) == 2 and _PINV_SCREENED_FROM <= min(a.shape) < longer
    if is_oblong and rtol < longer * EPS and _seems_deficient(a, rtol):
        with np.errstate(all="ignore"):
            inverse, s = _pinv_from_factors(a, np.asarray(rtol), False)
        # The second SVD is for a value that counts, and may be only rounding.
        smallest = s[np.count_nonzero(s > rtol * s[0]) - 1]
        if smallest > longer * EPS * s[0] and _is_finite(inverse):
            return inverse
    noise = 4 * longer * SINGLE_EPS
    if not is_single(a) or rtol >= noise or (isinstance(a, np.ndarray) and are_few(a.shape)):
        return _pinv_task(rtol, "inverse").run(a)[0]
    # Single precision cannot tell on which side of so small a tolerance a value lies.
    inverse, rank = _pinv_task(noise, "inverse rank").run(a)
    if (unclear := np.asarray(rank) < min(a.shape[-2:])).any():
        inverse = np.asarray(inverse)
        [inverse[unclear]] = _pinv_task(rtol, "inverse", "double").run(np.asarray(a)[unclear])
    return inverse


@lru_cache(MOST_PREPARED)
def _pinv_task(rtol: float, only: str, precision: Precision = "numpy") -> Task:
    return Task(Pinv(rtol), only, OF_SVD, precision)


def _pinv_from_factors(a: Array, rtol: Array, hermitian: bool) -> tuple[Array, Array]:
    """U diag(s) Vh has the pseudo-inverse Vhᴴ diag(s)⁺ Uᴴ, whatever the signs of s. Returns that,
    and s."""
    wide = a.astype(np.promote_types(a.dtype, np.float64)) if is_single(a) else a
    if hermitian:
        s, u = eigh(wide)
        vh = u.conj().mT
    else:
        u, s, vh = svd(wide, full_matrices=False)
    sizes = np.abs(s)
    counts = sizes > np.maximum(rtol[..., None] * sizes.max(-1, keepdims=True, initial=0), 0)
    weights = counts / np.where(counts, s, 1)
    inverse: Array = (u * weights[..., None, :] @ vh).conj().mT
    return inverse if wide is a else inverse.astype(in_single(inverse.dtype)), s


@any_arrays(heirs=matrices_like_a)
def matrix_power(a: Any, n: int) -> Any:
    """A to a whole power. The products are NumPy's."""
    if not hasattr(n, "__index__") or operator.index(n) >= 0:
        return np.linalg.matrix_power(np.asarray(a), n)
    return np.linalg.matrix_power(np.asarray(_INV.run(a)[0]), -operator.index(n))


@any_arrays(2, all_like_a)
def tensorsolve(a: Any, b: Any, axes: Sequence[int] | None = None) -> Any:
    """The x of tensordot(a, x, x.ndim) = b. The `axes` of a are first moved to its end."""
    a, b = np.asarray(a), np.asarray(b)
    if axes is not None:
        a = a.transpose([*(axis for axis in range(a.ndim) if axis not in axes), *axes])
    shape = a.shape[b.ndim :]
    if a.size != (unknowns := prod(shape)) ** 2 or b.size != unknowns:
        raise LinAlgError(
            f"the shapes {a.shape} and {b.shape} give no square system: the first {b.ndim} axes "
            "of a, its other axes, and b each need the same number of entries"
        )
    return _SOLVE.run(a.reshape(unknowns, unknowns), b.reshape(-1))[0].reshape(shape)


@any_arrays()
def tensorinv(a: Any, ind: int = 2) -> Any:
    """The inverse of a under tensordot(·, a, ind)."""
    if ind <= 0:
        raise ValueError(f"ind counts the leading axes of a, so it is at least 1, not {ind}")
    rows, columns = a.shape[:ind], a.shape[ind:]
    return _INV.run(a.reshape((prod(rows), prod(columns))))[0].reshape(columns + rows)
