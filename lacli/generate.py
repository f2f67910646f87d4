"""Seeded stacks of matrices.

The numbers come from Philox, a counter-based generator, and each matrix owns a fixed run of its
counter. So matrix i is the same whatever the block size, and however many matrices follow it.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from lacli.arrays import Array
from lacli.errors import InputError

Kind = Literal["general", "hermitian", "positive", "triangular", "unitary"]

#: The condition number where one has to be chosen and none was asked for.
DEFAULT_CONDITION = 10.0
_WORDS_PER_COUNT = 4


@dataclass(frozen=True)
class Recipe:
    """All that decides the matrices."""

    kind: Kind
    rows: int
    columns: int
    dtype: np.dtype[Any]
    seed: int = 0
    #: The largest singular value, 1, over the smallest that is not zero.
    cond: float | None = None
    rank: int | None = None

    def __post_init__(self) -> None:
        if self.kind not in ("general", "unitary") and self.rows != self.columns:
            raise InputError(
                f"{self.kind} matrices are square, and --shape ends in {self.rows},{self.columns}"
            )
        if not 0 <= self.seed < 1 << 128:
            raise InputError(f"--seed is a whole number from 0 to 2^128 − 1, not {self.seed}")
        if self.cond is not None and not 1 <= self.cond < math.inf:
            raise InputError(f"--cond is a finite number of at least 1, not {self.cond:g}")
        full = min(self.rows, self.columns)
        if not 0 <= self._rank <= full:
            raise InputError(f"--rank {self.rank} does not fit: give a number from 0 to {full}")
        if self.kind == "unitary" and (self.cond not in (None, 1) or self._rank < full):
            raise InputError("unitary matrices have full rank and --cond 1; choose another kind")
        if self.cond not in (None, 1) and self._rank < 2:
            raise InputError(
                f"--cond {self.cond:g} needs two singular values, and these matrices have "
                f"{self._rank}; raise the size or --rank"
            )

    @property
    def blurred(self) -> bool:
        """Whether rounding to the dtype moves the smallest singular value by over a percent."""
        return bool(self.cond and self.cond * float(np.finfo(self.dtype).eps) > 0.01)

    @property
    def work_bytes(self) -> int:
        """The least memory that one matrix takes to make: five arrays in double precision."""
        return 5 * self.rows * self.columns * (16 if self.dtype.kind == "c" else 8)

    def matrices(self, start: int, stop: int) -> Array:
        """Matrices start..stop of the stack."""
        return self._in_double(start, stop).astype(self.dtype, order="C")

    @property
    def _rank(self) -> int:
        return min(self.rows, self.columns) if self.rank is None else self.rank

    def _in_double(self, start: int, stop: int) -> Array:
        m, n, rank = self.rows, self.columns, self._rank

        def gaussian(stream: int, rows: int, columns: int) -> Array:
            return self._gaussian(stream, start, stop, rows, columns)

        if self.kind == "unitary":
            q = _orthonormal(gaussian(0, max(m, n), min(m, n)))
            return q if m >= n else q.mT
        if self.cond is None and self.rank is None and self.kind in ("general", "hermitian"):
            g = gaussian(0, m, n)
            return g if self.kind == "general" else (g + _adjoint(g)) / np.sqrt(2)

        values = (self.cond or DEFAULT_CONDITION) ** -np.linspace(0, 1, rank)
        u = _orthonormal(gaussian(0, m, rank))
        if self.kind == "general":
            return np.asarray(u * values @ _adjoint(_orthonormal(gaussian(1, n, rank))))
        if self.kind == "triangular":
            # (U S)ᴴ = Q R, so Rᴴ has the singular values S; its last columns are exactly zero.
            lower = np.zeros((stop - start, n, n), u.dtype)
            lower[:, :, :rank] = _adjoint(np.asarray(np.linalg.qr(_adjoint(u * values), mode="r")))
            return lower
        if self.kind == "hermitian":
            values = np.copysign(values, gaussian(1, 1, rank).real)
        # Rounding leaves the product only nearly Hermitian, so its lower triangle is mirrored.
        product = u * values @ _adjoint(u)
        mirrored = np.where(np.tri(n, dtype=bool), product, _adjoint(product))
        return np.where(np.eye(n, dtype=bool), product.real, mirrored)

    def _gaussian(self, stream: int, start: int, stop: int, rows: int, columns: int) -> Array:
        """Independent entries of mean 0 and variance 1, by the Box-Muller transform.

        NumPy's own normal sampler takes a varying number of words, and may change between versions.
        """
        count, entries = stop - start, rows * columns
        pairs = entries if self.dtype.kind == "c" else (entries + 1) // 2
        counts = -(-2 * pairs // _WORDS_PER_COUNT)
        bits = np.random.Philox(key=self.seed, counter=(stream << 192) + start * counts)
        words = bits.random_raw((count, counts * _WORDS_PER_COUNT))[:, : 2 * pairs]
        uniform = ((words >> 12) + 0.5) * 2.0**-52
        radius, angle = np.sqrt(-np.log(uniform[:, :pairs])), 2 * np.pi * uniform[:, pairs:]
        points = radius * np.exp(1j * angle)
        if self.dtype.kind != "c":
            points = np.sqrt(2) * points.view(np.float64)[:, :entries]
        return np.asarray(points.reshape(count, rows, columns))


def _adjoint(x: Array) -> Array:
    return np.asarray(np.conjugate(x).mT)


def _orthonormal(gaussian: Array) -> Array:
    """Uniformly distributed orthonormal columns: Q, with the diagonal of R made positive."""
    q, r = np.linalg.qr(gaussian)
    return np.asarray(q * np.sign(r.diagonal(axis1=1, axis2=2))[:, None, :])
