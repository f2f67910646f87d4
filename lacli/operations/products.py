"""Products, and the two factors that any matrix has: its polar factor and its pseudo-inverse."""

from typing import Annotated, Any

import numpy as np

from lacli.arrays import Array, Shape
from lacli.errors import InputError
from lacli.operations.base import NO_CONVERGENCE, Input, Operation, Output
from lacli.operations.kinds import WithRank, WithRightHandSide
from lacli.operations.options import Option, Side, Trans, check_rtol
from lacli.operations.tuning import Cost, Spans, Squad, Tuning


class Matmul(WithRightHandSide):
    """Matrix product: op(A) op(B).

    Writes product. The batch axes of A and B broadcast.

    Examples:
      lacli matmul a.npy b.npy ab.npy
      lacli matmul h.npy h.npy gram.npy --trans-a c
      lacli matmul rotations.h5 points.h5 turned.h5 --vector
    """

    name = "matmul"
    arguments = (Input("A"), Input("B", "The right factors, given in the same way."))
    array_names = ("product",)
    failure = NO_CONVERGENCE
    tuning = Tuning(
        Cost(nanoseconds=(0.03, 0.0001), workspace=(3, 3), thread_bytes=(600, 600)),
        wide={},
        lanes={
            "avx512": Spans(160, 160, 160, 160),
            "avx2": Spans(160, 132, 132, 132),
            "baseline": Spans(48, 8, 8, 33),
        },
    )

    trans_a: Annotated[Trans, Option("op(A) is A, its transpose or its conjugate transpose.")] = "n"
    trans_b: Annotated[Trans, Option("The same for op(B).")] = "n"
    vector: Annotated[bool, Option("B and the product are stacks of vectors.", role="shape")] = (
        False
    )

    def check_options(self) -> None:
        if self.vector and self.trans_b != "n":
            raise InputError("--trans-b applies to a B of matrices; leave it out for vectors")

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        a, b = shapes
        rows, inner = a if self.trans_a == "n" else a[::-1]
        self.check_extent(b, 0 if self.trans_b == "n" else -1, inner)
        return {"product": Output((rows, *(b[1:] if self.trans_b == "n" else b[:1])))}

    def result_when_empty(self, name: str, shape: Shape) -> Array:
        return np.zeros(shape)


class Polar(Operation):
    """Polar decomposition: A = U P, where U is the nearest matrix with orthonormal columns or rows.

    Writes u and p, which is Hermitian and positive semidefinite.

    Examples:
      lacli polar deformation.h5 out.h5
      lacli polar cross.npy rotations.npy --only u --rotation
    """

    name = "polar"
    array_names = ("u", "p")
    failure = NO_CONVERGENCE
    tuning = Tuning(
        Cost(nanoseconds=(0.6, 0.008), workspace=(9, 24), thread_bytes=(600, 600), recorded=4),
        squad=Squad(6, first=(5, 4), side=32),
        wide={"avx512": Spans(16, 12, 24, 12), "avx2": Spans(40, 48, 8, 24)},
        lanes={"avx512": Spans(d=160), "baseline": Spans(112, 96, 112, 96)},
    )

    side: Annotated[Side, Option("The side of U that P stands on; left: A = P U.")] = "right"
    rotation: Annotated[
        bool,
        Option(
            "Make det U = +1, for real square A. P then has one negative eigenvalue if det A < 0."
        ),
    ] = False

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        m, n = shapes[0]
        if self.rotation and m != n:
            raise InputError(f"--rotation needs square matrices, and these are {m}×{n}")
        order = n if self.side == "right" else m
        return {"u": Output((m, n)), "p": Output((order, order))}

    def compute_dtype(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        if self.rotation and dtype.kind == "c":
            raise InputError("--rotation needs real matrices; leave it out for complex ones")
        return dtype

    def result_when_empty(self, name: str, shape: Shape) -> Array:
        return np.zeros(shape)


class Pinv(WithRank):
    """Pseudo-inverse (Moore-Penrose) of a matrix of any shape and rank.

    Writes inverse; with --only also rank.

    Examples:
      lacli pinv design.npy inverse.npy
      lacli pinv in.h5 out.h5 --only inverse,rank --rtol 1e-10
    """

    name = "pinv"
    array_names = ("inverse", "rank")
    failure = NO_CONVERGENCE
    tuning = Tuning(
        Cost(nanoseconds=(0.2, 0.003), workspace=(9, 24), thread_bytes=(600, 600)),
        squad=Squad(10, first=(7, 6), side=32),
        wide={},
        lanes={
            "avx512": Spans(s=132),
            "avx2": Spans(s=132, z=160),
            "baseline": Spans(s=80, c=132, z=80),
        },
    )

    rtol: Annotated[
        float | None,
        Option(
            "Singular values up to this fraction of the largest count as zero. "
            "Default: min(m, n)·eps.",
            "NUMBER",
            check=check_rtol,
        ),
    ] = None

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        return {"inverse": Output(shapes[0][::-1]), "rank": Output((), "index", default=False)}
