"""A = L Lᴴ, and the change of L when v vᴴ is added to A or taken from it."""

from typing import TypeVar

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import adjoint, diagonal, frobenius, hermitian
from lacli.checks.evidence import Evidence
from lacli.checks.excuse import ON_THE_EDGE
from lacli.checks.guarded import grams
from lacli.checks.mathematics import condition, minors, overflow
from lacli.checks.pair import Pair
from lacli.checks.rule import Rule
from lacli.checks.scaling import times
from lacli.operations.triangular import Cholesky, CholeskyUpdate

OnFactor = TypeVar("OnFactor", Cholesky, CholeskyUpdate)


class FactorRule(Rule[OnFactor]):
    """The result is a Cholesky factor."""

    excuse = ON_THE_EDGE

    def compare(self, pair: Pair[OnFactor]) -> None:
        if not pair.has("factor"):
            return
        us = [
            factor if side.operation.uplo == "upper" else adjoint(factor)
            for side, factor in zip(pair.sides, pair.scaled("factor"), strict=True)
        ]
        pair.same_zeros("factor", us)
        pair.same_product(grams(*us), us, "a nearly singular matrix")

    def _lower(self, factor: Array) -> Array:
        return adjoint(factor) if self.operation.uplo == "upper" else factor

    def _tested_factor(self, e: Evidence) -> Array:
        l = self._lower(e.factors["factor"])
        e.require("factor triangular", np.triu(l, 1) == 0)
        e.require("diagonal positive", (diagonal(l).real > 0) & (diagonal(l).imag == 0))
        return l


class CholeskyRule(FactorRule[Cholesky]):
    # The factor has the size of √A.
    reach = staticmethod(overflow.never)

    def meant(self, inputs: list[Array]) -> list[Array]:
        return [hermitian(inputs[0], self.operation.uplo)]

    def test_factors(self, e: Evidence) -> None:
        condition.rcond(e, e.inputs[0])
        a = e.about(e.inputs[0])
        if "factor" in e.factors:
            l = times(self._tested_factor(e), np.sqrt(e.scale))
            e.small("residual", a - l @ adjoint(l))

    def test_failure(self, e: Evidence) -> None:
        minors.first_fails(e, e.inputs[0], e.info)


class CholeskyUpdateRule(FactorRule[CholeskyUpdate]):
    reach = staticmethod(overflow.of_norm)

    def meant(self, inputs: list[Array]) -> list[Array]:
        """[L v]. A downdate cancels, so errors are relative to this, and not to the result."""
        factor, v = inputs
        return [np.concatenate([self._lower(factor), v[:, :, None]], axis=2)]

    def test_factors(self, e: Evidence) -> None:
        both = e.about(e.inputs[0])
        l = times(self._tested_factor(e), e.scale)
        e.small_square("residual", self._changed(both) - l @ adjoint(l), both)

    def test_failure(self, e: Evidence) -> None:
        both = e.about(e.inputs[0])
        e.require("info", e.info <= both.shape[1])
        unit = np.maximum(e.unit * np.maximum(frobenius(both), e.unit), np.finfo(float).tiny)
        e.score("info", minors.failure_error(self._changed(both), e.info) / unit)

    def _changed(self, both: Array) -> Array:
        """L Lᴴ ± v vᴴ."""
        signs = np.append(np.ones(both.shape[1]), -1 if self.operation.downdate else 1)
        return np.asarray(both * signs @ adjoint(both))
