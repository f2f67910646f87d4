"""Fast batch factorizations of dense matrices, with one LAPACK info code per matrix."""

from lacli.api import Result, cholesky, eig, eigh, hessenberg, lu, qr, schur, svd, trsm
from lacli.version import __version__

__all__ = [
    "Result",
    "__version__",
    "cholesky",
    "eig",
    "eigh",
    "hessenberg",
    "lu",
    "qr",
    "schur",
    "svd",
    "trsm",
]
