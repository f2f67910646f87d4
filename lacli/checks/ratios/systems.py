"""Rules for linear systems, inverses and determinants."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lacli.arrays import Array, Shape
from lacli.checks.arithmetic import (
    adjoint,
    banded_product,
    column_exponents,
    each,
    hermitian,
    largest,
    lengths,
    reciprocal_condition,
    shifted,
    tamed,
    with_unit_columns,
)
from lacli.checks.factors import LOG_OF_ZERO
from lacli.checks.ratios import condition
from lacli.checks.ratios.evidence import THRESHOLD, Evidence
from lacli.checks.ratios.triangular import minor_fails
from lacli.operations.systems import Inv, Logdet, Lstsq, Solve, TridiagonalSolve


def solve(operation: Solve, e: Evidence) -> None:
    a, b = e.inputs
    if operation.assume == "positive":
        a = hermitian(a, "lower")
    condition.rcond(e, a)
    if (x := e.get("x")) is not None:
        e.solves(a, _columns(x), _columns(b))


def solve_failure(operation: Solve, e: Evidence) -> None:
    if operation.assume == "positive":
        minor_fails(e, hermitian(e.inputs[0], "lower"), e.info)
    else:
        condition.singular(e, e.inputs[0])


def inv(operation: Inv, e: Evidence) -> None:
    """A stable method makes either A X − I or X A − I small, and need not make both."""
    a = e.inputs[0]
    condition.rcond(e, a)
    if (x := e.get("inverse")) is not None:
        identity = np.broadcast_to(np.eye(a.shape[1]), a.shape)
        e.solves(a, x, identity)
        from_the_right = e.scores.pop("residual")
        e.solves(a.mT, x.mT, identity)
        e.scores["residual"] = np.minimum(e.scores["residual"], from_the_right)


def inv_failure(operation: Inv, e: Evidence) -> None:
    condition.singular(e, e.inputs[0])


def tridiagonal_solve(operation: TridiagonalSolve, e: Evidence) -> None:
    """The columns of BANDS are those of A. A row has three terms, however large n is."""
    bands, b = e.inputs
    e.solves(bands, _columns(e.factors["x"]), _columns(b), product=banded_product, terms=3)


def tridiagonal_solve_failure(operation: TridiagonalSolve, e: Evidence) -> None:
    bands = e.inputs[0]
    n = bands.shape[2]
    e.require("info", e.info <= n)
    rounding = max(n, 1) * e.eps * condition.coarseness(e, bands)
    e.score("info", condition.tridiagonal_rcond(bands) / rounding)


def logdet(operation: Logdet, e: Evidence) -> None:
    """An error E in A moves log det A by tr(A⁻¹ E). Pivoting is blind to the scale of a column."""
    a, exponents = with_unit_columns(e.inputs[0])
    sign, size = e.get("sign"), e.get("logabsdet")
    zero = e.factors["sign"] == 0 if size is None else size == LOG_OF_ZERO
    e.require("info", zero == (e.info > 0) if e.conventions else zero | (e.info == 0))
    if (unclaimed := zero & (e.info == 0)).any():
        condition.singular(e, a, unclaimed)

    true_sign, true_size = np.linalg.slogdet(tamed(a))
    true_size = true_size + np.log(2) * exponents.sum(axis=1)
    unit = max(a.shape[1], 1) * e.eps / reciprocal_condition(a)
    blurred = ~zero & (THRESHOLD * unit > 1)
    e.leave_undecided("the determinant of a matrix that is singular to working precision", blurred)
    testable = ~zero & ~blurred
    if sign is not None:
        e.score("sign", np.abs(np.abs(sign) - ~zero) / e.eps)
        e.score("sign", np.where(testable, np.abs(sign - true_sign) / unit, 0))
    if size is not None:
        ratio = np.abs(size - true_size) / (unit + e.eps * np.abs(true_size))
        e.score("logabsdet", np.where(testable, ratio, 0))


def logdet_failure(operation: Logdet, e: Evidence) -> None:
    condition.singular(e, with_unit_columns(e.inputs[0])[0])


def lstsq(operation: Lstsq, e: Evidence) -> None:
    a = e.about(e.inputs[0])
    u, s, vh = np.linalg.svd(tamed(a), full_matrices=False)
    if (values := e.scaled("s")) is not None:
        e.agree("s against NumPy", values, s)
    low, high = (s[:, :1] * tolerance for tolerance in tolerances(operation, a.shape[1:], e.dtype))
    rank, places = e.get("rank"), np.arange(s.shape[1])
    if rank is not None:
        e.require("rank", (rank >= 0) & (rank <= s.shape[1]))
        e.score("rank", np.where(places < rank[:, None], low - s, s - high) / e.unit[:, None])
    if (x := e.get("x")) is None:
        return

    def ratios_at(rank: Array) -> dict[str, Array]:
        kept = places < rank[:, None]
        return _least_squares_ratios(e, a, (u, s, vh), kept, _columns(x), _columns(e.inputs[1]))

    if rank is not None:
        ratios = ratios_at(rank)
    else:
        ratios = _best_ratios(ratios_at, (s > high).sum(axis=1), (s > low).sum(axis=1))
        on_edge = ((s > low - e.unit[:, None]) & (s < high + e.unit[:, None])).any(axis=1)
        excused = on_edge & (_worst(ratios) >= THRESHOLD)
        e.leave_undecided("x, which needs rank where rounding decides that", excused)
        ratios = {test: np.where(excused, 0, ratio) for test, ratio in ratios.items()}
    for test, ratio in ratios.items():
        e.score(test, ratio)


def tolerances(operation: Lstsq, shape: Shape, dtype: np.dtype[Any]) -> tuple[float, float]:
    """The least and the greatest that a result may have been computed with. Without --rtol it does
    not record which default it had: lacli's, or max(m, n)·eps as in NumPy and the first release."""
    own = operation.tolerance(shape, dtype)
    other = own if operation.rtol is not None else max(shape) * float(np.finfo(dtype).eps)
    return min(own, other), max(own, other)


def _best_ratios(
    ratios_at: Callable[[Array], dict[str, Array]], lowest: Array, highest: Array
) -> dict[str, Array]:
    """For each matrix, the ratios at the rank in this range that suits its x best."""
    best = ratios_at(lowest)
    for more in range(1, (highest - lowest).max() + 1):
        ratios = ratios_at(np.minimum(lowest + more, highest))
        better = _worst(ratios) < _worst(best)
        best = {test: np.where(better, ratios[test], best[test]) for test in best}
    return best


def _worst(ratios: dict[str, Array]) -> Array:
    return np.asarray(np.max(list(ratios.values()), axis=0))


def _least_squares_ratios(
    e: Evidence, a: Array, svd: tuple[Array, Array, Array], kept: Array, x: Array, b: Array
) -> dict[str, Array]:
    """For each column: the residual has no part along the kept left singular vectors, and x has
    none outside the right ones. Rounding turns each vector by the unit over its gap."""
    u, s, vh = svd
    of_a = each(np.frexp(e.scale)[1] - 1, x)
    common = np.maximum(column_exponents(x, e.tiny), column_exponents(b, e.tiny) + of_a)
    x, b = shifted(x, -common), shifted(b, of_a - common)
    size_of_x = np.maximum(lengths(x), np.ldexp(e.tiny, -common[:, 0]))
    size_of_b = np.maximum(lengths(b), np.ldexp(e.tiny, (of_a - common)[:, 0]))
    residual, unit = b - a @ x, e.unit[:, None]

    gaps = s - np.where(kept, 0, s).max(axis=1, keepdims=True, initial=0)
    turn = np.where(kept, unit / np.maximum(gaps, unit), 0)
    allowed = (unit * size_of_x + e.rounding * size_of_b)[:, None]
    allowed = allowed + turn[:, :, None] * lengths(residual)[:, None]
    along = np.abs(adjoint(u) @ residual) * kept[:, :, None] / allowed
    outside = lengths(x - adjoint(vh) @ (vh @ x * kept[:, :, None]))
    slack = (turn.max(axis=1, keepdims=True, initial=0) + e.rounding) * size_of_x
    return {
        "least residual": largest(along),
        "least norm": largest(outside / np.maximum(slack, np.finfo(float).tiny)),
    }


def _columns(x: Array) -> Array:
    return x[:, :, None] if x.ndim == 2 else x
