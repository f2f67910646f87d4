"""Equations that are linear in a matrix X. They are judged by their residual, as systems are."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import adjoint, each, everywhere, frobenius, not_diagonal
from lacli.checks.evidence import THRESHOLD, Evidence
from lacli.checks.excuse import ill_conditioned
from lacli.checks.mathematics import forward, overflow
from lacli.checks.mathematics.operators import OneSided, Operator, TwoSided
from lacli.checks.pair import Pair
from lacli.checks.rule import Rule
from lacli.checks.scaling import peak, shifted
from lacli.operations.equations import INFO_NOT_UNIQUE, Lyapunov, MatrixEquation, Sylvester

Equation = TypeVar("Equation", bound=MatrixEquation)


class EquationRule(Rule[Equation]):
    excuse = ill_conditioned("the equation is too near to singular for the results to agree", "x")

    @abstractmethod
    def operator(self, inputs: Sequence[Array], tiny: float) -> Operator:
        """What takes X to the last input."""

    def test_factors(self, e: Evidence) -> None:
        x, c = e.factors["x"], e.inputs[-1]
        if not x.size:
            return
        operator = self._about(e)
        of_x = np.frexp(np.maximum(peak(x), e.tiny))[1]
        x, c = shifted(x, each(-of_x, x)), shifted(c, each(-of_x - operator.exponent, c))
        error = frobenius(operator.applied(x) - c)
        allowed = e.rounding * operator.size * np.maximum(frobenius(x), np.ldexp(e.tiny, -of_x))
        e.score("residual", error / allowed)

        gap = operator.gaps.min(axis=(1, 2))
        e.require("info", (gap > 0) | ~operator.has_exact_gaps)
        # An X so large that its rounding hides C would pass for any C.
        least = np.maximum(frobenius(c), operator.size * np.ldexp(e.tiny, -of_x))
        hidden = forward.verdict(error / least, allowed / least, e.eps).blurred
        singular = hidden | (gap <= e.rounding * operator.size)
        reason = "x, as the equation is singular to working precision"
        e.leave_undecided(reason, singular & (error < THRESHOLD * allowed))

    def test_failure(self, e: Evidence) -> None:
        if not e.inputs[-1].size:
            e.refute()
            return
        clash = e.info == INFO_NOT_UNIQUE
        iterates = np.any([not_diagonal(x) for x in e.inputs[:-1]], axis=0)
        e.require("info", clash | ((e.info == 1) & iterates))
        operator = self._about(e)
        e.score("info", np.where(clash, operator.to_singular() / e.rounding, 0))

    def reach(self, e: Evidence) -> Array:
        c = e.inputs[-1]
        if not c.size:
            return overflow.never(e)
        operator = self._about(e)
        least = np.maximum(operator.least_gain() - THRESHOLD * e.rounding * operator.size, 0)
        of_c = overflow.of_entries(c) + np.log2(2 * c[0].size) / 2
        return np.where(peak(c) > 0, of_c - np.log2(least) - operator.exponent, -np.inf)

    def compare(self, pair: Pair[Equation]) -> None:
        pair.same_entries("x")

    def _about(self, e: Evidence) -> Operator:
        e.rounding = max(e.inputs[-1].shape[1:]) * e.eps
        return self.operator(e.inputs, e.tiny)


class SylvesterRule(EquationRule[Sylvester]):
    def operator(self, inputs: Sequence[Array], tiny: float) -> Operator:
        return OneSided(inputs[0], inputs[1], tiny)


class LyapunovRule(EquationRule[Lyapunov]):
    def operator(self, inputs: Sequence[Array], tiny: float) -> Operator:
        return TwoSided(inputs[0]) if self.operation.discrete else OneSided(inputs[0], None, tiny)

    def test_factors(self, e: Evidence) -> None:
        q = e.inputs[1]
        e.exactly_hermitian("x", where=everywhere(q == adjoint(q)))
        super().test_factors(e)
