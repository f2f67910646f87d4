"""True values in 160 digits, and the relative condition numbers in the Frobenius norm."""

from functools import cached_property
from typing import NamedTuple

import mpmath as mp
import numpy as np

DIGITS = 160
#: A random change of this size makes any matrix diagonalizable, and no digit that counts moves.
BLUR = mp.mpf(10) ** -60


class Truth(NamedTuple):
    #: An array of mpmath's numbers, which have no limits of range.
    value: np.ndarray
    condition: float

    def ratio(self, x, holder=None):
        """The error of X over eps times the condition number. At a zero eigenvalue that is
        infinite, and a power p moves by eps to the p instead: its `holder` exponent."""
        limits = np.finfo(x.dtype)
        if not np.isfinite(x).all():
            return np.inf
        allowed = float(limits.eps) * max(self.condition, 1)
        allowed = float(limits.eps) ** holder if holder and allowed >= 1 else allowed
        with mp.workdps(DIGITS):
            size = max(_norm(self.value), mp.mpf(float(limits.tiny)))
            return float(_norm(_numbers(x) - self.value) / size / allowed)

    def overflows(self, dtype):
        return max(abs(x) for x in self.value.flat) > float(np.finfo(dtype).max) / 4


def _numbers(x):
    return np.array([[mp.mpmathify(entry) for entry in row] for row in x.tolist()], object)


def _norm(x):
    return mp.sqrt(sum(abs(entry) ** 2 for entry in x.flat))


def _array(matrix):
    return np.array(matrix.tolist(), object)


def _spectral_norm(x):
    unit = max(abs(entry) for entry in x.flat) or 1
    return np.linalg.norm((x / unit).astype(complex), 2) * unit


class Exact:
    """Functions of one matrix."""

    def __init__(self, a):
        self.a = _numbers(a)

    @cached_property
    def _eigensystem(self):
        unit = _norm(self.a) or 1
        blur = _numbers(np.random.default_rng(0).standard_normal(self.a.shape)) * BLUR
        w, v = mp.eig(mp.matrix((self.a / unit + blur).tolist()))
        return [x * unit for x in w], _array(v), _array(mp.inverse(v))

    @mp.workdps(DIGITS)
    def function(self, f, derivative):
        """The derivative of V f(w) V⁻¹ multiplies V⁻¹ E V by the divided differences of f."""
        w, v, inverse = self._eigensystem
        values, n = np.array([f(x) for x in w], object), len(w)
        slopes = np.array(
            [
                [
                    (fx - fy) / (x - y) if x != y else derivative(x)
                    for y, fy in zip(w, values, strict=True)
                ]
                for x, fx in zip(w, values, strict=True)
            ]
        )
        projectors = (v.T[:, :, None] * inverse[:, None]).reshape(n, n * n)
        kronecker = (projectors.T @ slopes @ projectors).reshape(n, n, n, n).transpose(0, 3, 1, 2)
        value = v * values @ inverse
        gain = _spectral_norm(kronecker.reshape(n * n, n * n)) * _norm(self.a)
        return Truth(value, float(min(gain / (_norm(value) or 1), 1e300)))

    def exponential(self):
        return self.function(mp.exp, mp.exp)

    def logarithm(self):
        return self.function(mp.log, lambda x: 1 / x)

    def power(self, p):
        p = mp.mpf(p)
        return self.function(lambda x: mp.power(x, p), lambda x: p * mp.power(x, p - 1))

    @cached_property
    def _singular_system(self):
        unit = _norm(self.a)
        u, s, vh = mp.svd(mp.matrix((self.a / unit).tolist()))
        return _array(u), _array(s)[:, 0] * unit, _array(vh)

    @mp.workdps(DIGITS)
    def unitary_factor(self):
        u, s, vh = self._singular_system
        real = all(isinstance(x, mp.mpf) for x in self.a.flat)
        return Truth(u @ vh, float(s[0] / max(sum(s[-2:]) / 2 if real else s[-1], s[0] * BLUR)))

    @mp.workdps(DIGITS)
    def inverse(self):
        u, s, vh = self._singular_system
        return Truth(np.conj(vh.T / s @ u.T), float(s[0] / s[-1]))

    @mp.workdps(DIGITS)
    def solution(self, b, c, discrete=False):
        """Of A X + X B = C, or of X - A X B = C."""
        a, b, c = self.a, _numbers(b), _numbers(c)
        left, right = np.eye(len(a), dtype=int), np.eye(len(b), dtype=int)
        if discrete:
            system, size = np.kron(left, right) - np.kron(a, b.T), 1 + _norm(a) * _norm(b)
        else:
            system, size = np.kron(a, right) + np.kron(left, b.T), _norm(a) + _norm(b)
        inverse = _array(mp.inverse(mp.matrix((system / size).tolist())))
        return Truth((inverse @ c.ravel() / size).reshape(c.shape), float(_spectral_norm(inverse)))
