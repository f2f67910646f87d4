"""Triangular factors, and solving with one."""

import cmath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from lacli.arrays import Array, Shape
from lacli.errors import InputError
from lacli.operations.base import Operation, Output, Uplo, check_choice, matrices_are, triangle

Side = Literal["left", "right"]
Trans = Literal["n", "t", "c"]

#: The reciprocal of the condition number in the 1-norm.
RCOND = Output((), "real", default=False)


@dataclass(frozen=True)
class Lu(Operation):
    """A[permutation] = L U, with partial pivoting."""

    name = "lu"
    array_names = ("lu", "pivots", "permutation", "l", "u", "rcond")
    failure = "pivot {info} is zero, so the matrix is singular"
    valid_when_singular = True

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        m, n = shapes[0]
        k = min(m, n)
        return {
            "lu": Output((m, n)),
            "pivots": Output((k,), "index"),
            "permutation": Output((m,), "index"),
            "l": Output((m, k), default=False),
            "u": Output((k, n), default=False),
            **({"rcond": RCOND} if m == n else {}),
        }

    def why_absent(self, name: str) -> str:
        return "unless the matrices are square" if name == "rcond" else super().why_absent(name)


@dataclass(frozen=True)
class OnTriangle(Operation):
    """An operation that reads one triangle. Without `uplo` it is the lower, and the other is
    checked against the assumption."""

    uplo: Uplo | None = None

    def __post_init__(self) -> None:
        check_choice("uplo", self.uplo, Uplo)

    def entries_read(self, position: int, shape: Shape) -> Array:
        return triangle(shape, self.uplo) if len(shape) == 2 else np.ones(shape, dtype=bool)


@dataclass(frozen=True)
class Cholesky(OnTriangle):
    """A = L Lᴴ, or Uᴴ U."""

    name = "cholesky"
    array_names = ("factor", "rcond")
    failure = "leading minor {info} is not positive definite"
    unsymmetric_twin = "`lu`"

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        n = self.order(shapes[0])
        return {"factor": Output((n, n)), "rcond": RCOND}


@dataclass(frozen=True)
class OnTriangularMatrix(OnTriangle):
    """The assumption is that the other triangle is zero."""

    def triangle_warning(self, count: int) -> str:
        return (
            f"{matrices_are(count)} not zero above the diagonal, and only the lower triangle was "
            "read; give --uplo lower or --uplo upper to name the triangle that holds the data"
        )


@dataclass(frozen=True)
class CholeskyUpdate(OnTriangularMatrix):
    """The Cholesky factor of A + v vᴴ, or of A − v vᴴ, from that of A."""

    name = "cholesky-update"
    array_names = ("factor",)
    failure = "leading minor {info} of the changed matrix is not positive definite"
    uses_blas = False

    downdate: bool = False

    @property
    def inputs(self) -> Mapping[str, int]:
        return {"FACTOR": 2, "V": 1}

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        n, (entries,) = self.order(shapes[0]), shapes[1]
        if entries != n:
            raise InputError(
                f"a {n}×{n} FACTOR needs a V of shape (batch..., {n}), "
                f"and the last axis of V has length {entries}"
            )
        return {"factor": Output((n, n))}


@dataclass(frozen=True)
class WithRightHandSide(Operation):
    """An operation on A and B, where B is a stack of matrices or, with `vector`, of vectors."""

    vector: bool = False

    @property
    def inputs(self) -> Mapping[str, int]:
        return {"A": 2, "B": 1 if self.vector else 2}

    def resolved(self, shapes: Sequence[Shape]) -> Self:
        return replace(self, vector=True) if len(shapes[1]) == 1 else self

    def check_extent(self, b: Shape, axis: int, needed: int) -> None:
        """Refuses a B whose rows (axis 0) or columns (axis -1) do not match A."""
        if b[axis] != needed:
            what = "entries" if self.vector else "columns" if axis else "rows"
            hint = "" if self.vector else "; if B is a stack of vectors, give --vector"
            raise InputError(f"A needs a B with {needed} {what}, and B has {b[axis]}{hint}")


@dataclass(frozen=True)
class Trsm(WithRightHandSide, OnTriangularMatrix):
    """op(A) X = αB, or X op(A) = αB, with A triangular."""

    name = "trsm"
    array_names = ("x",)
    failure = "diagonal entry {info} is zero, so the matrix is singular"

    side: Side = "left"
    trans: Trans = "n"
    unit_diagonal: bool = False
    alpha: complex = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("side", str(self.side), Side)
        check_choice("trans", str(self.trans), Trans)
        try:
            alpha = complex(self.alpha)
        except (TypeError, ValueError, OverflowError):
            alpha = cmath.nan
        if not cmath.isfinite(alpha):
            raise InputError(f"--alpha is a finite number such as -1 or 1+2j, not {self.alpha!r}")
        object.__setattr__(self, "alpha", alpha)

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        a, b = shapes
        self.check_extent(b, 0 if self.side == "left" else -1, self.order(a))
        return {"x": Output(b)}

    def compute_dtype(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        if self.alpha.imag and dtype.kind != "c":
            raise InputError("a complex --alpha needs complex data; give a complex --dtype")
        size, limits = max(abs(self.alpha.real), abs(self.alpha.imag)), np.finfo(dtype)
        if size and not float(limits.tiny) <= size <= float(limits.max):
            raise InputError(f"--alpha is out of the range of {dtype}; scale the data instead")
        return dtype

    def entries_read(self, position: int, shape: Shape) -> Array:
        if position == 0:
            return triangle(shape, self.uplo, diagonal=not self.unit_diagonal)
        return np.ones(shape, dtype=bool)

    def options(self) -> dict[str, Any]:
        # JSON has no complex numbers.
        alpha = str(self.alpha).strip("()") if self.alpha.imag else self.alpha.real
        return super().options() | {"alpha": alpha}
