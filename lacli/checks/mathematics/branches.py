"""The logarithm and fractional powers of A · 2^exponent, on a chosen branch.

A branch is given by its `turn`: the arguments of the eigenvalues are taken within π of that angle.
A cut that is turned away from the eigenvalues gives the same function, and rounding does not carry
an eigenvalue across it.
"""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import adjoint, diagonal, each, norm
from lacli.checks.mathematics.squaring import exponential
from lacli.checks.mathematics.triangular_form import triangular_root
from lacli.checks.mathematics.wide import Wide, limited

#: Each root halves the logarithm, so these bring any finite one below 1/4.
_MOST_ROOTS = 1030
#: The last odd power of the series of atanh that matters, up to a norm of 1/7.
_DEGREE = 19


def turn_for(w: Array, above: Array | bool = False, below: Array | bool = False) -> Array:
    """The principal branch, except that the eigenvalues which are marked take arguments near +π
    or −π, on whichever side of the negative axis they lie."""
    angles = np.angle(w)
    angles = angles + 2 * np.pi * (1 * (above & (angles < 0)) - (below & (angles > 0)))
    return np.asarray((angles.max(axis=1, initial=0) + angles.min(axis=1, initial=0)) / 2)


def on_branch(q: Array, t: Array, exponent: Array, power: float | None, turn: Array) -> Wide:
    """That power of Q T Qᴴ · 2^exponent, or for None its logarithm."""
    logarithm = _logarithm(t, turn)
    if power is None:
        shift = each(exponent * np.log(2), t) * np.eye(t.shape[1])
        return Wide.of(q @ logarithm @ adjoint(q) + shift)
    fraction, of_power = np.frexp(power)
    result = exponential(fraction * logarithm, np.full(len(t), of_power))
    rest, whole = np.modf(exponent * power)
    mantissa = q @ result.mantissa @ adjoint(q) * each(np.exp2(rest), t)
    return Wide.of(mantissa, result.exponent + limited(whole))


def _logarithm(t: Array, turn: Array) -> Array:
    """Square roots bring T to I + Y with a small Y, and log(I + Y) = 2 atanh(Y / (2 + Y))."""
    n, identity = t.shape[1], np.eye(t.shape[1])
    w = diagonal(t)
    angles = np.angle(w)
    angles = angles - 2 * np.pi * np.round((angles - turn[:, None]) / (2 * np.pi))
    logs = np.log(np.abs(w)) + 1j * angles
    t, fraction, rows = t.copy(), np.ones(len(t)), np.arange(len(t))
    for _ in range(_MOST_ROOTS):
        distance = norm(t[rows] - identity)
        rows = rows[(distance > 0.25) & np.isfinite(distance + norm(logs[rows]))]
        if not rows.size:
            break
        fraction[rows] /= 2
        t[rows] = triangular_root(t[rows], np.exp(logs[rows] * fraction[rows, None]))
    t[:, range(n), range(n)] = np.expm1(logs * fraction[:, None])
    lost = each(~(norm(t) < 0.5), t)
    y = np.where(lost, 0, t)
    z = np.linalg.solve(y + 2 * identity, y)
    square, series = z @ z, identity / _DEGREE
    for term in range(_DEGREE - 2, 0, -2):
        series = square @ series + identity / term
    return np.where(lost, np.nan, z @ series * each(2 / fraction, t))
