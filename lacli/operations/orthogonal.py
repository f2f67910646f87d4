"""Reductions by Householder reflectors."""

from collections.abc import Collection
from typing import Annotated

import numpy as np

from lacli.arrays import Array, Shape
from lacli.errors import InputError
from lacli.operations.base import NO_CONVERGENCE, Input, Operation, Output
from lacli.operations.kinds import OnTriangle
from lacli.operations.options import Full, Option, Triangle
from lacli.operations.tuning import DIRECT, Cost, Spans, Squad, Tuning

#: geqp3 counts three numbers of workspace for each column, in 32 bits.
MOST_PIVOTED_COLUMNS = 2**29


class Qr(Operation):
    """QR by Householder reflectors: A = Q R.

    Writes q and r; with --only also reflectors and tau.

    Examples:
      lacli qr in.h5 out.h5 --pivoting
      lacli qr in.npy r.npy --only r
    """

    name = "qr"
    array_names = ("q", "r", "permutation", "reflectors", "tau")
    failure = NO_CONVERGENCE
    tuning = Tuning(
        Cost(nanoseconds=(0.15, 0.002), workspace=(2, 6)),
        squad=Squad(2, first=(11, 7)),
        wide={"avx512": Spans(12, 12, 4, 8), "avx2": Spans(16, 16, 6, 12)},
        lanes={"avx2": Spans(z=160), "baseline": Spans(d=160, c=112, z=56)},
    )

    full: Full = False
    pivoting: Annotated[bool, Option("Pivot the columns, and write their permutation.")] = False

    @property
    def lapack_option(self) -> str:
        return "--pivoting" if self.pivoting else ""

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        m, n = shapes[0]
        if self.pivoting and n > MOST_PIVOTED_COLUMNS:
            raise InputError(
                f"--pivoting takes up to {MOST_PIVOTED_COLUMNS:,} columns, and these matrices have "
                f"{n:,}; leave it out"
            )
        inner = m if self.full else min(m, n)
        return {
            "q": Output((m, inner)),
            "r": Output((inner, n)),
            **({"permutation": Output((n,), "index")} if self.pivoting else {}),
            "reflectors": Output((m, n), default=False),
            "tau": Output((min(m, n),), default=False),
        }


class Hessenberg(Operation):
    """Hessenberg form: A = Q H Qᴴ.

    Writes h and q; with --only also reflectors and tau.

    Examples:
      lacli hessenberg in.h5 out.h5
      lacli hessenberg balanced.npy h.npy --only h --low 1 --high 7
    """

    name = "hessenberg"
    array_names = ("h", "q", "reflectors", "tau")
    failure = NO_CONVERGENCE
    tuning = Tuning(
        Cost(nanoseconds=(0.25, 0.004), workspace=(2, 6), thread_bytes=(1152, 1600)),
        wide={"avx512": Spans(12, 12, 6, 8), "avx2": Spans(20, 20, 4, 6)},
        lanes={"baseline": Spans(d=160, c=96, z=56)},
    )

    low: Annotated[int, Option("The first row and column to reduce, from 0.", "I")] = 0
    high: Annotated[int | None, Option("The end of that range, excluded.", "J")] = None

    def lacks_gpu_library(self, arrays: Collection[str]) -> tuple[str, int] | None:
        return self.name, 1024

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        n = self.order(shapes[0])
        low, high = self.low, n if self.high is None else self.high
        whole = type(low) is int and type(high) is int
        if not (whole and (0 <= low < high <= n or low == high == n == 0)):
            raise InputError(
                f"--low {low} and --high {high} do not fit: "
                f"give whole numbers with 0 ≤ low < high ≤ {n}"
            )
        return {
            "h": Output((n, n)),
            "q": Output((n, n)),
            "reflectors": Output((n, n), default=False),
            "tau": Output((max(n - 1, 0),), default=False),
        }


class Tridiagonal(OnTriangle):
    """Tridiagonal form of a Hermitian matrix: A = Q T Qᴴ, with T real.

    Writes d and e, the diagonal and off-diagonal of T, and q; with --only also reflectors and tau.

    Examples:
      lacli tridiagonal in.h5 out.h5
      lacli tridiagonal in.npy bands.npz --only d,e
    """

    name = "tridiagonal"
    unsymmetric_twin = "`hessenberg`"
    array_names = ("d", "e", "q", "reflectors", "tau")
    failure = NO_CONVERGENCE
    tuning = Tuning(
        Cost(nanoseconds=(0.2, 0.003), workspace=(2, 6), thread_bytes=(1600, 1600)),
        wide={},
        lanes={"baseline": Spans(c=132, z=80)},
    )

    uplo: Triangle = None

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        n = self.order(shapes[0])
        return {
            "d": Output((n,), "real"),
            "e": Output((max(n - 1, 0),), "real"),
            "q": Output((n, n)),
            "reflectors": Output((n, n), default=False),
            "tau": Output((max(n - 1, 0),), default=False),
        }


class HouseholderProduct(Operation):
    """The Q that the reflectors of a QR factorization stand for.

    Writes q.

    Examples:
      lacli householder-product qr.h5:reflectors qr.h5:tau q.npy
      lacli householder-product qr.h5:reflectors qr.h5:tau q.h5 --full
    """

    name = "householder-product"
    arguments = (Input("REFLECTORS"), Input("TAU", "Their factors, (batch..., k).", axes=1))
    array_names = ("q",)
    failure = NO_CONVERGENCE
    tuning = Tuning(
        DIRECT, squad=Squad(2, first=(8, 7)), wide={}, lanes={"baseline": Spans(d=132, c=112, z=48)}
    )

    full: Full = False

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        (m, n), (count,) = shapes
        if count > min(m, n):
            raise InputError(
                f"{m}×{n} REFLECTORS hold at most {min(m, n)} reflectors, "
                f"and the last axis of TAU has length {count}"
            )
        return {"q": Output((m, m if self.full else min(m, n)))}

    def entries_read(self, position: int, shape: Shape) -> Array:
        if position == 0:
            return np.tri(shape[0], shape[1], -1, dtype=bool)
        return super().entries_read(position, shape)
