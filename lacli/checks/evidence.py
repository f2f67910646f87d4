"""What `verify` gives a rule, and the tests that rules are written in."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import (
    Arrays,
    adjoint,
    column_sums,
    each,
    everywhere,
    frobenius,
    gram,
    is_permutation,
    norm,
    not_diagonal,
)
from lacli.checks.findings import Findings, selected
from lacli.checks.guarded import grams
from lacli.checks.scaling import column_exponents, peak, scale_for, shifted, times

#: LAPACK's test suite passes ratios below this.
THRESHOLD = 30.0


class Evidence(Findings):
    """A block of finite inputs and factors, in double precision. Its scores are test ratios.

    A rule starts with `about(A)`, which scales each A to about 1 by a power of two. Factors that
    scale with A are taken by `scaled`, the others by `get`; both give None if the result lacks it.
    """

    #: What `about` multiplied each matrix by.
    scale: Array
    #: max(m, n)·eps: the error that a ratio of 1 stands for in a unitary factor.
    rounding: float = 0.0
    #: max(m, n)·eps·‖A‖: the same in the scaled A.
    unit: Array

    def __init__(
        self,
        inputs: Sequence[Array],
        factors: Arrays,
        info: Array,
        dtype: np.dtype[Any],
        conventions: bool,
    ) -> None:
        super().__init__(len(info))
        #: As the rule's `meant` gives them.
        self.inputs = inputs
        self.factors = factors
        self.info = info
        self.dtype = dtype
        self.eps = float(np.finfo(dtype).eps)
        self.tiny = float(np.finfo(dtype).tiny)
        #: log₂ of the first number that overflows.
        self.range_bits = int(np.finfo(dtype).maxexp)
        #: Whether to demand lacli's choices where mathematics leaves one, such as signs.
        self.conventions = conventions

    def about(self, a: Array, terms: int | None = None) -> Array:
        """Makes `a` the matrix that ratios are relative to, and returns it scaled. `terms` takes
        the place of max(m, n)."""
        self.scale = scale_for(peak(a), self.tiny)
        a = times(a, self.scale)
        self.rounding = (terms or max(*a.shape[1:], 1)) * self.eps
        # Below the smallest normal number, errors are absolute.
        self.unit = self.rounding * np.maximum(norm(a), self.tiny * self.scale)
        return a

    def part(self, mask: Array) -> "Evidence":
        """Some of the matrices, for a test that the others do not need. `include` takes it back."""
        inputs = [selected(x, mask) for x in self.inputs]
        factors = {name: selected(x, mask) for name, x in self.factors.items()}
        part = Evidence(inputs, factors, self.info[mask], self.dtype, self.conventions)
        part.rounding = self.rounding
        return part

    def get(self, name: str) -> Array | None:
        return self.factors.get(name)

    def scaled(self, name: str) -> Array | None:
        return times(self.factors[name], self.scale) if name in self.factors else None

    def permutation(self) -> Array | None:
        """The factor `permutation`, tested, and safe to index with even if it is none."""
        indices = self.get("permutation")
        if indices is None:
            return None
        self.require("permutation", is_permutation(indices))
        return np.asarray(indices % max(indices.shape[1], 1))

    def refute(self) -> None:
        """No input can give these info codes."""
        self.require("info", np.zeros(self.count, dtype=bool))

    def unconverged(self, limit: int, work: Array | None = None) -> None:
        """Info counts up to `limit` values that an iteration did not find. Only a matrix that needs
        no iteration can refute that: one whose `work`, by default all of A, is diagonal."""
        work = self.inputs[0] if work is None else work
        self.require("info", (self.info <= limit) & not_diagonal(work))

    def small(self, test: str, difference: Array) -> None:
        """‖difference‖ / (max(m, n)·eps·‖A‖)."""
        self.score(test, norm(difference) / self.unit)

    def agree(self, test: str, first: Array, second: Array) -> None:
        """`small`, for two computations of the same values: each has an error of its own."""
        self.small(test, (first - second) / 2)

    def small_square(self, test: str, difference: Array, a: Array) -> None:
        """`small`, for a difference of terms that are quadratic in A."""
        self.score(test, norm(difference) / (self.unit * np.maximum(frobenius(a), self.unit)))

    def same_gram(self, test: str, x: Array, a: Array) -> None:
        """XᴴX = AᴴA: X is A up to a unitary factor, or a permutation, on the left."""
        self.small_square(test, np.subtract(*grams(x, a)), a)

    def unitary(self, name: str, q: Array) -> None:
        """‖I − QᴴQ‖ / (max(m, n)·eps)."""
        self.score(f"{name} unitary", norm(gram(q) - np.eye(q.shape[2])) / self.rounding)

    def zero_below(self, name: str, offset: int = 0) -> None:
        """The factor, if the result has it, is zero below this diagonal."""
        if name in self.factors:
            shape = "Hessenberg" if offset else "triangular"
            self.require(f"{name} {shape}", np.tril(self.factors[name], offset - 1) == 0)

    def exactly_hermitian(self, name: str, where: Array | bool = True) -> None:
        """A promise of lacli's. Another program's result need only be right."""
        if self.conventions:
            x = self.factors[name]
            self.require(f"{name} Hermitian", everywhere(x == adjoint(x)) | ~np.asarray(where))

    def signs(self, name: str) -> None:
        """In each column, the first entry within 0.1% of the largest is real and positive."""
        vectors = self.get(name)
        if vectors is None or not self.conventions or not vectors.size:
            return
        holds = self._leads_are_positive(vectors, 0.999)
        # An entry on the very edge of the 0.1% may have been rounded to either side of it.
        for edge in (0.999 - 8 * self.eps, 0.999 + 8 * self.eps):
            doubtful = ~everywhere(holds)
            holds[doubtful] |= self._leads_are_positive(vectors[doubtful], edge)
        self.require(f"signs of {name}", holds)

    def _leads_are_positive(self, vectors: Array, fraction: float) -> Array:
        rows = np.ascontiguousarray(vectors.swapaxes(0, 1))
        magnitudes = np.abs(rows)
        first = (magnitudes >= fraction * magnitudes.max(axis=0)).argmax(axis=0)
        lead = np.take_along_axis(rows, first[None], axis=0)[0]
        return np.asarray(np.abs(lead.imag) < 4 * self.eps * lead.real)

    def solves(
        self,
        a: Array,
        x: Array,
        b: Array,
        alpha: complex = 1,
        product: Callable[[Array, Array], Array] = np.matmul,
        terms: int | None = None,
    ) -> None:
        """‖A x − α b‖ / (max(m, n)·eps·‖A‖·‖x‖) for each column. Takes the place of `about`."""
        a = self.about(a, terms)
        # A and each column of X have a scale of their own, and their product may be out of range.
        of_x = -column_exponents(x, self.tiny)
        of_alpha = np.frexp(max(abs(alpha.real), abs(alpha.imag)))[1]
        of_b = of_x + each(np.frexp(self.scale)[1] - 1, x) + of_alpha
        x = shifted(x, of_x)
        if alpha:
            mantissa = shifted(np.asarray(alpha if alpha.imag else alpha.real), -of_alpha)
            b = shifted(b, of_b) * mantissa
            spacing_of_b = np.ldexp(self.rounding * self.tiny, of_b[:, 0])
        else:
            b = spacing_of_b = np.zeros(())
        allowed = self.unit[:, None] * np.maximum(column_sums(x), 0.5) + spacing_of_b
        self.score("residual", column_sums(product(a, x) - b) / allowed)
