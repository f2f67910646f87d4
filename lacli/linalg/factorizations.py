"""NumPy's factorizations and eigenvalues."""

from typing import Any, NamedTuple

import numpy as np

from lacli.linalg.failures import Verdict, warn
from lacli.linalg.kinds import any_arrays, matrices_like_a
from lacli.linalg.tasks import Task
from lacli.operations.options import Uplo
from lacli.operations.orthogonal import Qr
from lacli.operations.spectral import Eig, Eigh, Svd
from lacli.operations.triangular import Cholesky


class EigResult(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


class EighResult(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


class QRResult(NamedTuple):
    Q: Any
    R: Any


class SVDResult(NamedTuple):
    U: Any
    S: Any
    Vh: Any


_STUCK = "Eigenvalues did not converge"
OF_EIGH = Verdict(_STUCK, _STUCK)
OF_SVD = Verdict("SVD did not converge", "SVD did not converge")
_OF_EIG = Verdict(_STUCK, "Array must not contain infs or NaNs")
_OF_CHOLESKY = Verdict("Matrix is not positive definite")

_TRIANGLES: dict[str, Uplo] = {"L": "lower", "U": "upper"}
_CHOLESKY = [Task(Cholesky(uplo), "factor", _OF_CHOLESKY) for uplo in _TRIANGLES.values()]
_EIGH, _EIGVALSH = (
    {letter: Task(Eigh(uplo), only, OF_EIGH) for letter, uplo in _TRIANGLES.items()}
    for only in ("eigenvalues eigenvectors", "eigenvalues")
)
_EIG, _EIGVALS = (
    Task(Eig(), only, _OF_EIG) for only in ("eigenvalues eigenvectors", "eigenvalues")
)
_SVD = [Task(Svd(full), "u s vh", OF_SVD) for full in (False, True)]
_SVDVALS = Task(Svd(), "s", OF_SVD)
_QR = {
    "reduced": Task(Qr(), "q r", Verdict()),
    "complete": Task(Qr(full=True), "q r", Verdict()),
    "r": Task(Qr(), "r", Verdict()),
    "raw": Task(Qr(), "reflectors tau", Verdict()),
    "economic": Task(Qr(), "reflectors", Verdict()),
}
_OLD_MODES = {"f": "reduced", "full": "reduced", "e": "economic", "economic": "economic"}


@any_arrays(heirs=matrices_like_a)
def cholesky(a: Any, /, *, upper: bool = False) -> Any:
    """The L of A = L Lᴴ from the lower triangle, or the U of A = Uᴴ U from the `upper` one."""
    return _CHOLESKY[1 if upper else 0].run(a)[0]


@any_arrays(heirs=matrices_like_a)
def qr(a: Any, mode: str = "reduced") -> Any:
    """A = Q R, with a "reduced" or a "complete" Q. The mode "r" gives just R, and "raw" the
    transposed reflectors and their factors."""
    if mode in _OLD_MODES:
        better = "'raw'" if _OLD_MODES[mode] == "economic" else "'reduced'"
        warn(f"the mode {mode!r} is deprecated in NumPy; use {better}", DeprecationWarning)
        mode = _OLD_MODES[mode]
    if mode not in _QR:
        raise ValueError(f"the mode is one of reduced, complete, r, raw, not {mode!r}")
    arrays = _QR[mode].run(a)
    if mode == "raw":
        return np.asarray(arrays[0]).mT, arrays[1]
    return QRResult(*arrays) if len(arrays) == 2 else arrays[0]


@any_arrays(heirs=matrices_like_a)
def svd(
    a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """A = U diag(S) Vh, with S descending. Of a `hermitian` A, the lower triangle is read."""
    if hermitian:
        return _from_eigenvalues(a, compute_uv)
    if compute_uv:
        return SVDResult(*_SVD[1 if full_matrices else 0].run(a))
    return _SVDVALS.run(a)[0]


def _from_eigenvalues(a: Any, compute_uv: bool) -> Any:
    """V diag(w) Vᴴ = V diag(|w|) (V diag(sign w))ᴴ."""
    if not compute_uv:
        return descending_sizes(_EIGVALSH["L"].run(a)[0])
    w, v = map(np.asarray, _EIGH["L"].run(a))
    order = np.argsort(-np.abs(w), axis=-1, kind="stable")
    w = np.take_along_axis(w, order, -1)
    u = np.take_along_axis(v, order[..., None, :], -1)
    return SVDResult(u, np.abs(w), (u.conj() * np.copysign(1, w)[..., None, :]).mT)


def descending_sizes(eigenvalues: Any) -> Any:
    sizes = np.abs(np.asarray(eigenvalues))
    sizes[..., ::-1].sort()
    return sizes


@any_arrays()
def svdvals(x: Any, /) -> Any:
    """The singular values, descending."""
    return _SVDVALS.run(x)[0]


@any_arrays(heirs=matrices_like_a)
def eigh(a: Any, UPLO: str = "L") -> EighResult:
    """The ascending eigenvalues and the eigenvectors of a Hermitian A, from one triangle."""
    return EighResult(*(_EIGH.get(UPLO) or _EIGH[_triangle(UPLO)]).run(a))


@any_arrays()
def eigvalsh(a: Any, UPLO: str = "L") -> Any:
    """The ascending eigenvalues of a Hermitian A, from one triangle."""
    return (_EIGVALSH.get(UPLO) or _EIGVALSH[_triangle(UPLO)]).run(a)[0]


def _triangle(letter: str) -> str:
    if letter not in ("l", "u"):
        raise ValueError(f"UPLO is 'L' or 'U', not {letter!r}")
    return letter.upper()


@any_arrays(heirs=matrices_like_a)
def eig(a: Any) -> EigResult:
    """The eigenvalues and the unit eigenvectors. They are real where NumPy's would be."""
    w, v = _EIG.run(a)
    if _come_as_real(a, w):
        return EigResult(np.asarray(w).real.copy(), np.asarray(v).real.copy())
    return EigResult(w, v)


@any_arrays()
def eigvals(a: Any) -> Any:
    """The eigenvalues. They are real where NumPy's would be."""
    [w] = _EIGVALS.run(a)
    return np.asarray(w).real.copy() if _come_as_real(a, w) else w


# From 2.5 on, NumPy's eigenvalues are complex even if they all lie on the real axis.
_NUMPY_NARROWS = np.lib.NumpyVersion(np.__version__) < "2.5.0.dev0"


def _come_as_real(a: Any, values: Any) -> bool:
    if a.dtype.kind == "c" or not _NUMPY_NARROWS:
        return False
    parts = np.asarray(values).imag
    # Counting is quicker to start, and `any` to finish.
    return not (np.count_nonzero(parts) if parts.size < 1000 else parts.any())
