"""References for products, linear systems, inverses and matrix equations."""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import adjoint, as_columns, diagonal, each, first_zero, flat, hermitian
from lacli.checks.evidence import THRESHOLD
from lacli.checks.formulas.arrays import length
from lacli.checks.formulas.references.factors import cholesky_factor, condition, zero_pivot
from lacli.checks.formulas.references.table import (
    Answer,
    Setting,
    alike,
    arbitrary,
    lapack,
    least_singular_value,
    one_by_one,
    reference,
    transformed,
)
from lacli.checks.mathematics.triangular_form import triangularized
from lacli.checks.scaling import shifted, split
from lacli.operations.equations import INFO_NOT_UNIQUE, Lyapunov, Sylvester
from lacli.operations.kinds import WithRank
from lacli.operations.products import Matmul, Pinv
from lacli.operations.systems import Inv, Logdet, Lstsq, Solve, TridiagonalSolve
from lacli.operations.triangular import Trsm


def solved(a: Array, b: Array, info: Array) -> Array:
    """A⁻¹ B, shaped like B. The identity stands in for an A whose info is not 0."""
    if info.any():
        a = np.where(each(info != 0, a), np.eye(a.shape[1]), a)
    columns = as_columns(b)
    if len(a) == 1 < len(b):  # One factorization serves all.
        x = np.linalg.solve(a[0], columns.swapaxes(0, 1).reshape(a.shape[1], -1))
        return x.reshape(a.shape[1], len(b), -1).swapaxes(0, 1).reshape(b.shape)
    return np.linalg.solve(a, columns).reshape(-1, *b.shape[1:])


@reference("matmul")
def matmul(op: Matmul, _: Setting, a: Array, b: Array) -> Answer:
    product = transformed(a, op.trans_a) @ transformed(as_columns(b), op.trans_b)
    return {"product": product[:, :, 0] if b.ndim == 2 else product}


@reference("logdet", lambda _, a: least_singular_value(a))
def logdet(_: Logdet, __: Setting, a: Array) -> Answer:
    sign, logabsdet = np.linalg.slogdet(a)
    return {"sign": sign, "logabsdet": logabsdet, "info": zero_pivot(a)}


@reference("inv", lambda _, a: least_singular_value(a))
def inv(op: Inv, setting: Setting, a: Array) -> Answer:
    info = zero_pivot(a)
    inverse = solved(a, np.eye(a.shape[1])[None], info)
    return {"inverse": inverse} | condition(setting, a, info, op.min_rcond)


def _system(op: Solve, a: Array) -> Array:
    return hermitian(a, None) if op.assume == "positive" else a


@reference("solve", lambda op, a, _: least_singular_value(_system(op, a)))
def solve(op: Solve, setting: Setting, a: Array, b: Array) -> Answer:
    a = _system(op, a)
    info = zero_pivot(a)
    if op.assume == "positive":
        minor = cholesky_factor(a)[1]
        info = np.where(minor != 0, minor, info)
    return {"x": solved(a, b, info)} | condition(setting, a, info, op.min_rcond)


def _triangle(op: Trsm, a: Array) -> Array:
    return a + np.eye(a.shape[1]) if op.unit_diagonal else a


@reference("trsm", lambda op, a, _: least_singular_value(_triangle(op, a)))
def trsm(op: Trsm, _: Setting, a: Array, b: Array) -> Answer:
    a, right = transformed(_triangle(op, a), op.trans), op.side == "right"
    info, b = first_zero(diagonal(a)), b * (op.alpha if op.alpha.imag else op.alpha.real)
    if right:
        a, b = a.mT, b.swapaxes(1, -1)
    # Reversed, a lower triangle is an upper one, in which elimination exchanges no rows.
    is_upper = (op.uplo == "upper") ^ (op.trans != "n") ^ right
    order = slice(None, None, 1 if is_upper else -1)
    x = solved(a[:, order, order], b[:, order], info)[:, order]
    return {"x": x.swapaxes(1, -1) if right else x, "info": info}


def _banded(bands: Array, b: Array) -> Answer:
    gbsv = lapack("gbsv", bands)
    with_room = np.pad(bands, ((0, 0), (1, 0), (0, 0)))
    x, info = one_by_one(lambda a, b: gbsv(1, 1, a, b)[2:], with_room, as_columns(b))
    return {"x": x.reshape(-1, *b.shape[1:]), "info": info}


@reference("tridiagonal-solve", lambda _, bands, b: _banded(bands, arbitrary(b))["x"])
def tridiagonal_solve(_: TridiagonalSolve, __: Setting, bands: Array, b: Array) -> Answer:
    return _banded(bands, b)


def _pseudo_inverse(op: WithRank, setting: Setting, a: Array) -> tuple[Array, Array, Answer]:
    """Its factors V S⁺ and Uᴴ. Applied in turn, they keep the residual small."""
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    kept = s > op.tolerance(a.shape[1:], setting.precision) * s[:, :1]
    scaled = adjoint(vh) / np.where(kept, s, np.inf)[:, None, :]
    return scaled, adjoint(u), {"rank": kept.sum(axis=1), "s": s}


def _of_rank(op: WithRank, a: Array, *_: Array) -> Array:
    """A given tolerance keeps small singular values out, unless all are small."""
    return np.asarray(np.linalg.svd(a, compute_uv=False)[:, -1 if op.rtol is None else 0])


@reference("pinv", _of_rank)
def pinv(op: Pinv, setting: Setting, a: Array) -> Answer:
    left, right, others = _pseudo_inverse(op, setting, a)
    return {"inverse": left @ right} | others


@reference("lstsq", _of_rank)
def lstsq(op: Lstsq, setting: Setting, a: Array, b: Array) -> Answer:
    left, right, others = _pseudo_inverse(op, setting, a)
    x = left @ (right @ as_columns(b))
    return {"x": x[:, :, 0] if b.ndim == 2 else x} | others


def _equation(a: Array, b: Array, c: Array, discrete: bool = False, eps: float = 0) -> Answer:
    """A X + X B = C, or X − A X B = C, column by column in the Schur forms of A and B.
    Eigenvalues clash if they do so to within `eps` of the size of the equation."""
    of_a, of_b = (length(flat(x))[:, None] for x in (a, b))
    least = eps * of_a * of_b + eps if discrete else eps * of_a + eps * of_b
    (u, s), (v, t) = _schur_form(a), _schur_form(b)
    s, t, y = alike(s, t, adjoint(u) @ c @ v)
    y, identity, clash = y.copy(), np.eye(a.shape[1]), np.zeros(len(y), dtype=bool)
    for j in range(t.shape[1]):
        known, pivot = y[:, :, :j] @ t[:, :j, j, None], t[:, j, j, None, None]
        system = identity - pivot * s if discrete else s + pivot * identity
        clash |= (np.abs(diagonal(system)) <= least).any(axis=1)
        y[:, :, j] = solved(
            system, y[:, :, j] + (s @ known if discrete else -known)[:, :, 0], clash
        )
    x = u @ y @ adjoint(v)
    return {"x": x if np.iscomplexobj(c) else x.real, "info": INFO_NOT_UNIQUE * clash}


def _leeway(setting: Setting) -> float:
    """A trial finds a clash wherever lacli may."""
    return THRESHOLD * setting.eps if setting.random else 0


def _schur_form(a: Array) -> tuple[Array, Array]:
    a, exponent = split(a)
    q, t = triangularized(a)
    return q, shifted(t, each(exponent, t))


@reference("sylvester", lambda _, a, b, c: _equation(a, b, arbitrary(c))["x"])
def sylvester(_: Sylvester, setting: Setting, a: Array, b: Array, c: Array) -> Answer:
    return _equation(a, b, c, eps=_leeway(setting))


@reference("lyapunov", lambda op, a, q: _equation(a, adjoint(a), arbitrary(q), op.discrete)["x"])
def lyapunov(op: Lyapunov, setting: Setting, a: Array, q: Array) -> Answer:
    return _equation(a, adjoint(a), q, op.discrete, _leeway(setting))
