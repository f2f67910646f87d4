"""What each factorization is: its inputs, options, arrays, shapes and the meaning of its info."""

from lacli.operations.base import Array, Operation, Shape
from lacli.operations.orthogonal import Hessenberg, Qr
from lacli.operations.problem import DTYPES, Item, Problem, bind
from lacli.operations.spectral import Eig, Eigh, Schur, Svd
from lacli.operations.triangular import Cholesky, Lu, Trsm

OPERATIONS: dict[str, type[Operation]] = {
    operation.name: operation
    for operation in (Lu, Qr, Cholesky, Svd, Eigh, Eig, Schur, Hessenberg, Trsm)
}

__all__ = ["DTYPES", "OPERATIONS", "Array", "Item", "Operation", "Problem", "Shape", "bind"]
