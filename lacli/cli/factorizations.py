"""The factorization commands. Each gives its arguments, its own options and its help."""

from typing import Annotated

import typer

from lacli.cli.factorize import factorization
from lacli.cli.options import SPEC_HELP, Output
from lacli.operations.base import Uplo
from lacli.operations.orthogonal import Hessenberg, HouseholderProduct, Qr, Tridiagonal
from lacli.operations.spectral import Eig, Eigh, EigSort, Schur, SchurSort, Svd
from lacli.operations.systems import Assume, Inv, Logdet, Lstsq, Solve, TridiagonalSolve
from lacli.operations.triangular import Cholesky, CholeskyUpdate, Lu, Side, Trans, Trsm
from lacli.pipeline import Request

Input = Annotated[str, typer.Argument(metavar="INPUT", help=SPEC_HELP)]
A = Annotated[str, typer.Argument(metavar="A", help=SPEC_HELP)]
B = Annotated[str, typer.Argument(metavar="B", help="The right-hand sides, given in the same way.")]
Triangle = Annotated[
    Uplo | None,
    typer.Option(help="The triangle to read. Default: lower, with a check of the other."),
]
Keep = Annotated[
    int | None, typer.Option(metavar="K", help="Write the first K values and their vectors.")
]
Descending = Annotated[bool, typer.Option("--descending", help="Largest first.")]
Full = Annotated[bool, typer.Option("--full", help="Square unitary factors, not thin ones.")]
Vector = Annotated[bool, typer.Option("--vector", help="B is (batch..., n), and so is x.")]
MinRcond = Annotated[
    float | None,
    typer.Option(
        metavar="X",
        help="Fail a matrix to be inverted whose reciprocal condition is below X (info -102). "
        "Default: only warn of singular ones; 0 does not.",
    ),
]


@factorization
def lu(a: Input, output: Output) -> Request:
    """LU with partial pivoting: the rows of A, in the order of `permutation`, are L U.

    Writes lu, pivots and permutation; with --only also l, u and rcond.

    Examples:
      lacli lu in.h5 out.h5
      lacli lu in.npy factors/ --only l,u,permutation
    """
    return Request(Lu(), (a,), output)


@factorization
def qr(
    a: Input,
    output: Output,
    full: Full = False,
    pivoting: Annotated[
        bool, typer.Option("--pivoting", help="Pivot the columns, and write their permutation.")
    ] = False,
) -> Request:
    """QR by Householder reflectors: A = Q R.

    Writes q and r; with --only also reflectors and tau.

    Examples:
      lacli qr in.h5 out.h5 --pivoting
      lacli qr in.npy r.npy --only r
    """
    return Request(Qr(full=full, pivoting=pivoting), (a,), output)


@factorization
def cholesky(a: Input, output: Output, uplo: Triangle = None) -> Request:
    """Cholesky factor of a positive definite matrix: A = L Lᴴ, or Uᴴ U.

    Writes factor, whose other triangle is zero; with --only also rcond.

    Examples:
      lacli cholesky cov.h5 out.h5 --uplo upper
      lacli cholesky cov.npy - | lacli trsm - rhs.npy x.npy
    """
    return Request(Cholesky(uplo=uplo), (a,), output)


@factorization
def svd(a: Input, output: Output, full: Full = False, keep: Keep = None) -> Request:
    """Singular value decomposition: A = U diag(s) Vh, with s descending.

    Writes u, s and vh.

    Examples:
      lacli svd in.h5 out.h5
      lacli svd in.h5:/group/a s.npy --only s
    """
    return Request(Svd(full=full, keep=keep), (a,), output)


@factorization
def eigh(
    a: Input,
    output: Output,
    uplo: Triangle = None,
    descending: Descending = False,
    keep: Keep = None,
    metric: Annotated[
        str | None,
        typer.Option(
            metavar="INPUT", help="A positive definite B: solve A V = B V diag(w), with Vᴴ B V = I."
        ),
    ] = None,
    min_rcond: MinRcond = None,
) -> Request:
    """Eigenvalues and eigenvectors of a Hermitian matrix: A V = V diag(w), with w ascending.

    Writes eigenvalues and eigenvectors (in columns).

    Examples:
      lacli eigh bands.h5:/path/Hk out.h5 --keep 4
      lacli eigh tensors.npy w.npy --packed upper --only eigenvalues
      lacli eigh model.h5:stiffness modes.h5 --metric model.h5:mass
    """
    operation = Eigh(
        uplo=uplo, descending=descending, keep=keep, metric=metric is not None, min_rcond=min_rcond
    )
    return Request(operation, (a,) if metric is None else (a, metric), output)


@factorization
def eig(
    a: Input,
    output: Output,
    sort: Annotated[
        EigSort | None, typer.Option(help="Ascend by this part. Default: any order.")
    ] = None,
    descending: Descending = False,
    keep: Keep = None,
) -> Request:
    """Eigenvalues and eigenvectors of a general matrix: A V = V diag(w).

    Writes eigenvalues and eigenvectors, always complex; with --only also left_eigenvectors.

    Examples:
      lacli eig in.h5 out.h5
      lacli eig jacobians.h5 unstable.h5 --sort real --descending --keep 1
    """
    return Request(Eig(sort=sort, descending=descending, keep=keep), (a,), output)


@factorization
def schur(
    a: Input,
    output: Output,
    complex: Annotated[
        bool, typer.Option("--complex", help="A triangular T for real input too.")
    ] = False,
    sort: Annotated[
        SchurSort | None,
        typer.Option(
            help="Put first the eigenvalues in the left or right half plane, or inside or outside "
            "the unit circle, and count them in sdim."
        ),
    ] = None,
) -> Request:
    """Schur form: A = Z T Zᴴ.

    Writes t, z and eigenvalues. For real input T has 2×2 blocks.

    Examples:
      lacli schur in.h5 out.h5 --complex
      lacli schur hamiltonians.h5 stable.h5 --sort lhp
    """
    return Request(Schur(complex=complex, sort=sort), (a,), output)


@factorization
def hessenberg(
    a: Input,
    output: Output,
    low: Annotated[
        int, typer.Option(metavar="I", help="The first row and column to reduce, from 0.")
    ] = 0,
    high: Annotated[
        int | None, typer.Option(metavar="J", help="The end of that range, excluded.")
    ] = None,
) -> Request:
    """Hessenberg form: A = Q H Qᴴ.

    Writes h and q; with --only also reflectors and tau.

    Examples:
      lacli hessenberg in.h5 out.h5
      lacli hessenberg balanced.npy h.npy --only h --low 1 --high 7
    """
    return Request(Hessenberg(low=low, high=high), (a,), output)


@factorization
def trsm(
    a: A,
    b: B,
    output: Output,
    side: Annotated[Side, typer.Option(help="The side of X that A stands on.")] = "left",
    uplo: Triangle = None,
    trans: Annotated[
        Trans, typer.Option(help="op(A) is A, its transpose or its conjugate transpose.")
    ] = "n",
    unit_diagonal: Annotated[
        bool, typer.Option("--unit-diagonal", help="Take the diagonal of A as ones.")
    ] = False,
    alpha: Annotated[
        str, typer.Option(metavar="NUMBER", help="α, such as -1 or, on complex data, 1+2j.")
    ] = "1",
    vector: Vector = False,
) -> Request:
    """Solve with a triangular matrix: op(A) X = αB, or X op(A) = αB.

    Writes x. The batch axes of A and B broadcast.

    Examples:
      lacli trsm factors.h5 rhs.npy x.npy --vector
      lacli trsm qr.h5:r b.h5 x.h5 --uplo upper --side right
    """
    operation = Trsm(
        side=side,
        uplo=uplo,
        trans=trans,
        unit_diagonal=unit_diagonal,
        alpha=alpha,  # type: ignore[arg-type]  # Trsm parses it
        vector=vector,
    )
    return Request(operation, (a, b), output)


@factorization
def tridiagonal(a: Input, output: Output, uplo: Triangle = None) -> Request:
    """Tridiagonal form of a Hermitian matrix: A = Q T Qᴴ, with T real.

    Writes d and e, the diagonal and off-diagonal of T, and q; with --only also reflectors and tau.

    Examples:
      lacli tridiagonal in.h5 out.h5
      lacli tridiagonal in.npy bands.npz --only d,e
    """
    return Request(Tridiagonal(uplo=uplo), (a,), output)


@factorization
def householder_product(
    reflectors: Annotated[str, typer.Argument(metavar="REFLECTORS", help=SPEC_HELP)],
    tau: Annotated[str, typer.Argument(metavar="TAU", help="Their factors, (batch..., k).")],
    output: Output,
    full: Full = False,
) -> Request:
    """The Q that the reflectors of a QR factorization stand for.

    Writes q.

    Examples:
      lacli householder-product qr.h5:reflectors qr.h5:tau q.npy
      lacli householder-product qr.h5:reflectors qr.h5:tau q.h5 --full
    """
    return Request(HouseholderProduct(full=full), (reflectors, tau), output)


@factorization
def cholesky_update(
    factor: Annotated[str, typer.Argument(metavar="FACTOR", help=SPEC_HELP)],
    v: Annotated[str, typer.Argument(metavar="V", help="The vectors, (batch..., n).")],
    output: Output,
    uplo: Triangle = None,
    downdate: Annotated[bool, typer.Option("--downdate", help="Subtract v vᴴ.")] = False,
) -> Request:
    """Cholesky factor of A + v vᴴ, from that of A.

    Writes factor.

    Examples:
      lacli cholesky-update factors.h5 v.npy out.h5
      lacli cholesky-update r.npy v.npy out.h5 --uplo upper --downdate
    """
    return Request(CholeskyUpdate(uplo=uplo, downdate=downdate), (factor, v), output)


@factorization
def logdet(a: Input, output: Output) -> Request:
    """Determinant of any size: det A = sign · exp(logabsdet).

    Writes sign and logabsdet; for a singular matrix, 0 and -inf.

    Examples:
      lacli logdet in.h5 out.h5
      lacli logdet cov.npy logdet.npy --only logabsdet
    """
    return Request(Logdet(), (a,), output)


@factorization
def solve(
    a: A,
    b: B,
    output: Output,
    assume: Annotated[
        Assume, typer.Option(help="positive: use Cholesky, and read the lower triangle.")
    ] = "general",
    vector: Vector = False,
    min_rcond: MinRcond = None,
) -> Request:
    """Solve a square system: A X = B.

    Writes x; with --only also rcond. The batch axes of A and B broadcast.

    Examples:
      lacli solve a.h5 b.h5 out.h5 --only x,rcond
      lacli solve cov.npy rhs.npy x.npy --assume positive --vector
    """
    return Request(Solve(assume=assume, vector=vector, min_rcond=min_rcond), (a, b), output)


@factorization
def tridiagonal_solve(
    bands: Annotated[
        str,
        typer.Argument(
            metavar="BANDS",
            help="(batch..., 3, n): superdiagonal, diagonal and subdiagonal, each entry in its "
            f"own column of A. {SPEC_HELP}",
        ),
    ],
    b: B,
    output: Output,
    vector: Vector = False,
) -> Request:
    """Solve a tridiagonal system, with pivoting: A X = B.

    Writes x. The batch axes of BANDS and B broadcast.

    Examples:
      lacli tridiagonal-solve bands.npy rhs.npy x.npy --vector
      lacli tridiagonal-solve splines.h5:bands splines.h5:rhs x.h5
    """
    return Request(TridiagonalSolve(vector=vector), (bands, b), output)


@factorization
def inv(a: Input, output: Output, min_rcond: MinRcond = None) -> Request:
    """Inverse of a square matrix.

    Writes inverse; with --only also rcond.

    Examples:
      lacli inv in.npy inverse.npy
      lacli inv in.h5 out.h5 --only inverse,rcond --min-rcond 1e-12
    """
    return Request(Inv(min_rcond=min_rcond), (a,), output)


@factorization
def lstsq(
    a: A,
    b: B,
    output: Output,
    rtol: Annotated[
        float | None,
        typer.Option(
            metavar="NUMBER",
            help="Singular values up to this fraction of the largest count as zero. "
            "Default: min(m, n)·eps, with a warning if any do.",
        ),
    ] = None,
    vector: Annotated[
        bool, typer.Option("--vector", help="B and x are stacks of vectors.")
    ] = False,
) -> Request:
    """Least squares: the shortest X that minimizes ‖A X − B‖.

    Writes x and rank; with --only also s, the singular values. The batch axes broadcast.

    Examples:
      lacli lstsq fit.h5:design fit.h5:signal out.h5 --vector
      lacli lstsq a.npy b.npy x.npy --only x --rtol 1e-6
    """
    return Request(Lstsq(rtol=rtol, vector=vector), (a, b), output)
