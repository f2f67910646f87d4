"""A = U P, with orthonormal columns or rows in U and a positive semidefinite P.

P is unique and well-conditioned. U is not unique where A is singular, and any that fits is right.
"""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import adjoint, gram, largest
from lacli.checks.evidence import Evidence
from lacli.checks.excuse import ill_conditioned
from lacli.checks.guarded import tamed
from lacli.checks.mathematics import overflow
from lacli.checks.pair import Pair
from lacli.checks.rule import Rule
from lacli.operations.products import Polar

_NOT_UNIQUE = "the matrix does not determine its polar factors to within the tolerance"


class PolarRule(Rule[Polar]):
    excuse = ill_conditioned(_NOT_UNIQUE, "u", "p")

    def test_factors(self, e: Evidence) -> None:
        a, u, p = e.inputs[0], e.get("u"), e.get("p")
        m, n = a.shape[1:]
        # U is the same on both sides, so alone it is tested with the smaller P.
        left = m < n if p is None else self.operation.side == "left"
        a = e.about(a.mT if left else a)
        if p is not None:
            e.exactly_hermitian("p")
            p = e.scaled("p")
        if left:
            u, p = (None if x is None else x.mT for x in (u, p))
        if u is not None:
            e.unitary("u", _upright(u))
            implied = adjoint(u) @ a
            p = implied if p is None else p
            e.small("residual", a - u @ p)
            # A wide U does not show what P does outside of its rows.
            e.small("residual", p - implied)
            if self.operation.rotation:
                e.require("rotation", np.linalg.det(tamed(u)).real > 0)
        if p is not None and p.size:
            e.agree("p Hermitian", p, adjoint(p))
            w = _against_singular_values(e, a, p) if u is None else np.linalg.eigvalsh(tamed(p))
            self._test_signs(e, a, w)

    def _test_signs(self, e: Evidence, a: Array, w: Array) -> None:
        """With --rotation, the eigenvalue of P that is least in size has the sign of det A."""
        if not self.operation.rotation:
            e.score("p semidefinite", -w[:, 0] / e.unit)
            return
        e.score("rotation", -(w[:, :1] + w[:, 1:2]) / (2 * e.unit[:, None]))
        e.score("rotation", -np.linalg.slogdet(a).sign * w[:, 0] / e.unit)

    def test_failure(self, e: Evidence) -> None:
        e.unconverged(min(e.inputs[0].shape[1:]))

    def reach(self, e: Evidence) -> Array:
        return overflow.of_norm(e)

    def compare(self, pair: Pair[Polar]) -> None:
        for name in pair.shared:
            pair.same_entries(name)
        if not pair.has("u", "p") or not (pair.scores["u"] > pair.rtol).any():
            return
        us, ps = pair.get("u"), pair.scaled("p")
        left = self.operation.side == "left"
        products = [p @ u if left else u @ p for u, p in zip(us, ps, strict=True)]
        angles = largest(np.abs(gram(_upright(us[0])) - gram(_upright(us[1]))))
        alike = np.maximum(pair.distance(products), angles) <= pair.rtol
        if self.operation.rotation:
            alike &= np.linalg.det(tamed(us[0] @ us[1])).real > 0
        # Whoever asks for less than the default --rtol wants to hear of rounding.
        alike &= pair.scores["u"] > np.sqrt(pair.eps)
        pair.excuse(_NOT_UNIQUE, np.where(alike, np.inf, 0), "u")


def _upright(u: Array) -> Array:
    return u.mT if u.shape[1] < u.shape[2] else u


def _against_singular_values(e: Evidence, a: Array, p: Array) -> Array:
    """|P| = V S Vᴴ, which leaves open only the signs of P's eigenvalues. Gives those."""
    e.remark("the residual, which needs u; p was compared with NumPy's SVD")
    _, s, vh = np.linalg.svd(tamed(a), full_matrices=False)
    w, v = np.linalg.eigh(tamed(p))
    modulus = v * np.abs(w)[:, None, :] @ adjoint(v)
    e.agree("p against NumPy", modulus, adjoint(vh) * s[:, None, :] @ vh)
    return np.asarray(w)
