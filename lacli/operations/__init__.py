"""What each operation is: its help, inputs, options, arrays, info codes and cost."""

from importlib import import_module
from pkgutil import iter_modules

from lacli.operations.base import OPERATIONS, Operation
from lacli.operations.caveats import Caveats
from lacli.operations.problem import DTYPES, Problem, bind

__all__ = ["DTYPES", "OPERATIONS", "Caveats", "Operation", "Problem", "bind"]

for _module in iter_modules(__path__, f"{__name__}."):
    import_module(_module.name)

#: Help and messages list the operations in this order. Any others follow.
_FIRST = """lu qr cholesky svd eigh eig schur hessenberg trsm tridiagonal householder-product
    cholesky-update logdet solve tridiagonal-solve inv lstsq pinv polar matmul expm logm sqrtm powm
    sylvester lyapunov"""
for _name in [*_FIRST.split(), *sorted(OPERATIONS.keys() - _FIRST.split())]:
    OPERATIONS[_name] = OPERATIONS.pop(_name)
