"""Linear systems, inverses and determinants."""

from collections.abc import Mapping
from dataclasses import dataclass
from sys import float_info
from typing import Any, Literal

import numpy as np

from lacli.arrays import Array, Shape
from lacli.errors import InputError
from lacli.operations.base import (
    Operation,
    Output,
    check_choice,
    check_min_rcond,
    matrices,
    matrices_are,
    singular_warning,
)
from lacli.operations.triangular import RCOND, Cholesky, Lu, WithRightHandSide

Assume = Literal["general", "positive"]


@dataclass(frozen=True)
class Logdet(Operation):
    """det A = sign · exp(logabsdet)."""

    name = "logdet"
    array_names = ("sign", "logabsdet")
    failure = Lu.failure
    valid_when_singular = True

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        self.order(shapes[0])
        return {"sign": Output(()), "logabsdet": Output((), "real")}

    def result_when_empty(self, name: str, shape: Shape) -> Array:
        return np.array(int(name == "sign"))


@dataclass(frozen=True)
class Inv(Operation):
    """A X = I."""

    name = "inv"
    array_names = ("inverse", "rcond")
    failure = Lu.failure

    min_rcond: float | None = None

    def __post_init__(self) -> None:
        check_min_rcond(self.min_rcond)

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        n = self.order(shapes[0])
        return {"inverse": Output((n, n)), "rcond": RCOND}

    def doubt_warning(self, count: int, place: str) -> str:
        return singular_warning(matrices_are(count), place, "the inverse")


@dataclass(frozen=True)
class Solve(WithRightHandSide):
    """A X = B, by LU or, from the lower triangle of a positive definite A, by Cholesky."""

    name = "solve"
    array_names = ("x", "rcond")

    assume: Assume = "general"
    min_rcond: float | None = None

    def __post_init__(self) -> None:
        check_choice("assume", str(self.assume), Assume)
        check_min_rcond(self.min_rcond)

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        a, b = shapes
        self.check_extent(b, 0, self.order(a))
        return {"x": Output(b), "rcond": RCOND}

    def factor_entries(self, shape: Shape) -> int:
        return shape[0] * (shape[0] + 1)

    def entries_read(self, position: int, shape: Shape) -> Array:
        if position == 0 and self.assume == "positive":
            return np.tri(shape[0], dtype=bool)
        return super().entries_read(position, shape)

    def triangle_warning(self, count: int) -> str:
        return (
            f"{matrices_are(count)} not Hermitian, and --assume positive read only the lower "
            "triangle; give --assume general to solve with the whole matrix"
        )

    def doubt_warning(self, count: int, place: str) -> str:
        return singular_warning(matrices_are(count), place, "the solution")

    def explain(self, info: int) -> str:
        return (Cholesky if self.assume == "positive" else Lu)().explain(info)


@dataclass(frozen=True)
class TridiagonalSolve(WithRightHandSide):
    """A X = B, where column j of BANDS holds A[j-1, j], A[j, j] and A[j+1, j]."""

    name = "tridiagonal-solve"
    array_names = ("x",)
    failure = Lu.failure
    uses_blas = False

    @property
    def inputs(self) -> Mapping[str, int]:
        return {"BANDS": 2, "B": super().inputs["B"]}

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        (rows, n), b = shapes
        if rows != 3:
            raise InputError(
                f"BANDS is {rows}×{n}, and has to be (batch..., 3, n): "
                "the superdiagonal, the diagonal and the subdiagonal"
            )
        self.check_extent(b, 0, n)
        return {"x": Output(b)}

    def largest_info(self, shape: Shape) -> int:
        return shape[1]

    def entries_read(self, position: int, shape: Shape) -> Array:
        mask = super().entries_read(position, shape)
        if position == 0:
            mask[0, :1] = mask[2, -1:] = False
        return mask


@dataclass(frozen=True)
class Lstsq(WithRightHandSide):
    """The shortest X that minimizes ‖A X − B‖, where singular values up to `rtol` times the
    largest count as zero."""

    name = "lstsq"
    array_names = ("x", "rank", "s")

    rtol: float | None = None

    def __post_init__(self) -> None:
        if self.rtol is not None and not (
            type(self.rtol) in (int, float) and 0 <= self.rtol <= float_info.max
        ):
            raise InputError(f"--rtol is a finite number of at least 0, not {self.rtol!r}")

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        (m, n), b = shapes
        self.check_extent(b, 0, m)
        return {
            "x": Output((n, *b[1:])),
            "rank": Output((), "index"),
            "s": Output((min(m, n),), "real", default=False),
        }

    def factor_entries(self, shape: Shape) -> int:
        return min(shape) * (max(shape) + 4 * min(shape) + 1)

    def tolerance(self, shape: Shape, dtype: np.dtype[Any]) -> float:
        """The `rtol` in force. The default does not grow with the length of a fit."""
        return min(shape) * float(np.finfo(dtype).eps) if self.rtol is None else self.rtol

    def doubt_warning(self, count: int, place: str) -> str:
        return (
            f"{matrices(count)} {'has' if count == 1 else 'have'} less than full rank{place}, so "
            "the solution is the shortest of many; give --rtol to say which singular values "
            "count as zero"
        )

    def result_when_empty(self, name: str, shape: Shape) -> Array:
        return np.zeros(shape)
