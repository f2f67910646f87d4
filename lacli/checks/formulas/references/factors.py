"""References for triangular factors and reductions by reflectors, which have LAPACK's signs."""

import numpy as np

from lacli.arrays import Array, Shape
from lacli.checks.arithmetic import adjoint, diagonal, hermitian, lengths
from lacli.checks.evidence import THRESHOLD
from lacli.checks.formulas.references.table import (
    REFERENCES,
    Answer,
    Setting,
    alike,
    lapack,
    least_singular_value,
    one_by_one,
    reference,
)
from lacli.checks.guarded import reciprocal_condition
from lacli.operations.base import INFO_BELOW_MIN_RCOND, INFO_OUTSIDE_RANGE
from lacli.operations.orthogonal import Hessenberg, HouseholderProduct, Qr, Tridiagonal
from lacli.operations.triangular import Cholesky, CholeskyUpdate, Lu


def zero_pivot(a: Array) -> Array:
    """The info of an LU factorization."""
    info, singular = np.zeros(len(a), int), np.linalg.slogdet(a).sign == 0
    if singular.any():
        # SciPy's LAPACK may round otherwise than NumPy's.
        info[singular] = one_by_one(lapack("getrf", a), a[singular])[2]
        info[singular & (info == 0)] = a.shape[1]
    return info


def cholesky_factor(a: Array) -> tuple[Array, Array]:
    """L and info."""
    try:
        return np.linalg.cholesky(a), np.zeros(len(a), int)
    except np.linalg.LinAlgError:
        potrf = lapack("potrf", a)
        factor, info = one_by_one(lambda x: potrf(x, lower=True), a)
        return factor, info


def condition(setting: Setting, a: Array, info: Array, least: float | None = None) -> Answer:
    """`rcond`, of which lacli may give an estimate from above, and `info` after `min_rcond`."""
    if "rcond" not in setting.wanted and not least:
        return {"info": info}
    rcond = reciprocal_condition(a)
    if (stored := setting.stored.get("rcond")) is not None:
        is_estimate = (stored >= rcond) & (stored <= np.minimum(THRESHOLD * rcond, 1))
        rcond = np.where(is_estimate, stored, rcond)
    elif random := setting.random:
        rcond = np.minimum(rcond * THRESHOLD ** random.random(len(a)), 1)
    below = (info == 0) & (rcond < (least or 0))
    return {"rcond": rcond, "info": np.where(below, INFO_BELOW_MIN_RCOND, info)}


@reference("lu", lambda _, a: least_singular_value(a[:, :, : a.shape[1]]))
def lu(_: Lu, setting: Setting, a: Array) -> Answer:
    packed, pivots, info = one_by_one(lapack("getrf", a), a)
    (count, m, n), items = a.shape, np.arange(len(a))
    rows, k = np.tile(np.arange(m), (count, 1)), min(m, n)
    for i, other in enumerate(pivots.T):
        rows[items, i], rows[items, other] = rows[items, other], rows[items, i]
    factors = {"l": np.tril(packed[:, :, :k], -1) + np.eye(m, k), "u": np.triu(packed[:, :k])}
    factors |= {"lu": packed, "pivots": pivots, "permutation": rows}
    return factors | condition(setting, a, info)


@reference("cholesky")
def cholesky(op: Cholesky, setting: Setting, a: Array) -> Answer:
    a = hermitian(a, op.uplo)
    factor, info = cholesky_factor(a)
    return {"factor": adjoint(factor) if op.uplo == "upper" else factor} | condition(
        setting, a, info
    )


def _of_both(op: CholeskyUpdate, factor: Array, v: Array) -> Array:
    """L Lᴴ + v vᴴ is singular if [L v] has less than full rank."""
    lower, v = alike(adjoint(factor) if op.uplo == "upper" else factor, v)
    return least_singular_value(np.concatenate([lower, v[:, :, None]], axis=2))


@reference("cholesky-update", _of_both)
def cholesky_update(op: CholeskyUpdate, _: Setting, factor: Array, v: Array) -> Answer:
    """A rotation, hyperbolic for a downdate, folds v into each column of L in turn."""
    lower, v = (x.copy() for x in alike(adjoint(factor) if op.uplo == "upper" else factor, v))
    info, sign = np.zeros(len(v), int), -1 if op.downdate else 1
    for j in range(v.shape[1]):
        column, pivot, entry = lower[:, j:, j], lower[:, j, j, None], v[:, j, None]
        first, second = np.abs(pivot), np.abs(entry)
        shrunk = np.sqrt(first - second) * np.sqrt(first + second)
        length = shrunk if op.downdate else np.hypot(first, second)
        info[(info == 0) & ~(length[:, 0] > 0)] = j + 1
        c, s = pivot / length, entry / length
        column[:], v[:, j:] = (
            c.conj() * column + sign * s.conj() * v[:, j:],
            c * v[:, j:] - s * column,
        )
    return {"factor": adjoint(lower) if op.uplo == "upper" else lower, "info": info}


def reflected(reflectors: Array, tau: Array, columns: int, shift: int = 0) -> Array:
    """The first columns of H₁ H₂ ⋯, where H = I − τ v vᴴ, and v has its 1 in row j + shift."""
    reflectors, tau = alike(reflectors, tau)
    q = np.tile(np.eye(reflectors.shape[1], columns, dtype=reflectors.dtype), (len(tau), 1, 1))
    for j in reversed(range(tau.shape[1])):
        v, rest = reflectors[:, j + shift :, j, None].copy(), q[:, j + shift :, j + shift :]
        v[:, 0] = 1
        rest -= tau[:, j, None, None] * v * (adjoint(v) @ rest)
    return q


@reference("householder-product")
def householder_product(op: HouseholderProduct, _: Setting, vectors: Array, tau: Array) -> Answer:
    return {"q": reflected(vectors, tau, vectors.shape[1] if op.full else min(vectors.shape[1:]))}


def _least_tail(op: Qr | Hessenberg | Tridiagonal, a: Array) -> Array:
    """The least that a reflector has to remove from its column. At 0 it becomes the identity, and
    signs change with it."""
    found = REFERENCES[op.name].compute(op, Setting((), np.dtype(float), 0, {}), a)
    packed, tau, shift = found["reflectors"], found["tau"], int(not isinstance(op, Qr))
    if getattr(op, "uplo", None) == "upper":
        packed, tau = packed[:, ::-1, ::-1], tau[:, ::-1]
    k = tau.shape[1]
    tails = lengths(np.tril(packed, -1 - shift))[:, :k] + np.abs(tau.imag)
    tails = tails * np.abs(diagonal(packed, -shift))[:, :k]
    return np.asarray(np.min(tails, axis=1, initial=np.finfo(float).max, where=tau != 0))


@reference("qr", _least_tail)
def qr(op: Qr, setting: Setting, a: Array) -> Answer:
    inner, found = a.shape[1] if op.full else min(a.shape[1:]), {}
    if op.pivoting:
        found["permutation"] = one_by_one(lapack("geqp3", a), a)[1] - 1
        a = np.take_along_axis(a, found["permutation"][:, None, :], axis=2)
    if "q" in setting.wanted:
        found["q"] = np.linalg.qr(a, mode="complete" if op.full else "reduced").Q
    transposed, tau = np.linalg.qr(a, mode="raw")
    return found | {"r": np.triu(transposed.mT[:, :inner]), "reflectors": transposed.mT, "tau": tau}


def _beside_the_zeros(op: Hessenberg, _: int, shape: Shape) -> Array:
    """All entries but the zeros that it demands outside its range."""
    mask, inner = ~np.tri(shape[0], k=-1, dtype=bool), slice(op.low, op.high)
    mask[inner, inner] = True
    return mask


@reference("hessenberg", _least_tail, rounded=_beside_the_zeros)
def hessenberg(op: Hessenberg, _: Setting, a: Array) -> Answer:
    n, gehrd = a.shape[1], lapack("gehrd", a)
    low, high = op.low, op.high or n
    packed, tau = a, a[:, 0, :0]
    if n > 1:
        packed, tau = one_by_one(lambda x: gehrd(x, low, high - 1)[:2], a)
    below = np.tril(a, -1) != 0
    outside = below[:, :, :low].any(axis=(1, 2)) | below[:, high:].any(axis=(1, 2))
    forms = {"h": np.triu(packed, -1), "q": reflected(packed, tau, n, 1)}
    return forms | {"reflectors": packed, "tau": tau, "info": INFO_OUTSIDE_RANGE * outside}


@reference("tridiagonal", _least_tail)
def tridiagonal(op: Tridiagonal, _: Setting, a: Array) -> Answer:
    n, upper = a.shape[1], op.uplo == "upper"
    reduce = lapack("hetrd" if np.iscomplexobj(a) else "sytrd", a)
    packed, d, e, tau = a.real.astype(a.dtype), a[:, 0].real, a[:, 0, :0].real, a[:, 0, :0]
    if n > 1:
        packed, d, e, tau = one_by_one(lambda x: reduce(x, lower=not upper)[:4], a)
    # The upper triangle is reduced from its last column on.
    order = slice(None, None, -1 if upper else 1)
    q = reflected(packed[:, order, order], tau[:, order], n, 1)[:, order, order]
    return {"d": d, "e": e, "q": q, "reflectors": packed, "tau": tau}
