"""The factorization commands. Each gives its arguments, its own options and its help."""

from typing import Annotated

import typer

from lacli.cli.factorize import factorization
from lacli.cli.options import SPEC_HELP, Output
from lacli.operations.base import Uplo
from lacli.operations.orthogonal import Hessenberg, Qr
from lacli.operations.spectral import Eig, Eigh, EigSort, Schur, SchurSort, Svd
from lacli.operations.triangular import Cholesky, Lu, Side, Trans, Trsm
from lacli.pipeline import Job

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


@factorization
def lu(a: Input, output: Output) -> Job:
    """LU with partial pivoting: the rows of A, in the order of `permutation`, are L U.

    Writes lu, pivots and permutation; with --only also l and u.

    Examples:
      lacli lu in.h5 out.h5
      lacli lu in.npy factors/ --only l,u,permutation
    """
    return Job(Lu(), (a,), output)


@factorization
def qr(
    a: Input,
    output: Output,
    full: Full = False,
    pivoting: Annotated[
        bool, typer.Option("--pivoting", help="Pivot the columns, and write their permutation.")
    ] = False,
) -> Job:
    """QR by Householder reflectors: A = Q R.

    Writes q and r; with --only also reflectors and tau.

    Examples:
      lacli qr in.h5 out.h5 --pivoting
      lacli qr in.npy r.npy --only r
    """
    return Job(Qr(full=full, pivoting=pivoting), (a,), output)


@factorization
def cholesky(a: Input, output: Output, uplo: Triangle = None) -> Job:
    """Cholesky factor of a positive definite matrix: A = L Lᴴ, or Uᴴ U.

    Writes factor, whose other triangle is zero.

    Examples:
      lacli cholesky cov.h5 out.h5 --uplo upper
      lacli cholesky cov.npy - | lacli trsm - rhs.npy x.npy
    """
    return Job(Cholesky(uplo=uplo), (a,), output)


@factorization
def svd(a: Input, output: Output, full: Full = False, keep: Keep = None) -> Job:
    """Singular value decomposition: A = U diag(s) Vh, with s descending.

    Writes u, s and vh.

    Examples:
      lacli svd in.h5 out.h5
      lacli svd in.h5:/group/a s.npy --only s
    """
    return Job(Svd(full=full, keep=keep), (a,), output)


@factorization
def eigh(
    a: Input,
    output: Output,
    uplo: Triangle = None,
    descending: Descending = False,
    keep: Keep = None,
) -> Job:
    """Eigenvalues and eigenvectors of a Hermitian matrix: A V = V diag(w), with w ascending.

    Writes eigenvalues and eigenvectors (in columns).

    Examples:
      lacli eigh bands.h5:/path/Hk out.h5 --keep 4
      lacli eigh tensors.npy w.npy --packed upper --only eigenvalues
    """
    return Job(Eigh(uplo=uplo, descending=descending, keep=keep), (a,), output)


@factorization
def eig(
    a: Input,
    output: Output,
    sort: Annotated[
        EigSort | None, typer.Option(help="Ascend by this part. Default: any order.")
    ] = None,
    descending: Descending = False,
    keep: Keep = None,
) -> Job:
    """Eigenvalues and eigenvectors of a general matrix: A V = V diag(w).

    Writes eigenvalues and eigenvectors, always complex; with --only also left_eigenvectors.

    Examples:
      lacli eig in.h5 out.h5
      lacli eig jacobians.h5 unstable.h5 --sort real --descending --keep 1
    """
    return Job(Eig(sort=sort, descending=descending, keep=keep), (a,), output)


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
) -> Job:
    """Schur form: A = Z T Zᴴ.

    Writes t, z and eigenvalues. For real input T has 2×2 blocks.

    Examples:
      lacli schur in.h5 out.h5 --complex
      lacli schur hamiltonians.h5 stable.h5 --sort lhp
    """
    return Job(Schur(complex=complex, sort=sort), (a,), output)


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
) -> Job:
    """Hessenberg form: A = Q H Qᴴ.

    Writes h and q; with --only also reflectors and tau.

    Examples:
      lacli hessenberg in.h5 out.h5
      lacli hessenberg balanced.npy h.npy --only h --low 1 --high 7
    """
    return Job(Hessenberg(low=low, high=high), (a,), output)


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
) -> Job:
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
    return Job(operation, (a, b), output)
