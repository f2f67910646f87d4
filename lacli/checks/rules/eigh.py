"""A V = V diag(w) for Hermitian A, and A V = B V diag(w) with a metric B.

Complete factors prove their own values. Otherwise the values are compared with NumPy's, which is
a sharp test, because an error in A moves none of them by more than its norm.
"""

from collections.abc import Sequence

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import (
    adjoint,
    columns_at,
    diagonal,
    each,
    hermitian,
    inner_products,
    lengths,
    norm,
    not_diagonal,
)
from lacli.checks.evidence import THRESHOLD, Evidence
from lacli.checks.excuse import ON_THE_EDGE, Excuse, Witness, on_the_edge
from lacli.checks.guarded import tamed
from lacli.checks.mathematics import eigenvalues, minors, orthonormal, overflow
from lacli.checks.pair import Pair
from lacli.checks.rule import Rule
from lacli.checks.scaling import column_exponents, shifted
from lacli.operations.spectral import Eigh

_NO_VECTORS = "the residual, which needs eigenvectors; the values were compared with NumPy's"


class EighRule(Rule[Eigh]):
    conditioned_input = 1

    def meant(self, inputs: list[Array]) -> list[Array]:
        return [hermitian(x, self.operation.uplo) for x in inputs]

    def test_factors(self, e: Evidence) -> None:
        direction = -1 if self.operation.descending else 1
        if (w := e.get("eigenvalues")) is not None:
            e.require("eigenvalues ordered", direction * np.diff(w) >= 0)
        test = _with_metric if self.operation.metric else _without_metric
        test(e, direction, self.operation.keep)

    def test_failure(self, e: Evidence) -> None:
        """With a metric, the codes above n name a minor of it."""
        n = e.inputs[0].shape[1]
        of_metric = (e.info > n) & self.operation.metric
        iterates = np.any([not_diagonal(x) for x in e.inputs], axis=0)
        e.require("info", of_metric | ((e.info <= n) & iterates))
        if of_metric.any():
            minors.first_fails(e, e.inputs[1], e.info - n, where=of_metric)

    def reach(self, e: Evidence) -> Array:
        bits = overflow.of_norm(e)
        if not self.operation.metric:
            return bits
        b = e.inputs[1]
        return np.asarray(bits + np.maximum(overflow.of_inverse(e, b), 0) + overflow.of_sums(b))

    def compare(self, pair: Pair[Eigh]) -> None:
        first, second = (side.operation for side in pair.sides)
        if not pair.has("eigenvalues"):
            v1, v2 = pair.get("eigenvectors")
            same_way = first.descending == second.descending
            pair.same_directions("eigenvectors", [v1, v2 if same_way else v2[:, :, ::-1]])
            return
        values, sortings = orthonormal.sorted_values(pair, "eigenvalues")
        if pair.has("eigenvectors"):
            both = pair.get("eigenvectors")
            noise = np.zeros(pair.count)
            if first.metric and both[0].size:
                both, noise = _in_orthonormal_coordinates(pair, *both)
            else:
                pair.same_angles("eigenvectors", both)
            last = values[0][:, :1] if first.descending else values[0][:, -1:]
            vectors = list(map(columns_at, both, sortings))
            cut = both[0].shape[2] < both[0].shape[1]
            gaps = np.abs(values[0] - last) if cut else np.ones_like(last)
            orthonormal.same_vectors(pair, "eigenvectors", vectors, values, gaps, cut)
            pair.excuse(eigenvalues.ILL_CONDITIONED, noise, "eigenvalues", "eigenvectors")
        if first.keep:
            eigenvalues.doubt_the_norm(pair)

    @property
    def excuse(self) -> Excuse | None:
        return ON_THE_EDGE._replace(applies=_metric_on_the_edge) if self.operation.metric else None


def _without_metric(e: Evidence, direction: int, keep: int | None) -> None:
    a = e.about(e.inputs[0])
    w, v = e.scaled("eigenvalues"), e.get("eigenvectors")
    complete = w is not None and v is not None and w.shape[1] == a.shape[1]
    if v is None:
        e.remark(_NO_VECTORS)
    else:
        e.unitary("eigenvectors", v)
        e.signs("eigenvectors")
        image = a @ v
        w = inner_products(v, image).real if w is None else w
        e.small("residual", image - v * w[:, None, :])
    if w is not None and not complete:
        reference = np.linalg.eigvalsh(tamed(a))[:, ::direction]
        e.agree("eigenvalues against NumPy", w, reference[:, :keep])


def _with_metric(e: Evidence, direction: int, keep: int | None) -> None:
    """Every program reduces the problem with the Cholesky factor of B, so the errors that it is
    allowed grow with ‖B⁻¹‖. That method is blind to a diagonal scaling, so B is judged with a
    diagonal near 1."""
    (a, b), w, v = e.inputs, e.get("eigenvalues"), e.get("eigenvectors")
    n = a.shape[1]
    e.signs("eigenvectors")
    if not n:
        return

    of_rows = np.frexp(np.abs(diagonal(b)))[1][:, :, None] // 2
    of_entries = of_rows + of_rows.mT
    of_w = np.where(a == 0, -9999, np.frexp(np.abs(a / 2))[1] - of_entries).max(axis=(1, 2))
    of_w = np.where(of_w == -9999, 0, of_w)
    a, b = e.about(shifted(a, -of_entries - each(of_w, a))), shifted(b, -of_entries)
    of_w = (of_w + 1 - np.frexp(e.scale)[1])[:, None]
    spectrum, basis = np.linalg.eigh(tamed(b))
    least, size = np.maximum(spectrum[:, :1], e.eps**2), norm(b)[:, None]
    e.score("info", -spectrum[:, :1] / (size * e.rounding))
    blurred = THRESHOLD * e.rounding * size > least
    e.leave_undecided("the eigenvalues, as B is singular to working precision", blurred[:, 0])
    # A stored eigenvalue may have underflowed.
    spacing = np.ldexp(e.tiny, -of_w)
    w = None if w is None else np.ldexp(w, -of_w)

    complete = w is not None and v is not None and w.shape[1] == n
    if v is None:
        e.remark(_NO_VECTORS)
    else:
        v = shifted(v, of_rows)
        left, right, length = a @ v, b @ v, lengths(v)
        allowed = e.rounding * np.sqrt(size / least)[:, :, None] * size[:, :, None]
        error = np.abs(adjoint(v) @ right - np.eye(v.shape[2]))
        allowed = allowed * length[:, None] * length[..., None]
        e.score("eigenvectors B-orthonormal", error / allowed)
        w = inner_products(v, left).real if w is None else w
        allowed = e.unit[:, None] * np.sqrt(size) / least
        allowed = allowed + e.rounding * (np.abs(w) + spacing) * size * length
        e.score("residual", lengths(left - right * w[:, None]) / allowed)
    if w is not None and not complete:
        root = basis / np.sqrt(np.maximum(spectrum, least))[:, None]
        true = np.linalg.eigvalsh(tamed(adjoint(root) @ a @ root))[:, ::direction][:, :keep]
        allowed = (e.unit[:, None] + e.rounding * (np.abs(true) * size + spacing)) / least
        e.score("eigenvalues against NumPy", np.where(blurred, 0, np.abs(w - true) / allowed / 2))


def _metric_on_the_edge(witnesses: Sequence[Witness], inputs: Sequence[Array]) -> Array:
    return on_the_edge(witnesses, inputs, offset=inputs[0].shape[1])


def _in_orthonormal_coordinates(
    pair: Pair[Eigh], first: Array, second: Array
) -> tuple[list[Array], Array]:
    """Vectors that are orthonormal in an unknown metric B, in coordinates in which the first are
    columns of the identity. Compares their angles, and says how much rounding may differ."""
    _, n, k = first.shape
    of_rows = column_exponents(np.concatenate([first, second], axis=2).mT, np.finfo(float).tiny).mT
    first, second = shifted(first, -of_rows), shifted(second, -of_rows)
    u, s, vh = np.linalg.svd(tamed(first))
    s = np.maximum(s, 1e-20)
    parts = adjoint(u) @ second
    inside = adjoint(vh) @ (parts[:, :k] / s[:, :, None])
    outside = parts[:, k:] / s[:, :1, None]
    # Beyond --keep B is unknown, so of a vector that reaches there only the leak can be judged.
    stays = lengths(outside)[:, None] <= pair.rtol
    both = [
        np.broadcast_to(np.eye(n, k), first.shape),
        np.concatenate([np.where(stays, inside, np.eye(k)), outside], axis=1),
    ]
    pair.same_angles("eigenvectors", [vectors * stays for vectors in both])
    return both, THRESHOLD * n * pair.eps * (s[:, 0] / s[:, -1]) ** 2
