"""Square systems. A solution is unique, but rounding moves it by eps times a condition number."""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import adjoint, as_columns, diagonal, first_zero, hermitian, norm
from lacli.checks.evidence import Evidence
from lacli.checks.excuse import NEARLY_SINGULAR, ON_THE_EDGE
from lacli.checks.guarded import reciprocal_condition
from lacli.checks.mathematics import condition, minors, overflow
from lacli.checks.pair import Pair
from lacli.checks.rule import Rule
from lacli.checks.scaling import near_one
from lacli.operations.systems import Inv, Solve, TridiagonalSolve
from lacli.operations.triangular import Trsm

#: Up to this order a tridiagonal matrix is written out, to find its condition.
_DENSE_ORDER = 64


class SolveRule(Rule[Solve]):
    conditioned_input = 0
    excuse = NEARLY_SINGULAR

    def meant(self, inputs: list[Array]) -> list[Array]:
        a, b = inputs
        return [hermitian(a, "lower") if self.operation.assume == "positive" else a, b]

    def test_factors(self, e: Evidence) -> None:
        a, b = e.inputs
        condition.rcond(e, a)
        if (x := e.get("x")) is not None:
            e.solves(a, as_columns(x), as_columns(b))

    def test_failure(self, e: Evidence) -> None:
        if self.operation.assume == "positive":
            minors.first_fails(e, e.inputs[0], e.info)
        else:
            condition.singular(e, e.inputs[0])

    def reach(self, e: Evidence) -> Array:
        a, b = e.inputs
        bits = overflow.of_solution(e, a, overflow.of_entries(b))
        return bits if self.operation.assume == "positive" else overflow.with_growth(e, a, bits)

    def compare(self, pair: Pair[Solve]) -> None:
        known = [side.factors["rcond"] for side in pair.sides if "rcond" in side.factors]
        if pair.has("x"):
            condition.same_solution(pair, "x", 1 / known[0] if known else None, "rcond")


class InvRule(Rule[Inv]):
    conditioned_input = 0
    excuse = ON_THE_EDGE

    def test_factors(self, e: Evidence) -> None:
        """A stable method makes either A X − I or X A − I small, and need not make both."""
        a = e.inputs[0]
        condition.rcond(e, a)
        if (x := e.get("inverse")) is not None:
            identity = np.broadcast_to(np.eye(a.shape[1]), a.shape)
            e.solves(a, x, identity)
            from_the_right = e.scores.pop("residual")
            e.solves(a.mT, x.mT, identity)
            e.scores["residual"] = np.minimum(e.scores["residual"], from_the_right)

    def test_failure(self, e: Evidence) -> None:
        condition.singular(e, e.inputs[0])

    def reach(self, e: Evidence) -> Array:
        a = e.inputs[0]
        return overflow.with_growth(e, a, overflow.of_solution(e, a, np.zeros(e.count)))

    def compare(self, pair: Pair[Inv]) -> None:
        if pair.has("inverse"):
            rcond = reciprocal_condition(pair.get("inverse")[0])
            condition.same_solution(pair, "inverse", 1 / rcond, "")


class TrsmRule(Rule[Trsm]):
    excuse = NEARLY_SINGULAR

    def meant(self, inputs: list[Array]) -> list[Array]:
        a, b = inputs
        return [a + np.eye(a.shape[1]) if self.operation.unit_diagonal else a, b]

    def test_factors(self, e: Evidence) -> None:
        (a, b), x = e.inputs, e.factors["x"]
        e.require("info", diagonal(a) != 0)
        if self.operation.trans != "n":
            a = a.mT if self.operation.trans == "t" else adjoint(a)
        if self.operation.side == "right":
            a = a.mT
            if not self.operation.vector:
                x, b = x.mT, b.mT
        e.solves(a, as_columns(x), as_columns(b), self.operation.alpha)

    def test_failure(self, e: Evidence) -> None:
        e.require("info", e.info == first_zero(diagonal(e.inputs[0])))

    def reach(self, e: Evidence) -> Array:
        (a, b), alpha = e.inputs, self.operation.alpha
        of_alpha = np.log2(max(abs(alpha.real), abs(alpha.imag), 1))
        return overflow.of_solution(e, a, overflow.of_entries(b) + of_alpha)

    def compare(self, pair: Pair[Trsm]) -> None:
        pair.same_entries("x")


class TridiagonalSolveRule(Rule[TridiagonalSolve]):
    excuse = NEARLY_SINGULAR

    def test_factors(self, e: Evidence) -> None:
        """A row has three terms, however large n is."""
        (bands, b), x = e.inputs, e.factors["x"]
        e.solves(bands, as_columns(x), as_columns(b), product=_banded_product, terms=3)

    def test_failure(self, e: Evidence) -> None:
        condition.singular(e, e.inputs[0], rcond_of=_banded_rcond)

    def reach(self, e: Evidence) -> Array:
        bands, b = e.inputs
        return overflow.of_solution(e, bands, overflow.of_entries(b), _banded_rcond)

    def compare(self, pair: Pair[TridiagonalSolve]) -> None:
        pair.same_entries("x")


def _banded_product(bands: Array, x: Array) -> Array:
    """A x, where the columns of `bands` are those of a tridiagonal A."""
    product = bands[:, 1, :, None] * x
    product[:, :-1] += bands[:, 0, 1:, None] * x[:, 1:]
    product[:, 1:] += bands[:, 2, :-1, None] * x[:, :-1]
    return np.asarray(product)


def _banded_rcond(bands: Array) -> Array:
    """`reciprocal_condition`, or for long matrices an estimate in the 2-norm."""
    n = bands.shape[2]
    if n <= _DENSE_ORDER:
        return reciprocal_condition(_banded_product(bands, np.eye(n)[None]))
    bands = near_one(bands)
    least = np.array([_least_singular_value(one) for one in bands])
    return np.asarray(np.nan_to_num(least / norm(bands)))


def _least_singular_value(bands: Array) -> float:
    """By inverse iteration, which is quickest for the matrices that are nearly singular."""
    # NumPy has no banded solver, and lacli's kernel does not use this one.
    from scipy.linalg import LinAlgError, solve_banded

    adjoint_bands = np.stack([np.roll(bands[2], 1), bands[1], np.roll(bands[0], -1)]).conj()
    x = np.random.default_rng(0).standard_normal(bands.shape[1])
    try:
        for matrix in (bands, adjoint_bands) * 2:
            x = solve_banded((1, 1), matrix, x / np.linalg.norm(x), check_finite=False)
    except LinAlgError:
        return 0.0
    return float(1 / np.linalg.norm(x))
