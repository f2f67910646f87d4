"""References for the functions of a square matrix."""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import adjoint, anywhere, diagonal, each, frobenius, hermitian, largest
from lacli.checks.formulas.references.factors import zero_pivot
from lacli.checks.formulas.references.table import Answer, Setting, least_singular_value, reference
from lacli.checks.mathematics import branches, squaring
from lacli.checks.mathematics.triangular_form import triangularized
from lacli.checks.mathematics.wide import Wide
from lacli.checks.scaling import shifted, split
from lacli.operations.functions import (
    INFO_NEGATIVE_EIGENVALUE,
    INFO_ZERO_EIGENVALUE,
    Expm,
    Logm,
    Powm,
    Sqrtm,
)

Branched = Logm | Sqrtm | Powm


def _power(op: Branched) -> float | None:
    """None stands for the logarithm."""
    return op.power if isinstance(op, Powm) else 0.5 if isinstance(op, Sqrtm) else None


def _narrowed(x: Wide, like: Array) -> Array:
    value = shifted(x.mantissa, each(x.exponent, x.mantissa))
    return value if np.iscomplexobj(like) else value.real


def _of_eigenvalues(v: Array, values: Array) -> Array:
    return np.asarray(v * values[:, None, :] @ adjoint(v))


def _growth(op: Expm, a: Array) -> Array:
    """The log of the spectral radius of the exponential, as an angle: a change by 1 is entire."""
    w = np.linalg.eigvals(hermitian(a, op.uplo) if op.hermitian else a)
    return np.asarray(np.exp(1j * (op.scale * w).real.max(axis=1)))


@reference("expm", _growth)
def expm(op: Expm, _: Setting, a: Array) -> Answer:
    t = op.scale if op.scale.imag else op.scale.real
    if op.hermitian:
        w, v = np.linalg.eigh(hermitian(a, op.uplo))
        return {"exponential": _of_eigenvalues(v, np.exp(t * w))}
    (a, exponent), (factor, of_factor) = split(a), split(np.full((1, 1, 1), t))
    return {"exponential": _narrowed(squaring.exponential(a * factor, exponent + of_factor), a)}


def _probe(op: Branched, a: Array) -> Array | None:
    is_whole = isinstance(op, Powm) and op.is_whole
    if op.hermitian:
        can_fail = op.needs_inverse and (op.floor or 0) <= 0
        return least_singular_value(hermitian(a, op.uplo)) if can_fail else None
    return least_singular_value(a) if op.needs_inverse or not is_whole else None


def _codes(negative: Array, zero: Array) -> Array:
    return np.where(negative, INFO_NEGATIVE_EIGENVALUE, np.where(zero, INFO_ZERO_EIGENVALUE, 0))


def _hermitian(op: Branched, setting: Setting, a: Array) -> tuple[Array, Array]:
    w, v = np.linalg.eigh(hermitian(a, op.uplo))
    power, rounding = _power(op), 4 * a.shape[1] * setting.eps * largest(np.abs(w))[:, None]
    w = w if op.floor is None else np.maximum(w, op.floor)
    negative = np.zeros(len(a), dtype=bool)
    if power is None or power % 1:
        w = np.where((w < 0) & (w >= -rounding), 0, w).astype(a.dtype)
        negative = anywhere(w.real < 0) & np.isrealobj(a)
    values = np.log(w) if power is None else w**power
    return _of_eigenvalues(v, values), _codes(negative, anywhere(w == 0) & op.needs_inverse)


def _general(op: Branched, setting: Setting, a: Array) -> tuple[Array, Array]:
    (a, exponent), power, n = split(a), _power(op), a.shape[1]
    singular = (zero_pivot(a) != 0) & op.needs_inverse
    if power is not None and not power % 1:
        whole = squaring.whole_power(a, exponent, int(power))
        return _narrowed(whole, a), INFO_ZERO_EIGENVALUE * singular
    q, t = triangularized(a)
    w, size = diagonal(t).copy(), frobenius(a)[:, None]
    # lacli's limit for a zero lies between that of the reference and that of a trial.
    rounding = 4 * n * setting.eps * (2 * size if setting.random else largest(np.abs(w))[:, None])
    on_axis = (w.real < 0) & (np.abs(w.imag) <= rounding)
    negative = on_axis & (w.real < -rounding)
    # A power goes by way of the logarithm, so a zero is raised to the size of rounding.
    zero = (on_axis & ~negative) | (np.abs(w) <= np.finfo(float).eps * size)
    if op.needs_inverse:
        singular |= anywhere(on_axis & ~negative)
    else:
        t[:, range(n), range(n)] = np.where(zero, np.finfo(float).eps * size, w)
    turn = branches.turn_for(diagonal(t), above=negative)
    value = _narrowed(branches.on_branch(q, t, exponent, power, turn), a)
    no_real_value = np.zeros(len(a), dtype=bool)
    if np.isrealobj(a):  # Only real arithmetic keeps a real eigenvalue exactly so.
        w = np.linalg.eigvals(a)
        no_real_value = anywhere((w.imag == 0) & (w.real < -rounding))
    return np.where(size[:, None] == 0, 0, value), _codes(no_real_value, singular)


@reference("logm", _probe)
@reference("sqrtm", _probe)
@reference("powm", _probe)
def branched(op: Branched, setting: Setting, a: Array) -> Answer:
    value, info = (_hermitian if op.hermitian else _general)(op, setting, a)
    return {op.array_names[0]: value, "info": info}
