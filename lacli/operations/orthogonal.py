"""Reductions by Householder reflectors."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from lacli.arrays import Array, Shape
from lacli.errors import InputError
from lacli.operations.base import Operation, Output
from lacli.operations.triangular import OnTriangle

#: geqp3 counts three numbers of workspace for each column, in 32 bits.
MOST_PIVOTED_COLUMNS = 2**29


@dataclass(frozen=True)
class Qr(Operation):
    """A = Q R, or A[:, permutation] = Q R."""

    name = "qr"
    array_names = ("q", "r", "permutation", "reflectors", "tau")

    full: bool = False
    pivoting: bool = False

    @property
    def needs_lapack(self) -> bool:
        return self.pivoting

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


@dataclass(frozen=True)
class Hessenberg(Operation):
    """A = Q H Qᴴ, with H zero below its first subdiagonal."""

    name = "hessenberg"
    array_names = ("h", "q", "reflectors", "tau")

    low: int = 0
    high: int | None = None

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


@dataclass(frozen=True)
class Tridiagonal(OnTriangle):
    """A = Q T Qᴴ for Hermitian A, where T has the real diagonal d and off-diagonal e."""

    name = "tridiagonal"
    unsymmetric_twin = "`hessenberg`"
    array_names = ("d", "e", "q", "reflectors", "tau")

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        n = self.order(shapes[0])
        return {
            "d": Output((n,), "real"),
            "e": Output((max(n - 1, 0),), "real"),
            "q": Output((n, n)),
            "reflectors": Output((n, n), default=False),
            "tau": Output((max(n - 1, 0),), default=False),
        }


@dataclass(frozen=True)
class HouseholderProduct(Operation):
    """Q = H₁ H₂ ⋯, from the reflectors that a QR factorization leaves below the diagonal."""

    name = "householder-product"
    array_names = ("q",)

    full: bool = False

    @property
    def inputs(self) -> Mapping[str, int]:
        return {"REFLECTORS": 2, "TAU": 1}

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
