"""Singular values and eigenvalues."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from lacli.arrays import Shape
from lacli.errors import InputError
from lacli.operations.base import (
    Operation,
    Output,
    check_choice,
    check_min_rcond,
    kept,
    matrices,
    singular_warning,
)
from lacli.operations.triangular import OnTriangle

EigSort = Literal["real", "imag", "abs"]
SchurSort = Literal["lhp", "rhp", "iuc", "ouc"]


@dataclass(frozen=True)
class Svd(Operation):
    """A = U diag(s) Vh, with s descending."""

    name = "svd"
    array_names = ("u", "s", "vh")

    full: bool = False
    keep: int | None = None

    def __post_init__(self) -> None:
        if self.full and self.keep is not None:
            raise InputError("--full asks for all vectors and --keep for some; give one of them")

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        m, n = shapes[0]
        k = kept(self.keep, min(m, n))
        return {
            "u": Output((m, m if self.full else k)),
            "s": Output((k,), "real"),
            "vh": Output((n if self.full else k, n)),
        }


@dataclass(frozen=True)
class Eigh(OnTriangle):
    """A V = V diag(w) for Hermitian A; with a positive definite metric B, A V = B V diag(w)."""

    name = "eigh"
    array_names = ("eigenvalues", "eigenvectors")
    unsymmetric_twin = "`eig`"

    descending: bool = False
    keep: int | None = None
    #: Whether B is a second input.
    metric: bool = False
    min_rcond: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_min_rcond(self.min_rcond)
        if self.min_rcond is not None and not self.metric:
            raise InputError("--min-rcond applies to the metric; give --metric, or leave it out")

    @property
    def kernel(self) -> str:
        return "eigh_metric" if self.metric else "eigh"

    @property
    def inputs(self) -> Mapping[str, int]:
        return {"A": 2, "--metric": 2} if self.metric else {"A": 2}

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        n = self.order(shapes[0])
        if shapes[-1] != (n, n):
            rows, columns = shapes[-1]
            raise InputError(f"--metric has to be {n}×{n}, as A is, and it is {rows}×{columns}")
        k = kept(self.keep, n)
        return {"eigenvalues": Output((k,), "real"), "eigenvectors": Output((n, k))}

    def doubt_warning(self, count: int, place: str) -> str:
        return singular_warning(f"the metric of {matrices(count)} is", place, "the eigenvalues")

    def explain(self, info: int) -> str:
        if self.metric and info > 0:
            return (
                f"leading minor {info} − n of the n×n metric is not positive definite "
                f"(if n ≥ {info}: {self.failure})"
            )
        return super().explain(info)


@dataclass(frozen=True)
class Eig(Operation):
    """A V = V diag(w) and Lᴴ A = diag(w) Lᴴ, with unit columns."""

    name = "eig"
    array_names = ("eigenvalues", "eigenvectors", "left_eigenvectors")

    sort: EigSort | None = None
    descending: bool = False
    keep: int | None = None

    def __post_init__(self) -> None:
        check_choice("sort", self.sort, EigSort)
        if self.sort is None and (self.descending or self.keep is not None):
            option = "--descending" if self.descending else "--keep"
            raise InputError(f"{option} needs an order; give --sort real, imag or abs")

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        n = self.order(shapes[0])
        k = kept(self.keep, n)
        return {
            "eigenvalues": Output((k,), "complex"),
            "eigenvectors": Output((n, k), "complex"),
            "left_eigenvectors": Output((n, k), "complex", default=False),
        }


@dataclass(frozen=True)
class Schur(Operation):
    """A = Z T Zᴴ, with T triangular, or block triangular for real A."""

    name = "schur"
    array_names = ("t", "z", "eigenvalues", "sdim")
    failure = "the iteration did not converge, or the eigenvalues are too close to reorder"

    complex: bool = False
    sort: SchurSort | None = None

    def __post_init__(self) -> None:
        check_choice("sort", self.sort, SchurSort)

    @property
    def needs_lapack(self) -> bool:
        return self.sort is not None

    def compute_dtype(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        return np.promote_types(dtype, np.complex64) if self.complex else dtype

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        n = self.order(shapes[0])
        return {
            "t": Output((n, n)),
            "z": Output((n, n)),
            "eigenvalues": Output((n,), "complex"),
            **({"sdim": Output((), "index")} if self.sort else {}),
        }
