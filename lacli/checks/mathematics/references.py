"""The `Reference` for each function of a general matrix."""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import diagonal, frobenius
from lacli.checks.evidence import Evidence
from lacli.checks.mathematics import branches, squaring
from lacli.checks.mathematics.forward import Reference
from lacli.checks.mathematics.triangular_form import triangularized
from lacli.checks.mathematics.wide import Wide
from lacli.checks.scaling import split

#: An eigenvalue within this many times rounding of zero may have been taken for zero.
_ZERO_WIDTH = 16


def of_exponential(e: Evidence, a: Array, t: complex = 1) -> Reference:
    a, exponent = split(a)
    factor, of_factor = split(np.full((1, 1, 1), t if t.imag else t.real))
    a, exponent = a * factor, exponent + of_factor

    def function(x: Array, rows: Array) -> Wide:
        return squaring.exponential(x, exponent[rows])

    # Adding h I to A multiplies the exponential by exp(h).
    condition = np.ldexp(frobenius(a) / np.sqrt(a.shape[1]), exponent)
    return Reference(a, function, squaring.exponential(a, exponent), condition, e.tiny)


def of_whole_power(e: Evidence, a: Array, power: int) -> Reference:
    a, exponent = split(a)

    def function(x: Array, rows: Array) -> Wide:
        return squaring.whole_power(x, exponent[rows], power)

    condition = np.full(len(a), float(abs(power)))
    return Reference(a, function, squaring.whole_power(a, exponent, power), condition, e.tiny)


class Branched:
    """The logarithm, if `power` is None, or a fractional power, of matrices that are not zero."""

    def __init__(self, e: Evidence, a: Array, power: float | None) -> None:
        self._e, self._power = e, power
        self.a, self._exponent = split(a)
        #: The size of rounding in the scaled A.
        self.unit = e.rounding * frobenius(self.a)
        self._q, self._t = self._form(self.a, self.unit)
        self.eigenvalues = diagonal(self._t)

    def principal(self) -> Reference:
        """An eigenvalue on the negative axis, to within rounding, has the argument +π."""
        w = self.eigenvalues
        return self.turned(above=(w.real < 0) & (np.abs(w.imag) <= 2 * self.unit[:, None]))

    def turned(self, above: Array | bool = False, below: Array | bool = False) -> Reference:
        power, turn = self._power, branches.turn_for(self.eigenvalues, above, below)

        def function(x: Array, rows: Array) -> Wide:
            # Zeros are raised further than in the value, which shows what raising them does.
            q, t = self._form(x, _ZERO_WIDTH * self.unit[rows])
            return branches.on_branch(q, t, self._exponent[rows], power, turn[rows])

        value = branches.on_branch(self._q, self._t, self._exponent, power, turn)
        if power is None:
            return Reference(self.a, function, value, np.zeros(len(turn)), 1.0)
        # The power is rounded too, which changes λᵖ by eps · |log λᵖ|.
        condition = abs(power) + np.minimum(np.abs(value.bits), self._e.range_bits) / len(self.a[0])
        # From 0 to a rounding error, a small power rises by more than it does from there on.
        at_zero = np.abs(self.eigenvalues).min(axis=1) <= _ZERO_WIDTH * self.unit
        leeway = np.where(at_zero, max(1 / power, 1), 1)
        return Reference(self.a, function, value, condition, self._e.tiny, leeway)

    def _form(self, a: Array, zero: Array) -> tuple[Array, Array]:
        """A positive power goes by way of the logarithm, so eigenvalues are raised to `zero`."""
        q, t = triangularized(a)
        if self._power is not None and self._power > 0:
            n, w, least = a.shape[1], diagonal(t), zero[:, None]
            t[:, range(n), range(n)] = np.where(np.abs(w) < least, least, w)
        return q, t
