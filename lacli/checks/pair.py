"""What `diff` gives a rule, and the comparisons that rules are written in."""

from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import (
    Arrays,
    each,
    flat,
    gram,
    inner_products,
    is_permutation,
    largest,
    lengths,
)
from lacli.checks.findings import Findings
from lacli.checks.scaling import peak, scale_for, times
from lacli.errors import InputError
from lacli.operations import Operation

Op = TypeVar("Op", bound=Operation)


class Side(NamedTuple, Generic[Op]):
    """A block of one result: finite factors, in double precision."""

    operation: Op
    factors: Arrays


class Pair(Findings, Generic[Op]):
    """The same block of two results. Its scores are distances, relative to each matrix's norm."""

    def __init__(
        self, first: Side[Op], second: Side[Op], count: int, dtype: np.dtype[Any], rtol: float
    ) -> None:
        super().__init__(count)
        self.sides = (first, second)
        self.eps = float(np.finfo(dtype).eps)
        self.tiny = float(np.finfo(dtype).tiny)
        self.rtol = rtol
        #: The factors that both results have.
        self.shared = [name for name in first.factors if name in second.factors]
        #: The factors that have been compared, whichever result holds them.
        self.covered: set[str] = set()

    def has(self, *names: str) -> bool:
        return all(name in self.shared for name in names)

    def get(self, name: str, thin: int | None = None) -> list[Array]:
        """The factor of both results. Along axis `thin`, a full one is cut to match a thin one."""
        self.cover(name)
        both = [side.factors[name] for side in self.sides]
        if thin and both[0].shape != both[1].shape:
            common = range(min(factor.shape[thin] for factor in both))
            both = [factor.take(common, axis=thin) for factor in both]
        if both[0].shape != both[1].shape:
            raise InputError(
                f"{name} has the shape {both[0].shape[1:]} in one result and {both[1].shape[1:]} "
                "in the other; compare results of the same input and the same --keep"
            )
        return both

    def cover(self, *names: str) -> None:
        """Declares factors compared, by way of others."""
        self.covered.update(names)

    def scaled(self, name: str, thin: int | None = None) -> list[Array]:
        """`get`, with both brought to about 1 by the same power of two, kept in `scale`."""
        first, second = self.get(name, thin)
        self.scale = scale_for(np.maximum(peak(first), peak(second)), self.tiny)
        return [times(first, self.scale), times(second, self.scale)]

    def size(self, both: list[Array]) -> Array:
        """The norm that differences of what `scaled` gave are relative to: the largest entry of
        a vector or the longest column of a matrix, which are both at most the 2-norm of A."""
        sizes = [largest(lengths(x) if x.ndim == 3 else np.abs(x)) for x in both]
        return np.asarray(np.maximum(np.maximum(*sizes), self.tiny * self.scale))

    def distance(self, both: list[Array]) -> Array:
        difference = np.abs(both[0] - both[1])
        return largest(difference / each(self.size(both), difference))

    def same_entries(self, name: str) -> None:
        """For what is unique: equal indices, or close entries."""
        first, second = self.get(name)
        if first.dtype.kind == "i":
            self.require(name, first == second)
        else:
            self.score(name, self.distance(self.scaled(name)))

    def excuse(self, reason: str, noise: Array, *tests: str) -> None:
        """Counts apart the differences in these tests that rounding of size `noise` explains."""
        for test in self.scores.keys() & tests:
            excused = (self.scores[test] > self.rtol) & (self.scores[test] <= noise)
            self.scores[test] = np.where(excused, 0, self.scores[test])
            self.leave_undecided(reason, excused)

    def same_angles(self, name: str, both: list[Array]) -> None:
        """Columns that are orthonormal in one result are so in the other."""
        self.score(name, np.abs(gram(both[0]) - gram(both[1])))

    def same_directions(self, name: str, both: list[Array]) -> None:
        """For unit vectors, where nothing else is at hand that could excuse a difference."""
        distance = largest(up_to_phases(*both))
        self.score(name, distance)
        self.remark(
            f"{name} had to agree column by column, up to phase: only with the other factors "
            "can a degenerate subspace be told from an error",
            distance > self.rtol,
        )

    def same_lone_basis(self, name: str) -> None:
        if self.has(name):
            self.same_directions(name, self.get(name, thin=2))

    def same_zeros(self, name: str, both: list[Array], offset: int = 0) -> None:
        """Any two matrices have a product; it takes the shape to make them these factors."""
        below = np.abs(np.tril(both[0] - both[1], offset - 1))
        self.score(name, below / self.size(both)[:, None, None])

    def inverse_permutations(self, extents: list[int]) -> list[Array]:
        """What undoes the permutation of each result. A result without one has the identity."""
        self.cover("permutation")
        inverses = []
        for side, extent in zip(self.sides, extents, strict=True):
            indices = side.factors.get("permutation", np.tile(np.arange(extent), (self.count, 1)))
            self.require("permutation", is_permutation(indices))
            inverses.append(np.argsort(indices, axis=1))
        return inverses

    def same_product(self, products: list[Array], factors: list[Array], why: str) -> None:
        """Compares the matrices that the factors multiply to. Says `why` where these agree
        although the magnitudes in the scaled `factors` do not."""
        distance = self.distance(products)
        self.score("product of the factors", distance)
        other_factors = self.distance([np.abs(flat(factor)) for factor in factors]) > self.rtol
        self.remark(
            f"the factors differ ({why}), so their product was compared",
            other_factors & (distance <= self.rtol),
        )


def up_to_phases(first: Array, second: Array) -> Array:
    """The distance of each column from its counterpart, once that is turned to match."""
    overlap = inner_products(second, first)
    phase = np.where(overlap == 0, 1, np.sign(overlap))
    return lengths(first - second * phase[:, None, :])
