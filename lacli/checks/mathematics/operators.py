"""The linear maps of matrix equations, scaled to about 1, and how near to singular they are."""

from abc import ABC, abstractmethod

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import adjoint, each, frobenius
from lacli.checks.guarded import singular_values, tamed
from lacli.checks.mathematics import nearness
from lacli.checks.mathematics.triangular_form import is_triangular
from lacli.checks.scaling import peak, shifted

#: Where two eigenvalues may meet, as fractions of the way from one to the other.
_MEETING_POINTS = (0, 0.25, 0.5, 0.75, 1)


class Operator(ABC):
    """A map of X that multiplies it by A from the left and by B from the right."""

    #: The map is this many powers of two times the scaled one, which all else is about.
    exponent: Array
    #: A bound on the norm.
    size: Array
    #: The moduli of the eigenvalues: one for each pair of an eigenvalue of A and one of B.
    gaps: Array

    def __init__(self, a: Array, b: Array | None) -> None:
        """Without B, it is Aᴴ."""
        self._a, self._b = a, adjoint(a) if b is None else b
        self._of_a = np.linalg.eigvals(tamed(a))
        self._of_b = self._of_a.conj() if b is None else np.linalg.eigvals(tamed(b))
        #: Whether the eigenvalues are entries of the input, to which no rounding has happened.
        self.has_exact_gaps = _shows_eigenvalues(a) & (b is None or _shows_eigenvalues(b))

    @abstractmethod
    def applied(self, x: Array) -> Array: ...

    @abstractmethod
    def to_singular(self) -> Array:
        """The relative change to A and B that makes two eigenvalues clash."""

    def least_gain(self) -> Array:
        """A lower bound on the least singular value. Eigenvectors make the map diagonal."""
        gain = self.gaps.min(axis=(1, 2))
        for x in (self._a, self._b):
            s = singular_values(np.linalg.eig(tamed(x)).eigenvectors)
            gain = gain * s[:, -1] / s[:, 0]
        return np.asarray(gain)

    def _to_eigenvalues(self, of_a: Array, of_b: Array) -> Array:
        changes = nearness.to_eigenvalue(self._a, of_a), nearness.to_eigenvalue(self._b, of_b)
        return np.asarray(np.maximum(*changes))


class OneSided(Operator):
    """A X + X B."""

    def __init__(self, a: Array, b: Array | None, tiny: float) -> None:
        peaks = peak(a) if b is None else np.maximum(peak(a), peak(b))
        self.exponent = np.frexp(np.maximum(peaks, tiny))[1]
        down = each(-self.exponent, a)
        super().__init__(shifted(a, down), None if b is None else shifted(b, down))
        self.size = np.maximum(frobenius(self._a) + frobenius(self._b), 0.5)
        self.gaps = np.abs(self._of_a[:, :, None] + self._of_b[:, None, :])

    def applied(self, x: Array) -> Array:
        return np.asarray(self._a @ x + x @ self._b)

    def to_singular(self) -> Array:
        pairs = nearness.likeliest_pairs(self._of_a, self._of_b, self.gaps)
        points = [(1 - t) * first - t * second for first, second in pairs for t in _MEETING_POINTS]
        return np.asarray(np.min([self._to_eigenvalues(z, -z) for z in points], axis=0) / self.size)


class TwoSided(Operator):
    """X − A X Aᴴ."""

    def __init__(self, a: Array) -> None:
        of_a = np.maximum(np.frexp(peak(a))[1], 0)
        super().__init__(shifted(a, each(-of_a, a)), None)
        self.exponent = 2 * of_a
        self._one = np.ldexp(1.0, -self.exponent)
        self.size = self._one + frobenius(self._a) ** 2
        self.gaps = np.abs(each(self._one, a) - self._of_a[:, :, None] * self._of_b[:, None, :])
        self.has_exact_gaps &= self._one > 0

    def applied(self, x: Array) -> Array:
        return np.asarray(each(self._one, x) * x - self._a @ x @ self._b)

    def to_singular(self) -> Array:
        # A change to the smaller eigenvalue changes the product by the larger times as much.
        larger = np.maximum(np.abs(self._of_a)[:, :, None], np.abs(self._of_b)[:, None, :])
        changes = []
        for first, second in nearness.likeliest_pairs(self._of_a, self._of_b, self.gaps / larger):
            for z in ((1 - t) * first + t * self._one / second for t in _MEETING_POINTS[1:]):
                changes.append(self._to_eigenvalues(z, self._one / z))
            changes.append(self._to_eigenvalues(first, self._one / first))
        least = np.fmin(np.min(changes, axis=0), (self.gaps / larger).min(axis=(1, 2)))
        return np.asarray(least / np.sqrt(self.size))


def _shows_eigenvalues(a: Array) -> Array:
    """A triangular matrix does, unless it has entries so small that they were taken for zeros."""
    return np.asarray(is_triangular(a) & (peak(tamed(a) - a) == 0))
