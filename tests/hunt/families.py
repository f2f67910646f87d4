"""Structured matrices. A family is a pattern of entries, and a grading of their sizes."""

from dataclasses import dataclass

import numpy as np
from oracle import adjoint

#: How far the entries of one matrix spread. Single precision takes those up to 30.
DECADES = (4, 8, 12, 14, 16, 20, 25, 30, 40, 50, 60)


@dataclass
class Source:
    """Draws stacks of `count` matrices. They are in double precision, and meant for `dtype`."""

    rng: np.random.Generator
    count: int
    dtype: np.dtype
    pattern: str = "dense"
    grading: str = "even"
    #: Whether most matrices have their largest entry close to overflow or underflow.
    near_range_ends: bool = False

    def matrices(self, m, n, power=1.0):
        """Members of the family. With a `power` of 0.5, products of two have the usual spread."""
        limits = np.finfo(self.dtype)
        decades = self.each([d for d in DECADES if d <= 30 or limits.bits == 64])
        depth = GRADINGS[self.grading](self.rng, _ramp(m)[:, None], _ramp(n), (self.count, m, n))
        top = decades * self.each([0, 0, 0.5, 1])
        if self.near_range_ends:
            ends = np.log10([limits.max / 1e4, limits.max / 1e12, limits.tiny * 1e12, limits.tiny])
            top = np.where(self.each([True, True, False]), self.each(ends.astype(float)), top)
        return PATTERNS[self.pattern](self, m, n) * 10.0 ** (power * (top - decades * depth))

    def normal(self, *shape):
        """Half of the entries of some complex stacks are purely real or imaginary."""
        x = self.rng.standard_normal((self.count, *shape))
        if self.dtype.kind != "c":
            return x
        if self.rng.random() < 0.2:
            return x * self.rng.choice([1, 1j, 1 + 1j, 0.6 - 0.8j], x.shape)
        return x + 1j * self.rng.standard_normal(x.shape)

    def unitary(self, n):
        return np.linalg.qr(self.normal(n, n))[0]

    def each(self, choices):
        """One of the choices for each matrix."""
        return self.rng.choice(choices, (self.count, 1, 1))

    def one_of(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def near_rounding(self):
        """For each matrix, a size from well below eps to its fourth root."""
        return float(np.finfo(self.dtype).eps) ** self.rng.uniform(0.25, 1.5, (self.count, 1, 1))


def _ramp(n):
    return np.linspace(0, 1, n)


def _band(below, above):
    def pattern(source, m, n):
        return np.triu(np.tril(source.normal(m, n), min(above, n)), -min(below, m))

    return pattern


def _sparse(source, m, n):
    per_row = source.each([1.5, 2, 3, n / 2])
    return source.normal(m, n) * (source.rng.random((source.count, m, n)) < per_row / (n + 1))


def _hollow(source, m, n):
    """Tridiagonal with a zero diagonal, where shifts find nothing to hold on to."""
    return _band(1, 1)(source, m, n) * (1 - np.eye(m, n))


def _whole_numbers(source, m, n):
    return np.round(source.normal(m, n) * source.each([0.5, 1, 3]))


def _companion(source, m, n):
    a = np.zeros_like(source.normal(m, n)) + np.eye(m, n, -1)
    if source.one_of(True, False):
        a[:, 0] = source.normal(n)
    else:
        a[:, :, -1] = source.normal(m)
    return a


def _cycle(source, m, n):
    """A weighted cyclic shift, whose eigenvalues all have one magnitude."""
    weights = np.where(source.each([True, False]), 1, source.normal(m, n))
    return weights * np.roll(np.eye(m, n), source.one_of(1, -1), axis=1)


def _perhaps_rotated(source, a, m, n):
    q = source.unitary(a.shape[1])
    return np.where(source.each([True, False]), a, q @ a @ adjoint(q))[:, :m, :n]


def _nearly_defective(source, m, n):
    k = max(m, n)
    jordan = source.each([0, 1, -1, 0.5]) * np.eye(k) + np.eye(k, k, 1)
    noise = source.normal(k, k) * source.one_of(1, np.eye(k), np.eye(k, k, 1 - k))
    return _perhaps_rotated(source, jordan + source.near_rounding() * noise, m, n)


def _clustered(source, m, n):
    k = max(m, n)
    values = source.rng.choice([1, 1, -1, 2], (source.count, 1, k))
    a = values * np.eye(k) + source.near_rounding() * source.normal(k, k)
    return _perhaps_rotated(source, a, m, n)


def _oscillators(source, m, n):
    """Coupled pairs of eigenvalues close to ±i, which is on the edge of every Schur sort."""
    k = max(m, n)
    turns = np.diag(np.arange(k - 1) % 2 == 0, 1) * 1.0
    damping = source.near_rounding() * source.normal(1, k).real * np.eye(k)
    coupling = np.triu(source.normal(k, k), 2) * source.each([0, 1, 100])
    return _perhaps_rotated(source, turns - turns.T + damping + coupling, m, n)


def _rank_deficient(source, m, n):
    k = min(m, n)
    left = source.normal(m, k) * (np.arange(k) < source.each(np.arange(k // 3, k)))
    right = source.normal(k, n)
    return np.where(source.each([True, False]), left @ right, np.round(left) @ np.round(right))


PATTERNS = {
    "dense": _band(np.inf, np.inf),
    "sparse": _sparse,
    "upper-bidiagonal": _band(0, 1),
    "lower-bidiagonal": _band(1, 0),
    "tridiagonal": _band(1, 1),
    "hollow": _hollow,
    "upper-triangular": _band(0, np.inf),
    "lower-triangular": _band(np.inf, 0),
    "hessenberg": _band(1, np.inf),
    "whole-numbers": _whole_numbers,
    "companion": _companion,
    "cycle": _cycle,
    "nearly-defective": _nearly_defective,
    "clustered": _clustered,
    "oscillators": _oscillators,
    "rank-deficient": _rank_deficient,
}

#: How far each entry lies below the largest, from 0 to 1. So do `row` and `column` run.
GRADINGS = {
    "even": lambda rng, row, column, shape: 0,
    "rows-shrink": lambda rng, row, column, shape: row,
    "rows-grow": lambda rng, row, column, shape: 1 - row,
    "columns-shrink": lambda rng, row, column, shape: column,
    "columns-grow": lambda rng, row, column, shape: 1 - column,
    "both-shrink": lambda rng, row, column, shape: (row + column) / 2,
    "both-grow": lambda rng, row, column, shape: 1 - (row + column) / 2,
    "top-heavy": lambda rng, row, column, shape: (1 + row - column) / 2,
    "bottom-heavy": lambda rng, row, column, shape: (1 - row + column) / 2,
    "shuffled": lambda rng, row, column, shape: (
        (rng.random((*shape[:2], 1)) + rng.random((shape[0], 1, shape[2]))) / 2
    ),
    "scattered": lambda rng, row, column, shape: rng.random(shape),
}
