"""What each factorization is: its inputs, options, arrays, shapes and the meaning of its info."""

from lacli.operations.base import DECLARATIONS, Operation
from lacli.operations.caveats import Caveats
from lacli.operations.orthogonal import Hessenberg, HouseholderProduct, Qr, Tridiagonal
from lacli.operations.problem import DTYPES, Problem, bind
from lacli.operations.spectral import Eig, Eigh, Schur, Svd
from lacli.operations.systems import Inv, Logdet, Lstsq, Solve, TridiagonalSolve
from lacli.operations.triangular import Cholesky, CholeskyUpdate, Lu, Trsm

#: In the order of the help.
OPERATIONS: dict[str, type[Operation]] = {
    operation.name: operation
    for operation in (
        Lu,
        Qr,
        Cholesky,
        Svd,
        Eigh,
        Eig,
        Schur,
        Hessenberg,
        Trsm,
        Tridiagonal,
        HouseholderProduct,
        CholeskyUpdate,
        Logdet,
        Solve,
        TridiagonalSolve,
        Inv,
        Lstsq,
    )
}
if _unlisted := [kind.name for kind in DECLARATIONS if kind.name not in OPERATIONS]:
    raise TypeError(f"OPERATIONS lacks {', '.join(_unlisted)}")

__all__ = [
    "DTYPES",
    "OPERATIONS",
    "Caveats",
    "Operation",
    "Problem",
    "bind",
]
