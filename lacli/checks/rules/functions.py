"""Functions of a square matrix. A right result is within rounding times the condition number."""

from abc import abstractmethod
from typing import TypeVar

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import anywhere, diagonal, each, frobenius, hermitian, not_diagonal
from lacli.checks.evidence import THRESHOLD, Evidence
from lacli.checks.excuse import Excuse, ill_conditioned
from lacli.checks.guarded import tamed
from lacli.checks.mathematics import nearness, principal, references, spectral_function
from lacli.checks.mathematics.spectral_function import Logarithmic, Spectrum
from lacli.checks.mathematics.triangular_form import is_triangular
from lacli.checks.mathematics.wide import Wide
from lacli.checks.pair import Pair
from lacli.checks.rule import Rule
from lacli.checks.scaling import peak
from lacli.operations.functions import (
    INFO_NEGATIVE_EIGENVALUE,
    INFO_ZERO_EIGENVALUE,
    Expm,
    Logm,
    MatrixFunction,
    Powm,
    Sqrtm,
)

Function = TypeVar("Function", bound=MatrixFunction)
Power = TypeVar("Power", Logm, Sqrtm, Powm)


class FunctionRule(Rule[Function]):
    @property
    def name(self) -> str:
        return self.operation.array_names[0]

    def meant(self, inputs: list[Array]) -> list[Array]:
        return [hermitian(inputs[0], self.operation.uplo)] if self.operation.hermitian else inputs

    def test_factors(self, e: Evidence) -> None:
        if e.about(e.inputs[0]).size:
            test = self.test_hermitian if self.operation.hermitian else self.test_general
            test(e)
            if not self.operation.hermitian:
                self._excuse_flushed_entries(e)

    def _excuse_flushed_entries(self, e: Evidence) -> None:
        """The references scale A to about 1. What that flushes, a huge entry may make count."""
        sizes, top = np.abs(e.inputs[0]), peak(e.inputs[0])
        lost = (top > 2.0**64) & anywhere((sizes > 0) & (sizes < each(top * 2.0**-1000, sizes)))
        if lost.any() and self.name in e.scores:
            e.scores[self.name] = np.where(lost, 0, e.scores[self.name])
            e.leave_undecided(f"the {self.name}, since the entries span too wide a range", lost)

    @abstractmethod
    def test_hermitian(self, e: Evidence) -> None: ...

    @abstractmethod
    def test_general(self, e: Evidence) -> None: ...

    def compare(self, pair: Pair[Function]) -> None:
        pair.same_entries(self.name)

    @property
    def excuse(self) -> Excuse:
        reason = f"the {self.operation.noun} is too ill-conditioned for the results to agree"
        return ill_conditioned(reason, self.name)


class ExpmRule(FunctionRule[Expm]):
    def test_hermitian(self, e: Evidence) -> None:
        t = self.operation.scale
        e.exactly_hermitian(self.name, where=not t.imag)
        f, x = spectral_function.exponential(t), e.factors[self.name]
        Spectrum(e, None).judge(f, x, e.tiny, real=False).report(e, self.name, f"the {self.name}")

    def test_general(self, e: Evidence) -> None:
        reference = references.of_exponential(e, e.inputs[0], self.operation.scale)
        reference.judge(e, e.factors[self.name]).report(e, self.name, f"the {self.name}")

    def test_failure(self, e: Evidence) -> None:
        e.unconverged(1 if self.operation.hermitian else 0)

    def reach(self, e: Evidence) -> Array:
        e.about(e.inputs[0])
        if self.operation.hermitian:
            return Spectrum(e, None).reach(spectral_function.exponential(self.operation.scale))
        return references.of_exponential(e, e.inputs[0], self.operation.scale).reach(e)


class PowerRule(FunctionRule[Power]):
    """Powers, and the logarithm, which has the cut of a fractional power and the pole of a
    negative one."""

    @property
    @abstractmethod
    def power(self) -> float | None:
        """None for the logarithm."""

    @property
    def whole(self) -> int | None:
        """The power, if it is whole."""
        return None if self.power is None or self.power % 1 else int(self.power)

    @property
    def has_pole(self) -> bool:
        return self.power is None or self.power < 0

    @property
    def of_eigenvalues(self) -> Logarithmic:
        if self.power is None:
            return spectral_function.logarithm
        return spectral_function.power(self.power)

    def test_hermitian(self, e: Evidence) -> None:
        a, x, floor = e.inputs[0], e.factors[self.name], self.operation.floor
        spectrum = Spectrum(e, floor)
        least, unit = spectrum.values[:, 0], spectrum.unit
        real = self.whole is None and np.isrealobj(x) and np.isrealobj(a)
        if real:
            e.score("info", -least / unit)
        if self.has_pole:
            exact = diagonal(a).real if floor is None else np.maximum(diagonal(a).real, floor)
            e.require("info", not_diagonal(a) | ~anywhere(exact == 0))
        e.exactly_hermitian(self.name, (least >= -unit) | real | (self.whole is not None))
        least_size = 1.0 if self.power is None else e.tiny
        found = spectrum.judge(self.of_eigenvalues, x, least_size, real)
        found.report(e, self.name, f"the {self.name}")
        if self.power == 0.5:
            # This stays sharp for a singular matrix, whose root has only half of its digits.
            raised = spectrum.raised_matrix()
            comparable = (peak(raised) >= peak(a) / 2) & np.isfinite(peak(raised))
            e.score("residual", np.where(comparable, principal.root_residual(e, raised, x)[0], 0))

    def test_general(self, e: Evidence) -> None:
        a, x, power = e.inputs[0], e.factors[self.name], self.whole
        if power is None:
            principal.test(e, self.name, self.power)
            return
        reference = references.of_whole_power(e, a, power)
        reference.judge(e, x).report(e, self.name, f"the {self.name}")
        if power < 0:
            e.require("info", ~(is_triangular(a) & anywhere(diagonal(a) == 0)))
        elif 0 < THRESHOLD * e.rounding * power < 1:
            # Even where the power cancels to nothing, its error is small beside ‖A‖ᵖ.
            size = np.maximum(float(power) * Wide.of(a).bits, np.log2(e.tiny))
            error = np.exp2(Wide.of(x).minus(reference.value).bits - size)
            e.score(self.name, error / (e.rounding * power))

    def test_failure(self, e: Evidence) -> None:
        a = e.about(e.inputs[0])
        if not a.size:
            e.refute()
            return
        negative, zero = e.info == INFO_NEGATIVE_EIGENVALUE, e.info == INFO_ZERO_EIGENVALUE
        iterates = not_diagonal(a) & (self.operation.hermitian or self.whole is None)
        has_cut = self.whole is None and e.dtype.kind != "c"
        e.require("info", ((e.info == 1) & iterates) | (negative & has_cut) | zero)
        measure = self._hermitian_claims if self.operation.hermitian else self._general_claims
        e.score("info", np.select([negative, zero], measure(e, a)))

    def _hermitian_claims(self, e: Evidence, a: Array) -> list[Array]:
        """How many times rounding A is from a negative eigenvalue, and from a harmful zero."""
        floor, never = self.operation.floor, np.full(e.count, np.inf)
        spectrum = Spectrum(e, floor)
        w = spectrum.values / spectrum.unit[:, None]
        may_be_negative, may_be_zero = floor is None or floor < 0, floor is None or floor < e.tiny
        return [
            w[:, 0] if may_be_negative else never,
            np.abs(w).min(axis=1) if may_be_zero and self.has_pole else never,
        ]

    def _general_claims(self, e: Evidence, a: Array) -> list[Array]:
        to_negative = to_zero = np.full(e.count, np.inf)
        if self.whole is None:
            to_negative = nearness.to_negative_axis(a, np.linalg.eigvals(tamed(a))).min(axis=1)
        if self.has_pole:
            to_zero = nearness.to_singular(a)
        elif self.whole is None:
            to_zero = np.where(not_diagonal(a), nearness.to_defective_zero(a), np.inf)
        unit = np.maximum(e.unit, e.rounding * frobenius(a))
        return [to_negative / unit, to_zero / unit]

    def reach(self, e: Evidence) -> Array:
        a = e.about(e.inputs[0])
        if self.operation.hermitian:
            return Spectrum(e, self.operation.floor).reach(self.of_eigenvalues)
        if self.whole is None:
            reference = references.Branched(e, e.inputs[0], self.power).principal()
        else:
            reference = references.of_whole_power(e, e.inputs[0], self.whole)
        # Beside a matrix that has no such function, there is no bound on it.
        _, to_zero = self._general_claims(e, a)
        reach = np.where(peak(a) > 0, reference.reach(e) + 1, -np.inf)
        return np.where(to_zero < THRESHOLD, np.inf, reach)


class LogmRule(PowerRule[Logm]):
    power = None


class SqrtmRule(PowerRule[Sqrtm]):
    power = 0.5


class PowmRule(PowerRule[Powm]):
    @property
    def power(self) -> float:
        return self.operation.power
