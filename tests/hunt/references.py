"""What SciPy makes of the same matrices, in the same precision and with the usual drivers."""

import warnings
from functools import partial

import numpy as np
import scipy.linalg as sl
from oracle import adjoint, hermitian_from

from .judges import HuntJudge, as_columns, matrix_of

#: The array of each operation whose accuracy is compared.
COMPARED = {"svd": "s", "inv": "inverse", "logdet": "logabsdet"}
COMPARED |= dict.fromkeys(("eigh", "eigh-metric", "eig", "schur"), "eigenvalues")
COMPARED |= dict.fromkeys(("solve", "trsm", "tridiagonal-solve", "lstsq"), "x")


def plain_inputs(trial):
    """The inputs as whole matrices, with every system in the form A X = B."""
    a, *others = (x.astype(trial.dtype) for x in trial.inputs)
    a, options = matrix_of(trial.name, a, trial.options), trial.options
    if trial.name == "eigh-metric":
        others = [hermitian_from(others[0], options.get("uplo"))]
    elif COMPARED.get(trial.name) == "x":
        others = [as_columns(others[0], options.get("side")) * options.get("alpha", 1)]
    return [a, *others]


def scipy_function(trial):
    """Takes the plain inputs of one matrix, and gives the values that matter, or raises."""
    vectors = not trial.only or bool(
        {"u", "vh", "eigenvectors", "left_eigenvectors"} & {*trial.only}
    )
    return partial(getattr(Scipy(vectors), trial.method), **trial.options)


def scipy_values(trial):
    """For each matrix its values, or None where SciPy fails or overflows."""
    function = scipy_function(trial)

    def attempt(*inputs):
        try:
            values = function(*inputs)
        except (np.linalg.LinAlgError, ValueError):
            return None
        return values if np.isfinite(values).all() else None

    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        return [attempt(*inputs) for inputs in zip(*plain_inputs(trial), strict=True)]


def _lapack(name, *arrays, **options):
    """For routines whose friendlier wrappers pick a method by the structure of the matrix."""
    *results, info = sl.get_lapack_funcs(name, arrays[:1])(*arrays, **options)
    if info:
        raise np.linalg.LinAlgError(f"{name} gave info {info}")
    return results


class Scipy:
    """One method for each operation. Vectors are computed if lacli is asked for them, because
    LAPACK finds the values in another way then."""

    def __init__(self, vectors):
        self.vectors = vectors

    def lu(self, a):
        return sl.lu_factor(a)[0]

    def qr(self, a, full=False, pivoting=False):
        return sl.qr(a, mode="full" if full else "economic", pivoting=pivoting)[1]

    def cholesky(self, a, uplo=None):
        return sl.cholesky(a, lower=uplo != "upper").diagonal()

    def svd(self, a, full=False, keep=None):
        return sl.svd(a, full_matrices=full)[1] if self.vectors else sl.svdvals(a)

    def eigh(self, a, b=None, uplo=None, **options):
        driver = "evd" if b is None else "gvd"
        found = sl.eigh(a, b, lower=uplo != "upper", eigvals_only=not self.vectors, driver=driver)
        return found[0] if self.vectors else found

    eigh_metric = eigh

    def eig(self, a, **options):
        return sl.eig(a)[0] if self.vectors else sl.eigvals(a)

    def schur(self, a, sort=None, **options):
        """A sorted form counts only if it is right, which gees does not make sure of."""
        t, z, *_ = sl.schur(a, sort=sort)
        judge = HuntJudge(a.dtype, np.arange(1))
        if sort:
            a, wide_t, z = (x[None].astype(np.result_type(x, np.float64)) for x in (a, t, z))
            judge.schur(a, t=wide_t, z=z, sort=sort)
        if judge.faults:
            raise np.linalg.LinAlgError(", ".join(judge.faults))
        return judge.spectrum_of_schur_form(t[None])[0]

    def hessenberg(self, a, **options):
        return sl.hessenberg(a, calc_q=True)[0]

    tridiagonal = hessenberg

    def householder_product(self, reflectors, tau, full=False):
        m, n = reflectors.shape
        padded = np.pad(reflectors, [(0, 0), (0, m)])[:, : m if full else min(m, n)]
        return _lapack("ungqr" if np.iscomplexobj(tau) else "orgqr", padded, tau)[0]

    def cholesky_update(self, l, v, uplo=None, downdate=False):
        return self.cholesky(l @ adjoint(l) + (-1 if downdate else 1) * np.outer(v, v.conj()))

    def logdet(self, a):
        return np.log(np.abs(_lapack("getrf", a)[0].diagonal()).astype(np.float64)).sum()

    def trsm(self, a, b, **options):
        return sl.solve_triangular(a, b, lower=not np.triu(a, 1).any())

    def solve(self, a, b, assume="general", vector=False):
        return (_lapack("posv", a, b, lower=1) if assume == "positive" else _lapack("gesv", a, b))[
            -1
        ]

    def tridiagonal_solve(self, a, b, vector=False):
        if len(a) == 1:
            return b / a
        return _lapack("gtsv", *(a.diagonal(k) for k in (-1, 0, 1)), b)[-1]

    def inv(self, a):
        return self.solve(a, np.eye(len(a), dtype=a.dtype))

    def lstsq(self, a, b, rtol=None, vector=False):
        """Only a solution of full rank has a true value that does not depend on the cut."""
        x, _, rank, _ = sl.lstsq(a, b, max(a.shape) * np.finfo(a.dtype).eps + (rtol or 0))
        if rank < min(a.shape):
            raise np.linalg.LinAlgError("the rank is not full")
        return x
