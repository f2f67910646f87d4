"""A = U diag(s) Vh.

Complete factors prove their own values. Otherwise the values are compared with NumPy's, which is
a sharp test, because an error in A moves none of them by more than its norm.
"""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import adjoint, columns_at, gram, inner_products, lengths
from lacli.checks.evidence import Evidence
from lacli.checks.guarded import singular_values
from lacli.checks.mathematics import orthonormal, overflow
from lacli.checks.pair import Pair
from lacli.checks.rule import Rule
from lacli.operations.spectral import Svd


class SvdRule(Rule[Svd]):
    reach = staticmethod(overflow.of_norm)
    excuse = None

    def test_factors(self, e: Evidence) -> None:
        a = e.about(e.inputs[0])
        u, s, vh = e.get("u"), e.scaled("s"), e.get("vh")
        k = self.operation.keep or min(a.shape[1:])
        if s is not None:
            e.require("s ordered", np.diff(e.factors["s"], append=0) <= 0)
        if u is not None:
            e.unitary("u", u)
            e.signs("u")
        if vh is not None:
            e.unitary("vh", vh.mT)
        if u is not None and s is not None and vh is not None and k == min(a.shape[1:]):
            e.small("residual", a - u[:, :, :k] * s[:, None, :] @ vh[:, :k])
            return

        # Where the result has no values, those that its vectors imply are tested.
        if u is not None and vh is not None:
            u, v = u[:, :, :k], adjoint(vh[:, :k])
            image = a @ v
            s = inner_products(u, image).real if s is None else s
            e.small("residual", image - u * s[:, None, :])
            e.small("residual", adjoint(a) @ u - v * s[:, None, :])
        elif u is not None:
            s = _right_singular_vectors(e, adjoint(a), u[:, :, :k], s)
        elif vh is not None:
            s = _right_singular_vectors(e, a, adjoint(vh[:, :k]), s)
        else:
            e.remark("the residual, which needs u or vh; the values were compared with NumPy's")
        assert s is not None
        e.agree("s against NumPy", s, singular_values(a)[:, :k])

    def test_failure(self, e: Evidence) -> None:
        e.unconverged(min(e.inputs[0].shape[1:]))

    def compare(self, pair: Pair[Svd]) -> None:
        bases = {
            name: pair.get(name, thin) for name, thin in (("u", 2), ("vh", 1)) if pair.has(name)
        }
        if "vh" in bases:
            bases["vh"] = list(map(adjoint, bases["vh"]))
        for name, both in bases.items():
            pair.same_angles(name, both)
        if not pair.has("s"):
            k = min(both[0].shape[2] for both in bases.values())
            for name, both in bases.items():
                pair.same_directions(name, [vectors[:, :, :k] for vectors in both])
            return
        values, sortings = orthonormal.sorted_values(pair, "s")
        # Beyond a thin factor lie vectors of value 0; beyond --keep, any up to the last value kept.
        k = values[0].shape[1]
        cut = any(side.operation.keep for side in pair.sides)
        gaps = values[0] - values[0][:, :1] if cut else values[0]
        overlaps = []
        for name, both in bases.items():
            vectors = [
                columns_at(v[:, :, :k], places) for v, places in zip(both, sortings, strict=True)
            ]
            overlaps.append(orthonormal.same_vectors(pair, name, vectors, values, gaps, cut))
        if len(overlaps) == 2:
            # U₁ᴴ A V₂, by way of each result: the two sides have to turn together.
            left, right = overlaps
            turn = values[0][:, :, None] * right - left * values[1][:, None, :]
            pair.score("u against vh", np.abs(turn))


def _right_singular_vectors(e: Evidence, a: Array, v: Array, s: Array | None) -> Array:
    """AᴴA V = V S², and the columns of A V are orthogonal with lengths s. Returns s.

    The first alone would be blind to the vectors of values below √eps.
    """
    image = a @ v
    s = lengths(image) if s is None else s
    e.small_square("residual", adjoint(a) @ image - v * s[:, None, :] ** 2, a)
    unit = e.unit[:, None, None]
    error = gram(image) - s[:, None, :] ** 2 * np.eye(s.shape[1])
    e.score("residual", np.abs(error) / (unit * (np.abs(s[:, None, :] + s[:, :, None]) + unit)))
    return s
