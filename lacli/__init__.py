"""Fast batch factorizations of dense matrices, with one LAPACK info code per matrix."""

# ruff: noqa: F403, F405
from importlib import import_module
from typing import TYPE_CHECKING

from lacli.version import __version__

if TYPE_CHECKING:
    from lacli import linalg
    from lacli.api import *
    from lacli.checks.in_memory import verify

__all__ = [
    "Result",
    "__version__",
    "cholesky",
    "cholesky_update",
    "eig",
    "eigh",
    "evaluate",
    "expm",
    "hessenberg",
    "householder_product",
    "inv",
    "linalg",
    "logdet",
    "logm",
    "lstsq",
    "lu",
    "lyapunov",
    "matmul",
    "pinv",
    "polar",
    "powm",
    "qr",
    "schur",
    "solve",
    "sqrtm",
    "svd",
    "sylvester",
    "tridiagonal",
    "tridiagonal_solve",
    "trsm",
    "verify",
]


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Imports NumPy only on first use, so that the command can set up its signals before."""
        if name not in __all__:
            raise AttributeError(f"module 'lacli' has no attribute {name!r}")
        if name == "linalg":
            return import_module("lacli.linalg")
        home = "lacli.checks.in_memory" if name == "verify" else "lacli.api"
        globals()[name] = getattr(import_module(home), name)
        return globals()[name]
