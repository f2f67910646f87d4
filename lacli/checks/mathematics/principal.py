"""Tests of a principal logarithm or fractional power of a general matrix. A `power` of None stands
for the logarithm.

A logarithm or a square root is proved by its residual and by where its eigenvalues lie. What that
leaves open, and any other power, is compared with an evaluation in the Schur form.
"""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import adjoint, anywhere, diagonal, each, everywhere, frobenius
from lacli.checks.evidence import THRESHOLD, Evidence
from lacli.checks.guarded import reciprocal_condition, tamed
from lacli.checks.mathematics import forward, nearness, references
from lacli.checks.mathematics.triangular_form import is_triangular
from lacli.checks.mathematics.wide import Wide
from lacli.checks.scaling import near_one, peak, shifted, split


def test(e: Evidence, name: str, power: float | None) -> None:
    a, x = e.inputs[0], e.factors[name]
    e.require("info", ~_plainly_undefined(e, a, x, power))
    unproved = peak(a) > 0
    e.require(name, unproved | (peak(x) == 0))
    if power is None:
        unproved &= ~_proves_logarithm(e, a, x)
    elif power == 0.5:
        unproved &= ~_proves_root(e, a, x)
    if unproved.any():
        part = e.part(unproved)
        _compare(part, name, power)
        e.include(part, unproved)


def root_residual(e: Evidence, a: Array, x: Array) -> forward.Verdict:
    """‖X X − A‖ / (n·eps·‖X‖²), since rounding X alone does as much."""
    x, of_x = split(x)
    a = shifted(a, each(-2 * of_x, a))
    least = np.ldexp(e.tiny, -2 * of_x)
    error, size = frobenius(x @ x - a), np.maximum(frobenius(a), least)
    allowed = e.rounding * np.maximum(frobenius(x) ** 2, least)
    agrees = (error <= np.sqrt(e.eps) * size) & (size >= allowed)
    return forward.Verdict(error / allowed, ~agrees)


def _proves_root(e: Evidence, a: Array, x: Array) -> Array:
    ratio, blurred = root_residual(e, a, x)
    e.score("residual", ratio)
    x = near_one(x)
    w, rounding = np.linalg.eigvals(tamed(x)), e.rounding * frobenius(x)[:, None]
    is_zero = np.abs(w) ** 2 <= e.rounding * frobenius(x @ x)[:, None]
    return np.asarray(~blurred & everywhere((w.real > THRESHOLD * rounding) | is_zero))


def _proves_logarithm(e: Evidence, a: Array, x: Array) -> Array:
    reference = references.of_exponential(e, x)
    ratio, blurred = reference.judge(e, a)
    e.score("residual", ratio)
    # The residual says nothing of an eigenvalue that is no larger than it.
    residual = np.exp2(reference.value.minus(Wide.of(a)).bits - reference.value.bits)
    doubt = THRESHOLD * (residual + e.rounding) / reciprocal_condition(a)
    angles = np.abs(np.linalg.eigvals(tamed(x)).imag).max(axis=1)
    return np.asarray(~blurred & (doubt < 1) & (angles + doubt < np.pi))


def _compare(e: Evidence, name: str, power: float | None) -> None:
    a, x = e.inputs[0], e.factors[name]
    found = references.Branched(e, a, power).principal().judge(e, x)
    # Rounding can take an eigenvalue across the cut, unless all are real and are found so.
    all_real = everywhere(a == adjoint(a)) | (is_triangular(a) & everywhere(diagonal(a).imag == 0))
    fixed = all_real & (e.conventions and e.dtype.kind == "c")
    crossed = ~(found.ratio < THRESHOLD) & ~fixed
    if crossed.any():
        crossed[crossed] = _is_across_the_cut(e, a[crossed], x[crossed], power)
    found._replace(ratio=np.where(crossed, 0, found.ratio)).report(e, name, f"the {name}")
    e.leave_undecided("the branch, as an eigenvalue is within rounding of the cut", crossed)


def _is_across_the_cut(e: Evidence, a: Array, x: Array, power: float | None) -> Array:
    """Whether X may be the function of a matrix within rounding, on its own principal branch."""
    function = references.Branched(e, a, power)
    w, edge = function.eigenvalues, THRESHOLD * function.unit[:, None]
    movable = (nearness.to_negative_axis(function.a, w) <= edge) & (w.real < -edge)
    count = movable.sum(axis=1)
    if not count.any():
        return np.zeros(len(a), dtype=bool)
    sides = function.turned(above=movable), function.turned(below=movable)
    on_a_side = np.any([side.judge(e, x).ratio < THRESHOLD for side in sides], axis=0)
    # Several can part ways. X is then still a function of A, and so commutes with it.
    a, x = function.a, near_one(x)
    commutes = frobenius(a @ x - x @ a) <= edge[:, 0] * frobenius(x)
    real_and_odd = (count % 2 == 1) & (x.dtype.kind != "c")
    return np.asarray((count > 0) & (on_a_side | ((count > 1) & commutes & ~real_and_odd)))


def _plainly_undefined(e: Evidence, a: Array, x: Array, power: float | None) -> Array:
    """The eigenvalues of a triangular matrix are exact, so rounding is no excuse for missing one
    that is negative, or zero, or zero and defective."""
    zero, edge = diagonal(a) == 0, THRESHOLD * e.rounding * a.shape[1] * peak(a)[:, None]
    undefined = anywhere(diagonal(a).real < -edge) & (np.isrealobj(a) and np.isrealobj(x))
    if power is None or power < 0:
        undefined |= anywhere(zero)
    elif power < 1:
        undefined |= anywhere(zero[:, 1:] & zero[:, :-1] & (np.abs(diagonal(a, 1)) > edge))
    return np.asarray(undefined & is_triangular(a))
