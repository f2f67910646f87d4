"""NumPy's solvers and inverses."""

import inspect
import operator
from collections.abc import Sequence
from functools import lru_cache
from math import isnan, prod
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from lacli.arrays import Array
from lacli.backends.calls import MOST_PREPARED
from lacli.linalg.factorizations import OF_SVD, eigh, svd
from lacli.linalg.failures import Verdict
from lacli.linalg.kinds import all_like_a, any_arrays, matrices_like_a, solution_like_b
from lacli.linalg.tasks import Precision, Task, in_single, is_single
from lacli.operations.products import Pinv
from lacli.operations.systems import Inv, Lstsq, Solve

_EPS, _SINGLE_EPS = float(np.finfo(np.float64).eps), float(np.finfo(np.float32).eps)
#: NumPy's mark for an argument that is left out, where None has another meaning.
_NO_VALUE: Any = inspect.signature(np.linalg.pinv).parameters["rtol"].default

_INV = Task(Inv(), "inverse", Verdict("Singular matrix"))
_SOLVE = Task(Solve(), "x", Verdict("Singular matrix"))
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
    rtol = _EPS * max(m, n) if rcond is None else _number(rcond)
    # LAPACK's rule for a number out of range, on which the customary rcond=-1 relies.
    x, rank, s = _lstsq_task(rtol if 0 < rtol < 1 else _EPS / 2).run(a, b)
    rank = np.asarray(rank)[()]
    residuals = _squared_residuals(*map(np.asarray, (a, x, b))) if m > n == rank else np.empty(0)
    if is_single(a) and is_single(b):
        x, residuals, s = (np.asarray(y, in_single(y.dtype)) for y in (x, residuals, s))
    return x, residuals, rank, s


def _number(tolerance: Any) -> float:
    if isnan(tolerance):
        raise ValueError("the tolerance is NaN; give a fraction such as 1e-15")
    return float(tolerance)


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
        rtol = max(a.shape[-2:], default=0) * (_SINGLE_EPS if is_single(a) else _EPS)
    if not isinstance(rtol, float):
        rtol = np.asarray(rtol, np.float64)
        rtol = rtol if rtol.ndim else float(rtol)
    if hermitian or not isinstance(rtol, float):
        return _pinv_from_factors(np.asarray(a), np.asarray(rtol), hermitian)
    rtol, noise = min(max(_number(rtol), 0.0), 1.0), 4 * max(a.shape[-2:], default=0) * _SINGLE_EPS
    if not is_single(a) or len(a.shape) <= 2 or rtol >= noise:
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


def _pinv_from_factors(a: Array, rtol: Array, hermitian: bool) -> Array:
    """U diag(s) Vh has the pseudo-inverse Vhᴴ diag(s)⁺ Uᴴ, whatever the signs of s."""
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
    return inverse if wide is a else inverse.astype(in_single(inverse.dtype))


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
