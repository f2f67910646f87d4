"""The factorizations as functions over arrays: their signatures. `calling.py` computes them."""

from collections.abc import Mapping

from numpy.typing import ArrayLike

from lacli.calling import Only, compute, evaluate_formula
from lacli.operations.functions import Structure
from lacli.operations.options import Side, Trans, Uplo
from lacli.operations.spectral import EigSort, SchurSort
from lacli.operations.systems import Assume

# Pickled results name this module.
from lacli.result import Evaluated as Evaluated
from lacli.result import Result as Result


def lu(
    a: ArrayLike, *, only: Only = None, device: str | None = None, threads: int | None = None
) -> Result:
    """A[permutation] = L U. Gives `lu`, `pivots`, `permutation`; on request `l`, `u`, `rcond`."""
    return compute("lu", locals())


def qr(
    a: ArrayLike,
    *,
    full: bool = False,
    pivoting: bool = False,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A = Q R. Gives `q`, `r` and, with pivoting, `permutation`; on request `reflectors`, `tau`."""
    return compute("qr", locals())


def cholesky(
    a: ArrayLike,
    *,
    uplo: Uplo | None = None,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A = L Lᴴ, or Uᴴ U from the upper triangle. Gives `factor`; on request `rcond`."""
    return compute("cholesky", locals())


def svd(
    a: ArrayLike,
    *,
    full: bool = False,
    keep: int | None = None,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A = U diag(s) Vh, with s descending. Gives `u`, `s`, `vh`."""
    return compute("svd", locals())


def eigh(
    a: ArrayLike,
    *,
    metric: ArrayLike | None = None,
    uplo: Uplo | None = None,
    descending: bool = False,
    keep: int | None = None,
    min_rcond: float | None = None,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A V = V diag(w) for Hermitian A, with w ascending. Gives `eigenvalues`, `eigenvectors`.

    With a positive definite `metric` B, A V = B V diag(w) and Vᴴ B V = I.
    """
    return compute("eigh", locals())


def eig(
    a: ArrayLike,
    *,
    sort: EigSort | None = None,
    descending: bool = False,
    keep: int | None = None,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A V = V diag(w). Gives `eigenvalues`, `eigenvectors`; on request `left_eigenvectors`."""
    return compute("eig", locals())


def schur(
    a: ArrayLike,
    *,
    complex: bool = False,
    sort: SchurSort | None = None,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A = Z T Zᴴ. Gives `t`, `z`, `eigenvalues` and, with a sort, `sdim`."""
    return compute("schur", locals())


def hessenberg(
    a: ArrayLike,
    *,
    low: int = 0,
    high: int | None = None,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A = Q H Qᴴ. Gives `h`, `q`; on request `reflectors`, `tau`."""
    return compute("hessenberg", locals())


def trsm(
    a: ArrayLike,
    b: ArrayLike,
    *,
    side: Side = "left",
    uplo: Uplo | None = None,
    trans: Trans = "n",
    unit_diagonal: bool = False,
    alpha: complex = 1.0,
    vector: bool = False,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """op(A) X = αB, or X op(A) = αB, for triangular A. Gives `x`."""
    return compute("trsm", locals())


def tridiagonal(
    a: ArrayLike,
    *,
    uplo: Uplo | None = None,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A = Q T Qᴴ for Hermitian A. Gives `d`, `e`, `q`; on request `reflectors`, `tau`."""
    return compute("tridiagonal", locals())


def householder_product(
    reflectors: ArrayLike,
    tau: ArrayLike,
    *,
    full: bool = False,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """The Q that the `reflectors` and `tau` of a QR factorization stand for. Gives `q`."""
    return compute("householder-product", locals())


def cholesky_update(
    factor: ArrayLike,
    v: ArrayLike,
    *,
    uplo: Uplo | None = None,
    downdate: bool = False,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """The Cholesky factor of A ± v vᴴ, from that of A. Gives `factor`."""
    return compute("cholesky-update", locals())


def logdet(
    a: ArrayLike,
    *,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """det A = sign · exp(logabsdet). Gives `sign`, `logabsdet`."""
    return compute("logdet", locals())


def solve(
    a: ArrayLike,
    b: ArrayLike,
    *,
    assume: Assume = "general",
    vector: bool = False,
    min_rcond: float | None = None,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A X = B. Gives `x`; on request `rcond`."""
    return compute("solve", locals())


def tridiagonal_solve(
    bands: ArrayLike,
    b: ArrayLike,
    *,
    vector: bool = False,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A X = B, where `bands` holds A as `scipy.linalg.solve_banded` takes it. Gives `x`."""
    return compute("tridiagonal-solve", locals())


def inv(
    a: ArrayLike,
    *,
    min_rcond: float | None = None,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A X = I. Gives `inverse`; on request `rcond`."""
    return compute("inv", locals())


def lstsq(
    a: ArrayLike,
    b: ArrayLike,
    *,
    rtol: float | None = None,
    vector: bool = False,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """The shortest X that minimizes ‖A X − B‖. Gives `x`, `rank`; on request `s`."""
    return compute("lstsq", locals())


def pinv(
    a: ArrayLike,
    *,
    rtol: float | None = None,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """The pseudo-inverse. Gives `inverse`; on request `rank`."""
    return compute("pinv", locals())


def polar(
    a: ArrayLike,
    *,
    side: Side = "right",
    rotation: bool = False,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A = U P, or A = P U on the left side. Gives `u`, `p`."""
    return compute("polar", locals())


def matmul(
    a: ArrayLike,
    b: ArrayLike,
    *,
    trans_a: Trans = "n",
    trans_b: Trans = "n",
    vector: bool = False,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """op(A) op(B). Gives `product`."""
    return compute("matmul", locals())


def expm(
    a: ArrayLike,
    *,
    scale: complex = 1.0,
    assume: Structure = "general",
    uplo: Uplo | None = None,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """exp(scale · A). Gives `exponential`."""
    return compute("expm", locals())


def logm(
    a: ArrayLike,
    *,
    assume: Structure = "general",
    uplo: Uplo | None = None,
    floor: float | None = None,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """The principal logarithm. Gives `logarithm`."""
    return compute("logm", locals())


def sqrtm(
    a: ArrayLike,
    *,
    assume: Structure = "general",
    uplo: Uplo | None = None,
    floor: float | None = None,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """The principal square root. Gives `root`."""
    return compute("sqrtm", locals())


def powm(
    a: ArrayLike,
    *,
    power: float,
    assume: Structure = "general",
    uplo: Uplo | None = None,
    floor: float | None = None,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A to a real power. Gives `power`."""
    return compute("powm", locals())


def sylvester(
    a: ArrayLike,
    b: ArrayLike,
    c: ArrayLike,
    *,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A X + X B = C. Gives `x`."""
    return compute("sylvester", locals())


def lyapunov(
    a: ArrayLike,
    q: ArrayLike,
    *,
    discrete: bool = False,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A X + X Aᴴ = Q or, if discrete, A X Aᴴ − X + Q = 0. Gives `x`."""
    return compute("lyapunov", locals())


def evaluate(
    formula: str,
    inputs: Mapping[str, ArrayLike],
    *,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A formula, for every item of a batch. `inputs` has an array or a number for each name.

    Gives each assigned name that does not begin with _, and `failed_statement`.
    """
    return evaluate_formula(formula, inputs, only, device, threads)
