"""Reductions by Householder reflectors, and the product of such reflectors."""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import (
    Arrays,
    adjoint,
    columns_at,
    diagonal,
    everywhere,
    hermitian,
    largest,
    lengths,
    norm,
)
from lacli.checks.evidence import Evidence
from lacli.checks.guarded import grams, tamed
from lacli.checks.mathematics import overflow, similarity
from lacli.checks.pair import Op, Pair
from lacli.checks.rule import Rule
from lacli.operations.base import INFO_OUTSIDE_RANGE
from lacli.operations.orthogonal import Hessenberg, HouseholderProduct, Qr, Tridiagonal

_OTHER_REDUCTION = "the reduction is ill-conditioned, or starts elsewhere"


class ReductionRule(Rule[Op]):
    """Unitary transformations, in a fixed number: they cannot fail, and keep the norm."""

    reach = staticmethod(overflow.of_norm)
    excuse = None

    def test_failure(self, e: Evidence) -> None:
        e.refute()


class QrRule(ReductionRule[Qr]):
    def unpacked(self, arrays: Arrays) -> Arrays:
        if (reflectors := arrays.get("reflectors")) is None:
            return {}
        _, m, n = reflectors.shape
        inner = m if self.operation.full else min(m, n)
        factors = {"r": np.triu(reflectors[:, :inner])}
        if "tau" in arrays:
            factors["q"] = householder_product(reflectors, arrays["tau"], inner)
        return factors

    def test_factors(self, e: Evidence) -> None:
        a = e.about(e.inputs[0])
        q, r, columns = e.get("q"), e.scaled("r"), e.permutation()
        e.zero_below("r")
        _note_lone_reflectors(e)
        if q is not None:
            e.unitary("q", q)
        if self.operation.pivoting and r is not None:
            # Pivots are chosen by updated column norms, which keep half the digits.
            d = np.abs(diagonal(r))
            e.score("pivot order", np.diff(d) / (np.sqrt(e.eps) * d[:, :-1] + e.unit[:, None]))
        if columns is not None:
            a = columns_at(a, columns)

        if q is None and r is None:
            e.leave_undecided("the residual, which needs q or r")
        elif self.operation.pivoting and columns is None:
            e.remark("the order of the columns, which needs permutation")
            if q is not None:
                product = q @ (adjoint(q) @ a if r is None else r)
                e.same_gram("row products", adjoint(product), adjoint(a))
            elif r is not None:
                similarity.same_singular_values(e, r, a)
        elif q is not None:
            e.small("residual", a - q @ (np.triu(adjoint(q) @ a) if r is None else r))
        elif r is not None:
            e.remark("the residual, which needs q; RᴴR was compared with AᴴA")
            e.same_gram("column products", r, a)

    def compare(self, pair: Pair[Qr]) -> None:
        if not pair.has("r"):
            pair.same_lone_basis("q")
            return
        rs = products = pair.scaled("r", thin=1)
        pair.same_zeros("r", rs)
        if pair.has("q"):
            pair.cover("reflectors", "tau")
            qs = pair.get("q", thin=2)
            pair.same_angles("q", qs)
            products = [q @ r for q, r in zip(qs, rs, strict=True)]
        inverses = pair.inverse_permutations([r.shape[2] for r in rs])
        products = list(map(columns_at, products, inverses))
        if not pair.has("q"):
            products = grams(*products)
        pair.same_product(products, rs, "other pivots, or dependent columns")


class HessenbergRule(ReductionRule[Hessenberg]):
    def unpacked(self, arrays: Arrays) -> Arrays:
        if "reflectors" not in arrays:
            return {}
        factors = {"h": np.triu(arrays["reflectors"], -1)}
        if "tau" in arrays:
            factors["q"] = _similarity_product(arrays["reflectors"], arrays["tau"])
        return factors

    def test_factors(self, e: Evidence) -> None:
        a = e.about(e.inputs[0])
        h, q = e.scaled("h"), e.get("q")
        e.zero_below("h", -1)
        _note_lone_reflectors(e)
        if e.conventions:
            e.require("info", self._triangular_outside_range(e.inputs[0]))
        if q is not None:
            similarity.reduces(e, a, "q", q, np.triu(adjoint(q) @ a @ q, -1) if h is None else h)
            if e.conventions:
                moved = np.zeros(a.shape[1], dtype=bool)
                moved[self.operation.low + 1 : self.operation.high] = True
                outside = np.where(np.outer(moved, moved), 0, q - np.eye(len(moved)))
                e.score("q within range", np.abs(outside) / e.rounding)
        elif h is not None:
            e.remark("the residual, which needs q; singular values and traces were compared")
            similarity.same_singular_values(e, h, a)
            similarity.same_traces(e, a, diagonal(h).sum(axis=1), similarity.trace_of_square(h))
        else:
            e.leave_undecided("the residual, which needs h or q")

    def own_codes(self, info: Array) -> Array:
        return np.asarray(info == INFO_OUTSIDE_RANGE)

    def test_failure(self, e: Evidence) -> None:
        e.require("info", ~self._triangular_outside_range(e.inputs[0]))

    def compare(self, pair: Pair[Hessenberg]) -> None:
        if pair.has("h", "q"):
            pair.cover("reflectors", "tau")
        similarity.same_reduction(pair, "h", "q", _OTHER_REDUCTION)

    def _triangular_outside_range(self, a: Array) -> Array:
        inside = slice(self.operation.low, self.operation.high)
        below = np.tri(a.shape[1], k=-1, dtype=bool)
        below[inside, inside] = False
        return everywhere(a[:, below] == 0)


class TridiagonalRule(ReductionRule[Tridiagonal]):
    def meant(self, inputs: list[Array]) -> list[Array]:
        return [hermitian(inputs[0], self.operation.uplo)]

    def unpacked(self, arrays: Arrays) -> Arrays:
        """From the upper triangle the reduction runs backwards, as with all axes reversed."""
        step = -1 if self.operation.uplo == "upper" else 1
        factors = {}
        if "reflectors" in arrays:
            packed = arrays["reflectors"]
            factors = {"d": diagonal(packed), "e": diagonal(packed, -step)}
            if "tau" in arrays:
                q = _similarity_product(packed[:, ::step, ::step], arrays["tau"][:, ::step])
                factors["q"] = q[:, ::step, ::step]
        bands = factors | dict(arrays)
        if "d" in bands and "e" in bands:
            count, n = bands["d"].shape
            t, i = np.zeros((count, n, n), np.result_type(bands["d"], bands["e"])), np.arange(n)
            t[:, i, i] = bands["d"]
            t[:, i[1:], i[:-1]] = t[:, i[:-1], i[1:]] = bands["e"]
            factors["t"] = t
        return factors

    def test_factors(self, e: Evidence) -> None:
        a = e.about(e.inputs[0])
        t, q = e.scaled("t"), e.get("q")
        _note_lone_reflectors(e)
        if q is not None:
            image = (adjoint(q) @ a @ q).real
            similarity.reduces(e, a, "q", q, np.tril(np.triu(image, -1), 1) if t is None else t)
            for name, offset in ("d", 0), ("e", -1):
                if t is None and (band := e.scaled(name)) is not None:
                    e.small("residual", band - diagonal(image, offset))
        elif t is not None:
            e.remark("the residual, which needs q; the eigenvalues were compared")
            e.agree("eigenvalues", np.linalg.eigvalsh(tamed(t)), np.linalg.eigvalsh(tamed(a)))
        else:
            e.leave_undecided("the residual, which needs q, or both d and e")

    def compare(self, pair: Pair[Tridiagonal]) -> None:
        if pair.has("t"):
            pair.cover("d", "e")
        if pair.has("t", "q"):
            pair.cover("reflectors", "tau")
        similarity.same_reduction(pair, "t", "q", _OTHER_REDUCTION)


class HouseholderProductRule(ReductionRule[HouseholderProduct]):
    def test_factors(self, e: Evidence) -> None:
        """Q is unitary only if the input is sound, so it is held against the product itself."""
        q = e.factors["q"]
        product = householder_product(e.inputs[0], e.inputs[1], q.shape[2])
        unit = max(q.shape[1], 1) * e.eps * np.maximum(norm(product), 1)
        e.score("product", norm(q - product) / unit)

    def reach(self, e: Evidence) -> Array:
        """I − τ v vᴴ has the eigenvalues 1 and 1 − τ vᴴv. Blocked codes also form vᴴv itself."""
        vectors, tau = e.inputs
        squares = 1 + lengths(vectors[:, :, : tau.shape[1]]) ** 2
        stretch = np.log2(np.maximum(np.abs(1 - tau * squares), 1)).sum(axis=1)
        terms = largest(squares * np.maximum(np.abs(tau), 1))
        return np.asarray(stretch + np.log2(terms) + overflow.of_sums(vectors))

    def compare(self, pair: Pair[HouseholderProduct]) -> None:
        pair.same_entries("q")


def householder_product(reflectors: Array, tau: Array, columns: int) -> Array:
    """The first columns of H₁ H₂ ⋯, where Hⱼ = I − τⱼ vⱼ vⱼᴴ and vⱼ lies below the diagonal."""
    count, m, _ = reflectors.shape
    q = np.tile(np.eye(m, columns, dtype=np.result_type(reflectors, tau)), (count, 1, 1))
    for j in reversed(range(tau.shape[1])):
        v = reflectors[:, j:, j : j + 1].copy()
        v[:, 0] = 1
        q[:, j:, j:] -= tau[:, j, None, None] * v * (adjoint(v) @ q[:, j:, j:])
    return q


def _similarity_product(reflectors: Array, tau: Array) -> Array:
    """Q of a two-sided reduction, whose reflectors lie below the first subdiagonal."""
    count, n, _ = reflectors.shape
    q = np.tile(np.eye(n, dtype=np.result_type(reflectors, tau)), (count, 1, 1))
    q[:, 1:, 1:] = householder_product(reflectors[:, 1:], tau, max(n - 1, 0))
    return q


def _note_lone_reflectors(e: Evidence) -> None:
    if ("reflectors" in e.factors) != ("tau" in e.factors):
        e.leave_gap("the Householder vectors, which need both reflectors and tau")
