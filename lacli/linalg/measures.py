"""One number for each matrix: NumPy's determinants, ranks, norms and condition numbers.

Some are always computed in double precision. A rank or a condition number turns on the
smallest singular value, and the exponential in a determinant magnifies rounding.
"""

import inspect
from typing import Any, NamedTuple

import numpy as np
from _lacli import host
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.linalg import LinAlgError

from lacli.arrays import Array
from lacli.linalg.factorizations import OF_EIGH, OF_SVD, descending_sizes, svdvals
from lacli.linalg.failures import Verdict, tolerances
from lacli.linalg.kinds import any_arrays
from lacli.linalg.tasks import Task, default_rtol, in_single, is_single
from lacli.operations.spectral import Eigh, Svd
from lacli.operations.systems import Inv, Logdet


class SlogdetResult(NamedTuple):
    sign: Any
    logabsdet: Any


_SLOGDET = Task(Logdet(), "sign logabsdet", Verdict())
_DET = Task(Logdet(), "sign logabsdet", Verdict(), "double")
_SINGULAR_VALUES = Task(Svd(), "s", OF_SVD, "double")
_EIGENVALUES = Task(Eigh("lower"), "eigenvalues", OF_EIGH, "double")
_INVERSE = Task(Inv(min_rcond=0), "inverse", Verdict(), "double")
#: Beyond so many numbers, NumPy's vectorized exp makes up for its slow start.
_FEW = 64
_SPECTRAL_NORMS = (2, -2, "nuc")
_MATRIX_NORMS = (*_SPECTRAL_NORMS, 1, -1, np.inf, -np.inf, "fro")


@any_arrays()
def slogdet(a: Any) -> SlogdetResult:
    """det A = sign · exp(logabsdet). A singular matrix gives 0 and −inf."""
    (sign, logarithm), _ = _SLOGDET.attempt((a,))
    if isinstance(sign, np.ndarray):
        return SlogdetResult(sign[()], logarithm[()])
    return SlogdetResult(sign, logarithm)


@any_arrays()
def det(a: Any) -> Any:
    """The determinant."""
    (sign, logarithm), _ = _DET.attempt((a,))
    if type(sign) is not np.ndarray:
        sign, logarithm = np.asarray(sign), np.asarray(logarithm)
    if sign.size > _FEW or not host.multiply_by_exp(sign, logarithm):
        sign *= np.exp(logarithm, logarithm)
    if a.dtype.char in "fF":
        sign = sign.astype(in_single(sign.dtype))
    return sign if sign.ndim else sign[()]


@any_arrays()
def matrix_rank(A: Any, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Any:
    """How many singular values exceed `tol`, or else `rtol` times the largest. Either may have a
    number for each matrix. The default of `rtol` is max(m, n)·eps."""
    if tol is not None and rtol is not None:
        raise ValueError("`tol` and `rtol` can't be both set. Give one of them.")
    if len(A.shape) < 2:
        return int(np.asarray(A).any())
    s = descending_sizes(*_EIGENVALUES.run(A)) if hermitian else _singular_values(A)
    if tol is not None:
        bound = tolerances(tol)[..., None]
    elif rtol is not None:
        bound = s[..., :1] * tolerances(rtol)[..., None]
    else:
        bound = s[..., :1] * default_rtol(A)
    return (s > bound).sum(-1)


@any_arrays()
def cond(x: Any, p: Any = None) -> Any:
    """‖A‖ ‖A⁻¹‖ in the norm `p`, by default the 2-norm. It is infinite for a singular matrix."""
    if 0 in x.shape[-2:]:
        raise LinAlgError("cond is not defined on empty arrays")
    if p is None or p in (2, -2):
        (s,), info = _SINGULAR_VALUES.attempt((x,))
        s = np.asarray(s) if info is None else _singular_values(_near_one(np.asarray(x)))
        above, below = (s[..., -1], s[..., 0]) if p == -2 else (s[..., 0], s[..., -1])
        with np.errstate(all="ignore"):
            ratio = np.where(below == 0, np.inf, above / below)
            return (_rounded(ratio) if is_single(x) else ratio)[()]
    (inverse,), info = _INVERSE.attempt((x,))
    with np.errstate(all="ignore"):
        ratio = _product_of_norms(np.asarray(x, inverse.dtype), np.asarray(inverse), info, p)
        return _rounded(ratio) if is_single(x) else ratio


def _product_of_norms(a: Array, inverse: Array, info: Array | None, p: Any) -> Any:
    if info is None and p != "nuc":
        size = _norm(a, p, (-2, -1))
        if _are_moderate(size):
            return size * _norm(inverse, p, (-2, -1))
    elif info is not None and not info.ndim and info.item() > 0 and p in _MATRIX_NORMS:
        return np.float64(np.inf)

    # The norms, their squares or the inverse may be out of range where the product is not.
    peak = _peaks(a)
    if not _are_moderate(peak) and p not in (-1, -np.inf):
        a = _near_one(a)
        (inverse,), info = _INVERSE.attempt((a,))
    if info is None:
        return _norm(a, p, (-2, -1)) * _norm(inverse, p, (-2, -1))
    failed = info != 0
    if p in _SPECTRAL_NORMS:
        a, inverse = (np.where(failed[..., None, None], 1, x) for x in (a, inverse))
    ratio = _norm(a, p, (-2, -1)) * _norm(inverse, p, (-2, -1))
    # The peak of a matrix that holds NaN is NaN.
    return np.where(failed, peak + np.inf, ratio)[()]


def _parts(a: Array) -> Array:
    return np.ascontiguousarray(a, np.promote_types(a.dtype, np.float64)).view(np.float64)


def _peaks(a: Array) -> Any:
    return np.abs(_parts(a)).max((-2, -1), initial=0)


def _near_one(a: Array) -> Array:
    """Each matrix times a power of two, in double precision."""
    scaled: Array = np.ldexp(_parts(a), -np.frexp(_peaks(a))[1][..., None, None])
    return scaled.view(np.promote_types(a.dtype, np.float64))


def _are_moderate(sizes: Any) -> bool:
    if not sizes.ndim:
        return bool(1e-50 < sizes < 1e50)
    return not np.count_nonzero((sizes < 1e-50) | (sizes > 1e50))


@any_arrays()
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    """A norm of vectors or matrices. All but the matrix norms 2, −2 and "nuc" are NumPy's own."""
    if ord is None:
        return _numpy_norm(x, ord, axis, keepdims)
    return _norm(x, ord, axis, keepdims)


@any_arrays()
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    """`norm` over the last two axes."""
    return _norm(x, ord, (-2, -1), keepdims)


#: Without its dispatch to other kinds of arrays, which `any_arrays` has done.
_numpy_norm = inspect.unwrap(np.linalg.norm)


def _norm(x: Any, ord: Any, axis: Any, keepdims: bool = False) -> Any:
    of_matrices = len(x.shape) == 2 if axis is None else isinstance(axis, tuple) and len(axis) == 2
    if not of_matrices or ord not in _SPECTRAL_NORMS or 0 in x.shape:
        return _numpy_norm(x, ord, axis, keepdims)
    axes = (-2, -1) if axis is None else axis
    if axes != (-2, -1):
        x = np.moveaxis(np.asarray(x), normalize_axis_tuple(axes, len(x.shape)), (-2, -1))
    if ord == -2:
        size = _singular_values(x)[..., -1].astype(np.float32 if is_single(x) else np.float64)[()]
    else:
        s = np.asarray(svdvals(x))
        size = s.sum(-1) if ord == "nuc" else s[..., 0].copy()[()]
    return np.expand_dims(size, axes) if keepdims else size


def _singular_values(a: Any) -> Array:
    return np.asarray(_SINGULAR_VALUES.run(a)[0])


def _rounded(numbers: Any) -> Any:
    single = in_single(numbers.dtype)
    return numbers.astype(single) if isinstance(numbers, np.ndarray) else single.type(numbers)
