"""det A = sign · exp(logabsdet)."""

from collections.abc import Sequence

import numpy as np

from lacli.arrays import Array, Shape
from lacli.checks.arithmetic import Arrays, widened
from lacli.checks.evidence import THRESHOLD, Evidence
from lacli.checks.excuse import Excuse, Witness, on_the_edge
from lacli.checks.guarded import reciprocal_condition, singular_values, tamed
from lacli.checks.mathematics import condition, overflow
from lacli.checks.pair import Pair
from lacli.checks.rule import Rule
from lacli.checks.scaling import with_unit_columns
from lacli.operations.systems import Logdet

#: Stands for a `logabsdet` of -inf, the one infinity that a result may hold.
_LOG_OF_ZERO = -1e300


class LogdetRule(Rule[Logdet]):
    # The determinant is held as its logarithm.
    reach = staticmethod(overflow.never)

    def finite_form(self, arrays: Arrays) -> Arrays:
        if (size := arrays.get("logabsdet")) is None:
            return arrays
        return {**arrays, "logabsdet": np.where(size == -np.inf, _LOG_OF_ZERO, widened(size))}

    def implied_info(self, arrays: Arrays, stated: Array | int = 0) -> Array | None:
        """The arrays do not show which pivot is zero."""
        zero = _is_zero(arrays)
        return None if zero is None else np.where(zero, np.maximum(stated, 1), 0)

    def test_factors(self, e: Evidence) -> None:
        """An error E moves log det A by tr(A⁻¹ E). Pivoting is blind to the scale of a column."""
        a, exponents = with_unit_columns(e.inputs[0])
        sign, size = e.get("sign"), e.get("logabsdet")
        zero = _is_zero(e.factors)
        assert zero is not None
        e.require("info", zero == (e.info > 0) if e.conventions else zero | (e.info == 0))
        if (unclaimed := zero & (e.info == 0)).any():
            condition.singular(e, a, unclaimed)

        true_sign, true_size = np.linalg.slogdet(tamed(a))
        true_size = true_size + np.log(2) * exponents.sum(axis=1)
        unit = max(a.shape[1], 1) * e.eps / reciprocal_condition(a)
        blurred = ~zero & (THRESHOLD * unit > 1)
        reason = "the determinant of a matrix that is singular to working precision"
        e.leave_undecided(reason, blurred)
        testable = ~zero & ~blurred
        if sign is not None:
            e.score("sign", np.abs(np.abs(sign) - ~zero) / e.eps)
            e.score("sign", np.where(testable, np.abs(sign - true_sign) / unit, 0))
        if size is not None:
            ratio = np.abs(size - true_size) / (unit + e.eps * np.abs(true_size))
            e.score("logabsdet", np.where(testable, ratio, 0))

    def test_failure(self, e: Evidence) -> None:
        condition.singular(e, with_unit_columns(e.inputs[0])[0])

    def compare(self, pair: Pair[Logdet]) -> None:
        """A difference of logarithms is a relative one of the determinants."""
        if pair.has("sign"):
            first, second = pair.get("sign")
            pair.score("sign", np.abs(first - second))
        if pair.has("logabsdet"):
            first, second = pair.get("logabsdet")
            pair.require("logabsdet", (first == _LOG_OF_ZERO) == (second == _LOG_OF_ZERO))
            pair.score("logabsdet", np.abs(first - second) / np.maximum(np.abs(first), 1))

    @property
    def excuse(self) -> Excuse:
        reason = "the matrix is too near to singular for the determinants to agree"
        return Excuse(reason, ("info", "sign", "logabsdet"), _within_rounding, self._one_is_zero)

    def _one_is_zero(self, witnesses: Sequence[Witness], shape: Shape | None) -> Array:
        """Each with the code that goes with it."""
        zeros, holds = [], np.asarray(True)
        for _, outputs, _ in witnesses:
            if (zero := _is_zero(self.finite_form(outputs))) is None:
                return np.asarray(False)
            zeros.append(zero)
            info = outputs.get("info", zero)
            holds = holds & np.where(zero, info > 0, info == 0)
        return np.asarray(holds & (zeros[0] != zeros[1]))


def _is_zero(arrays: Arrays) -> Array | None:
    if "logabsdet" in arrays:
        return np.asarray(arrays["logabsdet"] == _LOG_OF_ZERO)
    return arrays["sign"] == 0 if "sign" in arrays else None


def _within_rounding(witnesses: Sequence[Witness], inputs: Sequence[Array]) -> Array:
    """|det A| is the product of the singular values, and rounding moves each by the same amount."""
    a, exponents = with_unit_columns(inputs[0])
    s, offset = singular_values(a), np.log(2) * exponents.sum(axis=1)
    holds = on_the_edge(witnesses, inputs)
    for _, outputs, dtype in witnesses:
        if "logabsdet" in outputs:
            eps = np.finfo(dtype).eps
            shift = THRESHOLD * a.shape[1] * eps * s[:, :1]
            low, high = (np.log(np.maximum(s + d, 0)).sum(axis=1) + offset for d in (-shift, shift))
            size, last_digit = outputs["logabsdet"], THRESHOLD * eps * np.abs(high)
            holds &= (size >= low - last_digit) & (size <= high + last_digit)
    return holds
