"""A result against another evaluation of the same function, with an allowance for its condition."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import adjoint, each, frobenius
from lacli.checks.evidence import THRESHOLD, Evidence
from lacli.checks.mathematics.eigenvalues import SETTLED
from lacli.checks.mathematics.wide import Wide
from lacli.checks.scaling import near_one

#: Gives the function of some scaled matrices, which stand in for these rows of the block.
Function = Callable[[Array, Array], Wide]

#: A trial change is this many times rounding, to stand out from the error of evaluating it.
_STRIDE = 4
_TRIALS = 3
#: The usual Padé approximants, SciPy's among them, lose this much more on tame matrices.
_LOSS_OF_OTHERS = 16
#: A result that is further off than this is not called checked, whatever the condition.
_FEW_DIGITS = 0.01


class Verdict(NamedTuple):
    ratio: Array
    #: The matrices that pass only because rounding could do anything to them.
    blurred: Array

    def report(self, e: Evidence, test: str, subject: str) -> None:
        e.score(test, self.ratio)
        e.leave_undecided(f"{subject}, which is too ill-conditioned to test", self.blurred)


def verdict(error: Array, allowed: Array, eps: float) -> Verdict:
    """Both are relative to the true result. An allowance as large as that is no bound any more,
    but a result that agrees to half of its digits has not needed it."""
    hopeless = ~(THRESHOLD * allowed < 1)
    ratio = np.where(hopeless, 0, error / allowed)
    agrees = error <= np.where(hopeless, np.sqrt(eps), _FEW_DIGITS)
    return Verdict(ratio, (ratio < THRESHOLD) & ~agrees)


class Reference(NamedTuple):
    """The function of a block of scaled matrices."""

    a: Array
    function: Function
    value: Wide
    #: A lower bound on the relative condition number. It settles most matrices.
    least_condition: Array
    #: Errors are relative to the value, or to this if that is more.
    least_size: float
    #: How many times the effect of a trial change a right result may be off.
    leeway: Array | float = 1.0

    def judge(self, e: Evidence, result: Array) -> Verdict:
        bits = self.value.bits
        size = np.maximum(bits, np.log2(self.least_size))
        error = np.exp2(Wide.of(result).minus(self.value).bits - size)
        allowed = e.rounding * (1 + self.least_condition * np.exp2(bits - size))
        allowed *= 1 if e.conventions else _LOSS_OF_OTHERS
        rows = np.flatnonzero((error > SETTLED * allowed) & (THRESHOLD * allowed < 1))
        if rows.size:
            leeway = np.broadcast_to(self.leeway, len(result))[rows]
            effect = self._effect(e.rounding, rows)
            # A value that underflows can be swamped by rounding while the allowance stays small.
            # The effect is then far from linear, and is measured at the whole threshold.
            swamped = (effect + np.log2(THRESHOLD) > bits[rows]) & (bits < size)[rows]
            if swamped.any():
                effect[swamped] = self._effect(THRESHOLD * e.rounding, rows[swamped])
            allowed[rows] += leeway * np.exp2(effect - size[rows])
        return verdict(error, allowed, e.eps)

    def reach(self, e: Evidence) -> Array:
        """log₂ of the largest number on the way, for A and for some matrices within rounding:
        multiples of A, shifts of it, and the changes that `_effect` would try."""
        reach, rows = self.value.reach, np.arange(len(self.a))
        step = each(THRESHOLD * e.rounding * frobenius(self.a), self.a)
        directions = [self.a, np.eye(self.a.shape[1])[None], _any_direction(self.a)]
        for trial in range(2 + _TRIALS):
            for sign in (1, -1):
                changed = self.function(self.a + sign * step * _normalized(directions[trial]), rows)
                reach = np.maximum(reach, changed.reach)
            if trial >= 2:
                directions.append(adjoint(changed.minus(self.value).mantissa))
        return reach

    def _effect(self, rounding: float, rows: Array) -> Array:
        """log₂ of the most that rounding A does to the value. The derivative L of a matrix function
        has the adjoint W ↦ L(Wᴴ)ᴴ, so taking each effect's adjoint as the next change is the power
        method for ‖L‖."""
        a, value = self.a[rows], self.value.at(rows)
        step = each(_STRIDE * rounding * frobenius(a), a)
        direction, most = _any_direction(a), np.full(len(a), -np.inf)
        for _ in range(_TRIALS):
            effect = self.function(a + step * _normalized(direction), rows).minus(value)
            most = np.maximum(most, effect.bits)
            direction = adjoint(effect.mantissa)
        return np.asarray(most - np.log2(_STRIDE))


def _any_direction(a: Array) -> Array:
    """The same for every matrix, so that a verdict does not depend on the block."""
    return np.random.default_rng(0).standard_normal((1, *a.shape[1:]))


def _normalized(x: Array) -> Array:
    x = near_one(x)
    return np.asarray(np.nan_to_num(x / each(frobenius(x), x), posinf=0, neginf=0))
