"""What several declarations have in common. Each still lists the options that it relies on."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from lacli.arrays import Array, Shape
from lacli.errors import InputError
from lacli.operations.base import Input, Operation, Output
from lacli.operations.options import Uplo
from lacli.wording import matrices_are

#: The reciprocal of the condition number in the 1-norm.
RCOND = Output((), "real", default=False)
RIGHT_HAND_SIDES = Input("B", "The right-hand sides, given in the same way.")


def triangle(shape: Shape, uplo: Uplo | None, *, diagonal: bool = True) -> Array:
    """The mask of the triangle that `uplo` names."""
    lower = np.tri(shape[0], k=0 if diagonal else -1, dtype=bool)
    return lower.T if uplo == "upper" else lower


class OnTriangle(Operation):
    """An operation that reads one triangle of a Hermitian matrix. Without `uplo` it is the lower,
    and the other is checked against it."""

    #: What to use in its place on matrices that are not Hermitian.
    unsymmetric_twin: ClassVar[str]
    required = Operation.required | {"unsymmetric_twin"}

    uplo: Uplo | None

    def entries_read(self, position: int, shape: Shape) -> Array:
        return triangle(shape, self.uplo) if len(shape) == 2 else np.ones(shape, dtype=bool)

    def triangle_warning(self, count: int) -> str:
        return (
            f"{matrices_are(count)} not Hermitian, and only the lower triangle was read; "
            f"for general matrices use {self.unsymmetric_twin}, or give --uplo lower or "
            "--uplo upper to name the triangle that holds the data"
        )


class OnTriangularMatrix(OnTriangle):
    """The assumption is that the other triangle is zero."""

    required = Operation.required

    def triangle_warning(self, count: int) -> str:
        return (
            f"{matrices_are(count)} not zero above the diagonal, and only the lower triangle was "
            "read; give --uplo lower or --uplo upper to name the triangle that holds the data"
        )


class WithRank(Operation):
    """An operation that takes the singular values up to `rtol` times the largest for zeros."""

    rtol: float | None

    def tolerance(self, shape: Shape, dtype: np.dtype[Any]) -> float:
        """The `rtol` in force. The default does not grow with the length of a fit."""
        return min(shape) * float(np.finfo(dtype).eps) if self.rtol is None else self.rtol

    def result_when_empty(self, name: str, shape: Shape) -> Array:
        return np.zeros(shape)


class WithRightHandSide(Operation):
    """An operation on A and B, where B is a stack of matrices or, with `vector`, of vectors."""

    arguments: ClassVar[tuple[Input, ...]] = (Input("A"), RIGHT_HAND_SIDES)

    vector: bool

    @property
    def inputs(self) -> Mapping[str, int]:
        return {self.arguments[0].name: 2, "B": 1 if self.vector else 2}

    def resolved(self, shapes: Sequence[Shape]) -> Self:
        return self.recorded(vars(self) | {"vector": True}) if len(shapes[1]) == 1 else self

    def check_extent(self, b: Shape, axis: int, needed: int) -> None:
        """Refuses a B whose rows (axis 0) or columns (axis -1) do not match A."""
        if b[axis] != needed:
            what = "entries" if self.vector else "columns" if axis else "rows"
            hint = "" if self.vector else "; if B is a stack of vectors, give --vector"
            raise InputError(f"A needs a B with {needed} {what}, and B has {b[axis]}{hint}")
