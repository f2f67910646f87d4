"""A function of a Hermitian matrix, V f(w) Vᴴ. Its condition is the steepest slope of f between two
eigenvalues, so nothing has to be estimated."""

from collections.abc import Callable
from functools import partial

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import adjoint, frobenius, largest
from lacli.checks.evidence import THRESHOLD, Evidence
from lacli.checks.guarded import tamed
from lacli.checks.mathematics import forward
from lacli.checks.mathematics.wide import Wide, limited
from lacli.checks.scaling import split

#: log f(w · 2^exponent), of w and the exponent. f itself may be out of range.
Logarithmic = Callable[[Array, Array], Array]

#: Slopes are taken over this many times rounding, which covers what counts as zero.
_STRIDE = 8


def exponential(t: complex) -> Logarithmic:
    return lambda w, exponent: np.asarray(t * w * np.exp2(exponent))


def logarithm(w: Array, exponent: Array) -> Array:
    return np.asarray(np.log(_log(w, exponent)))


def power(p: float) -> Logarithmic:
    return partial(_power, p)


def _power(p: float, w: Array, exponent: Array) -> Array:
    size = p * _log(w, exponent).real if p else np.zeros(w.shape)
    return np.asarray(size + 1j * np.pi * (p % 2) * (w < 0))


def _log(w: Array, exponent: Array) -> Array:
    return np.asarray(np.log(np.abs(w)) + exponent * np.log(2) + 1j * np.pi * (w < 0))


class Spectrum:
    """The eigenvalues of the first input, raised to `floor`, in units of 2^exponent."""

    def __init__(self, e: Evidence, floor: float | None) -> None:
        self._e = e
        a, of_a = split(e.inputs[0])
        w, self._vectors = np.linalg.eigh(tamed(a))
        # Only eigenvalues that could overflow stay scaled, since the floor may be far below them.
        self.exponent = np.where(of_a > 960, 64, 0)[:, None]
        self._given = np.ldexp(w, of_a[:, None] - self.exponent)
        self._floor = np.ldexp(-np.inf if floor is None else floor, -self.exponent)
        self.values = np.maximum(self._given, self._floor)
        #: How far rounding moves them.
        self.unit = e.rounding * np.maximum(largest(np.abs(self._given)), e.tiny)

    def raised_matrix(self) -> Array:
        """A with its eigenvalues raised."""
        lift = self._assembled(self.values - self._given)
        return np.asarray(self._e.inputs[0] + lift * np.exp2(self.exponent)[:, :, None])

    def judge(self, f: Logarithmic, x: Array, least_size: float, real: bool) -> forward.Verdict:
        """With `real`, f takes no negative arguments, and they count as zero."""
        e = self._e
        logs = self._around(f, _STRIDE, real)
        of_size = np.maximum(logs[0].real.max(axis=1), np.log(least_size))
        exponent = limited(np.ceil(of_size / np.log(2)))
        values, *moved = (np.exp(g - exponent[:, None] * np.log(2)) for g in logs)
        size = np.maximum(frobenius(values), np.ldexp(least_size, -exponent))
        true = Wide.of(self._assembled(values), exponent)
        error = np.exp2(Wide.of(x).minus(true).bits - exponent) / size

        unit = self.unit[:, None]
        between = np.abs(np.diff(values)) * (
            unit / np.maximum(np.diff(self._given), _STRIDE * unit)
        )
        beside = np.abs(np.stack(moved, axis=1) - values[:, None]) / _STRIDE
        effect = np.maximum(largest(beside), largest(between))
        # Rounding t or the power changes f by eps · |log f|.
        allowed = e.rounding + e.eps * np.minimum(np.abs(of_size), e.range_bits) + effect / size
        found = forward.verdict(error, allowed, e.eps)
        # Whatever the condition, X is no larger than f is anywhere within rounding.
        most = np.maximum(self.reach(f), np.log2(least_size)) + np.log2(x.shape[1])
        return found._replace(ratio=np.where(Wide.of(x).bits > most, np.inf, found.ratio))

    def reach(self, f: Logarithmic) -> Array:
        logs = self._around(f, THRESHOLD, real=False)
        bits = np.max([g.real.max(axis=1) for g in logs], axis=0) / np.log(2)
        return np.asarray(bits + 1)

    def _around(self, f: Logarithmic, steps: float, real: bool) -> list[Array]:
        """f at the eigenvalues, and at the ends and the point nearest to zero of the range in which
        so many times rounding leaves each."""
        step, w = steps * self.unit[:, None], self._given
        points = (w, w - step, w + step, np.clip(0, w - step, w + step))
        floor = np.maximum(self._floor, 0) if real else self._floor
        return [f(np.maximum(point, floor), self.exponent) for point in points]

    def _assembled(self, values: Array) -> Array:
        return np.asarray(self._vectors * values[:, None, :] @ adjoint(self._vectors))
