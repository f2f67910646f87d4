"""Linear systems, inverses and determinants."""

from collections.abc import Collection
from typing import Annotated, Literal

import numpy as np

from lacli.arrays import Array, Shape
from lacli.errors import InputError
from lacli.operations.base import (
    NO_CONVERGENCE,
    NOT_POSITIVE,
    ZERO_PIVOT,
    Input,
    Operation,
    Output,
    singular_warning,
)
from lacli.operations.kinds import RCOND, RIGHT_HAND_SIDES, WithRank, WithRightHandSide
from lacli.operations.options import MinRcond, Option, Vector, check_rtol
from lacli.operations.tuning import DIRECT, Cost, Spans, Squad, Tuning
from lacli.wording import matrices, matrices_are

Assume = Literal["general", "positive"]


class Logdet(Operation):
    """Determinant of any size: det A = sign · exp(logabsdet).

    Writes sign and logabsdet; for a singular matrix, 0 and -inf.

    Examples:
      lacli logdet in.h5 out.h5
      lacli logdet cov.npy logdet.npy --only logabsdet
    """

    name = "logdet"
    array_names = ("sign", "logabsdet")
    failure = ZERO_PIVOT
    valid_when_singular = True
    tuning = Tuning(
        DIRECT,
        squad=Squad(1, first=(15, 12)),
        wide={"avx512": Spans(12, 20, 8, 12), "avx2": Spans(24, 16, 8, 8)},
        lanes={"avx2": Spans(d=160), "baseline": Spans(112, 96, 112, 48)},
    )

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        self.order(shapes[0])
        return {"sign": Output(()), "logabsdet": Output((), "real")}

    def result_when_empty(self, name: str, shape: Shape) -> Array:
        return np.array(int(name == "sign"))


class Inv(Operation):
    """Inverse of a square matrix.

    Writes inverse; with --only also rcond.

    Examples:
      lacli inv in.npy inverse.npy
      lacli inv in.h5 out.h5 --only inverse,rcond --min-rcond 1e-12
    """

    name = "inv"
    array_names = ("inverse", "rcond")
    failure = ZERO_PIVOT
    tuning = Tuning(
        Cost(nanoseconds=(0.05, 0.001), workspace=(3, 6)),
        squad=Squad(2, first=(7, 7)),
        wide={"avx512": Spans(8, 12, 8, 8), "avx2": Spans(8, 12, 4, 6)},
        lanes={"avx512": Spans(s=160, c=132, z=160), "baseline": Spans(s=132, c=160, z=132)},
    )

    min_rcond: MinRcond = None

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        n = self.order(shapes[0])
        return {"inverse": Output((n, n)), "rcond": RCOND}

    def doubt_warning(self, count: int, place: str) -> str:
        return singular_warning(matrices_are(count), place, "the inverse")


class Solve(WithRightHandSide):
    """Solve a square system: A X = B.

    Writes x; with --only also rcond. The batch axes of A and B broadcast.

    Examples:
      lacli solve a.h5 b.h5 out.h5 --only x,rcond
      lacli solve cov.npy rhs.npy x.npy --assume positive --vector
    """

    name = "solve"
    array_names = ("x", "rcond")
    failure = ZERO_PIVOT
    tuning = Tuning(
        DIRECT,
        squad=Squad(2, first=(12, 12)),
        wide={"avx512": Spans(12, 12, 6, 12), "avx2": Spans(24, 33, 12, 12)},
        lanes={"baseline": Spans(112, 96, 96, 48)},
    )

    assume: Annotated[Assume, Option("positive: use Cholesky, and read the lower triangle.")] = (
        "general"
    )
    vector: Vector = False
    min_rcond: MinRcond = None

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        a, b = shapes
        self.check_extent(b, 0, self.order(a))
        return {"x": Output(b), "rcond": RCOND}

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
        if self.assume == "positive" and info > 0:
            return NOT_POSITIVE.format(info=info)
        return super().explain(info)


class TridiagonalSolve(WithRightHandSide):
    """Solve a tridiagonal system, with pivoting: A X = B.

    Writes x. The batch axes of BANDS and B broadcast.

    Examples:
      lacli tridiagonal-solve bands.npy rhs.npy x.npy --vector
      lacli tridiagonal-solve splines.h5:bands splines.h5:rhs x.h5
    """

    name = "tridiagonal-solve"
    arguments = (
        Input(
            "BANDS",
            "(batch..., 3, n): superdiagonal, diagonal and subdiagonal, each entry in its own "
            "column of A. {}",
        ),
        RIGHT_HAND_SIDES,
    )
    array_names = ("x",)
    failure = ZERO_PIVOT
    uses_blas = False
    tuning = Tuning(
        DIRECT,
        # The four squads of a warp have a system each.
        squad=Squad(8, first=(48, 32), side=2048, banded=True),
        # Measured in float64 on AVX2. These spans stand for n of about 2,000 and 200,000.
        wide=dict.fromkeys(("avx512", "avx2"), Spans(77, 77, 77, 77)),
        lanes=dict.fromkeys(("avx512", "avx2", "baseline"), Spans(775, 775, 775, 775)),
    )

    vector: Vector = False

    def gpu_gap(self, shape: Shape, count: int, arrays: Collection[str]) -> str:
        # A system is one thread's work, and it takes so many threads to match a core.
        slower = shape[1] > 4096 and count < 256
        return f"{self.name} of fewer than 256 systems above order 4096" if slower else ""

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


class Lstsq(WithRightHandSide, WithRank):
    """Least squares: the shortest X that minimizes ‖A X − B‖.

    Writes x and rank; with --only also s, the singular values. The batch axes broadcast.

    Examples:
      lacli lstsq fit.h5:design fit.h5:signal out.h5 --vector
      lacli lstsq a.npy b.npy x.npy --only x --rtol 1e-6
    """

    name = "lstsq"
    array_names = ("x", "rank", "s")
    failure = NO_CONVERGENCE
    tuning = Tuning(
        Cost(nanoseconds=(0.15, 0.002), workspace=(9, 24), thread_bytes=(800, 800)),
        squad=Squad(10, first=(7, 7), side=64, sized_by_a=True),
        wide={},
        lanes={"avx512": Spans(s=132), "avx2": Spans(s=160), "baseline": Spans(s=80, c=132, z=80)},
    )

    rtol: Annotated[
        float | None,
        Option(
            "Singular values up to this fraction of the largest count as zero. "
            "Default: min(m, n)·eps, with a warning if any do.",
            "NUMBER",
            check=check_rtol,
        ),
    ] = None
    vector: Annotated[bool, Option("B and x are stacks of vectors.", role="shape")] = False

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        (m, n), b = shapes
        self.check_extent(b, 0, m)
        return {
            "x": Output((n, *b[1:])),
            "rank": Output((), "index"),
            "s": Output((min(m, n),), "real", default=False),
        }

    def doubt_warning(self, count: int, place: str) -> str:
        return (
            f"{matrices(count)} {'has' if count == 1 else 'have'} less than full rank{place}, so "
            "the solution is the shortest of many; give --rtol to say which singular values "
            "count as zero"
        )
