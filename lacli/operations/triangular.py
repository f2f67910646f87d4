"""Triangular factors, and solving with one."""

from typing import Annotated, Any

import numpy as np

from lacli.arrays import Array, Shape
from lacli.errors import InputError
from lacli.operations.base import NOT_POSITIVE, ZERO_PIVOT, Input, Operation, Output
from lacli.operations.kinds import (
    RCOND,
    OnTriangle,
    OnTriangularMatrix,
    WithRightHandSide,
    triangle,
)
from lacli.operations.options import (
    Option,
    Side,
    Trans,
    Triangle,
    Vector,
    as_json,
    check_fits,
    finite_complex,
)
from lacli.operations.tuning import DIRECT, Spans, Squad, Tuning


class Lu(Operation):
    """LU with partial pivoting: the rows of A, in the order of `permutation`, are L U.

    Writes lu, pivots and permutation; with --only also l, u and rcond.

    Examples:
      lacli lu in.h5 out.h5
      lacli lu in.npy factors/ --only l,u,permutation
    """

    name = "lu"
    array_names = ("lu", "pivots", "permutation", "l", "u", "rcond")
    failure = ZERO_PIVOT
    valid_when_singular = True
    tuning = Tuning(
        DIRECT,
        squad=Squad(1, first=(13, 12)),
        wide={"avx512": Spans(12, 16, 6, 16), "avx2": Spans(16, 16, 12, 6)},
        lanes={"avx2": Spans(c=160, z=132), "baseline": Spans(132, 132, 112, 56)},
    )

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


class Cholesky(OnTriangle):
    """Cholesky factor of a positive definite matrix: A = L Lᴴ, or Uᴴ U.

    Writes factor, whose other triangle is zero; with --only also rcond.

    Examples:
      lacli cholesky cov.h5 out.h5 --uplo upper
      lacli cholesky cov.npy - | lacli trsm - rhs.npy x.npy
    """

    name = "cholesky"
    array_names = ("factor", "rcond")
    failure = NOT_POSITIVE
    unsymmetric_twin = "`lu`"
    tuning = Tuning(
        DIRECT,
        squad=Squad(1, first=(12, 11)),
        wide={"avx512": Spans(8, 12, 6, 6), "avx2": Spans(12, 12, 8, 8)},
        lanes={"baseline": Spans(z=96)},
    )

    uplo: Triangle = None

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        n = self.order(shapes[0])
        return {"factor": Output((n, n)), "rcond": RCOND}


class CholeskyUpdate(OnTriangularMatrix):
    """Cholesky factor of A + v vᴴ, from that of A.

    Writes factor.

    Examples:
      lacli cholesky-update factors.h5 v.npy out.h5
      lacli cholesky-update r.npy v.npy out.h5 --uplo upper --downdate
    """

    name = "cholesky-update"
    arguments = (Input("FACTOR"), Input("V", "The vectors, (batch..., n).", axes=1))
    array_names = ("factor",)
    failure = "leading minor {info} of the changed matrix is not positive definite"
    uses_blas = False
    tuning = Tuning(DIRECT, squad=Squad(1, first=(12, 7)), wide={}, lanes={"avx512": Spans(s=132)})

    uplo: Triangle = None
    downdate: Annotated[bool, Option("Subtract v vᴴ.")] = False

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        n, (entries,) = self.order(shapes[0]), shapes[1]
        if entries != n:
            raise InputError(
                f"a {n}×{n} FACTOR needs a V of shape (batch..., {n}), "
                f"and the last axis of V has length {entries}"
            )
        return {"factor": Output((n, n))}


class Trsm(WithRightHandSide, OnTriangularMatrix):
    """Solve with a triangular matrix: op(A) X = αB, or X op(A) = αB.

    Writes x. The batch axes of A and B broadcast.

    Examples:
      lacli trsm factors.h5 rhs.npy x.npy --vector
      lacli trsm qr.h5:r b.h5 x.h5 --uplo upper --side right
    """

    name = "trsm"
    array_names = ("x",)
    failure = "diagonal entry {info} is zero, so the matrix is singular"
    _tuning = Tuning(
        DIRECT,
        squad=Squad(2, first=(7, 6)),
        wide={"avx512": Spans(2, 2, 2, 2), "avx2": Spans(12, 6, 3, 4)},
        lanes={"avx512": Spans(80, 112, 80, 80), "avx2": Spans(132, 96, 160, 96)},
    )

    side: Annotated[Side, Option("The side of X that A stands on.")] = "left"
    uplo: Triangle = None
    trans: Annotated[Trans, Option("op(A) is A, its transpose or its conjugate transpose.")] = "n"
    unit_diagonal: Annotated[bool, Option("Take the diagonal of A as ones.")] = False
    alpha: Annotated[complex, Option("α, such as -1 or, on complex data, 1+2j.", "NUMBER")] = 1.0
    vector: Vector = False

    def check_options(self) -> None:
        object.__setattr__(self, "alpha", finite_complex("--alpha", self.alpha))

    @property
    def tuning(self) -> Tuning:
        """What is solved in the caller's rows never outgrows the lanes."""
        in_rows = self.side == "left" and self.alpha == 1 and not self.vector
        return self._tuning._replace(lanes={}) if in_rows else self._tuning

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        a, b = shapes
        self.check_extent(b, 0 if self.side == "left" else -1, self.order(a))
        return {"x": Output(b)}

    def compute_dtype(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        check_fits("--alpha", self.alpha, dtype)
        return dtype

    def entries_read(self, position: int, shape: Shape) -> Array:
        if position == 0:
            return triangle(shape, self.uplo, diagonal=not self.unit_diagonal)
        return np.ones(shape, dtype=bool)

    def options(self) -> dict[str, Any]:
        return super().options() | {"alpha": as_json(self.alpha)}
