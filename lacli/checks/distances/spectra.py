"""Rules for values and their vectors.

Let V₂ = V₁ C. Then ‖V₁ (W₁ C − C W₂)‖ is the residual of the second result in the matrix that the
first describes. It weighs the mixing of two vectors by the gap between their values, so any basis
of a degenerate subspace passes, and no clusters have to be drawn.
"""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import (
    adjoint,
    anywhere,
    column_exponents,
    columns_at,
    largest,
    left_inverse,
    lengths,
    shifted,
    tamed,
)
from lacli.checks.distances.pair import Op, Pair, up_to_phases
from lacli.checks.factors import sort_key
from lacli.checks.findings import Findings
from lacli.checks.ratios import THRESHOLD
from lacli.operations.spectral import Eig, Eigh, Svd

_ILL_CONDITIONED = "the eigenvalues or their vectors are too ill-conditioned to compare"
_CUT_THROUGH = "the last vectors differ, as they may if --keep cuts through a degenerate subspace"


def svd(pair: Pair[Svd]) -> None:
    bases = {name: pair.get(name, thin) for name, thin in (("u", 2), ("vh", 1)) if pair.has(name)}
    if "vh" in bases:
        bases["vh"] = list(map(adjoint, bases["vh"]))
    for name, both in bases.items():
        pair.same_angles(name, both)
    if not pair.has("s"):
        k = min(both[0].shape[2] for both in bases.values())
        for name, both in bases.items():
            pair.same_directions(name, [vectors[:, :, :k] for vectors in both])
        return
    values, orders = _sorted_values(pair, "s")
    # Beyond a thin factor lie vectors of value 0; beyond --keep, any up to the last value kept.
    k = values[0].shape[1]
    cut = any(side.operation.keep for side in pair.sides)
    gaps = values[0] - values[0][:, :1] if cut else values[0]
    overlaps = []
    for name, both in bases.items():
        vectors = [columns_at(v[:, :, :k], order) for v, order in zip(both, orders, strict=True)]
        overlaps.append(_same_orthonormal_vectors(pair, name, vectors, values, gaps, cut))
    if len(overlaps) == 2:
        # U₁ᴴ A V₂, by way of each result: the two sides have to turn together.
        left, right = overlaps
        turn = values[0][:, :, None] * right - left * values[1][:, None, :]
        pair.score("u against vh", np.abs(turn))


def eigh(pair: Pair[Eigh]) -> None:
    first, second = (side.operation for side in pair.sides)
    if not pair.has("eigenvalues"):
        v1, v2 = pair.get("eigenvectors")
        same_way = first.descending == second.descending
        pair.same_directions("eigenvectors", [v1, v2 if same_way else v2[:, :, ::-1]])
        return
    values, orders = _sorted_values(pair, "eigenvalues")
    if pair.has("eigenvectors"):
        both = pair.get("eigenvectors")
        noise = np.zeros(pair.count)
        if first.metric and both[0].size:
            both, noise = _in_orthonormal_coordinates(pair, *both)
        else:
            pair.same_angles("eigenvectors", both)
        last = values[0][:, :1] if first.descending else values[0][:, -1:]
        vectors = list(map(columns_at, both, orders))
        cut = both[0].shape[2] < both[0].shape[1]
        gaps = np.abs(values[0] - last) if cut else np.ones_like(last)
        _same_orthonormal_vectors(pair, "eigenvectors", vectors, values, gaps, cut)
        pair.excuse(_ILL_CONDITIONED, noise, "eigenvalues", "eigenvectors")
    if first.keep:
        _doubt_the_norm(pair)


def eig(pair: Pair[Eig]) -> None:
    names = [name for name in ("eigenvectors", "left_eigenvectors") if pair.has(name)]
    if not pair.has("eigenvalues"):
        for name in names:
            pair.same_directions(name, pair.get(name))
        return
    spectra, operation = pair.scaled("eigenvalues"), pair.sides[0].operation
    size = pair.size(spectra)
    cut = any(side.operation.keep for side in pair.sides)
    if not names and not cut:
        same_spectrum(pair, spectra, size)
        return
    order = _matching(spectra[0], spectra[1])
    w1, w2 = spectra[0] / size[:, None], columns_at(spectra[1], order) / size[:, None]
    apart, gaps = np.abs(w1 - w2), np.ones(w1.shape)
    tied = np.zeros(pair.count, dtype=bool)
    if cut:
        # Of the values that rank as the last one kept does, each result may have kept others.
        keys = sort_key(operation, w1), sort_key(operation, w2)
        gaps = np.maximum(*(np.abs(key - keys[0].max(axis=1, keepdims=True)) for key in keys))
        tied = (largest(apart) > pair.rtol) & (largest(np.minimum(apart, gaps)) <= pair.rtol)
        pair.leave_undecided("--keep cuts through eigenvalues that tie in the order", tied)
    else:
        _same_trace(pair, names, [w / size[:, None] for w in spectra])
    if not names:
        pair.score("eigenvalues", np.where(tied, 0, largest(apart)))
    for name in names:
        v1, v2 = pair.get(name)
        v2 = columns_at(v2, order)
        pair.score(name, np.abs(lengths(v1) - lengths(v2)))
        # Most matrices agree vector by vector. Only the others need inverses.
        distance = largest(np.maximum(up_to_phases(v1, v2), apart))
        pair.score(name, np.where(distance > pair.rtol, 0, distance))
        if (hard := (distance > pair.rtol) & ~tied).any():
            # Left eigenvectors are the right ones of Aᴴ.
            values = (w[hard] if name == "eigenvectors" else w[hard].conj() for w in (w1, w2))
            both = list(zip((v1[hard], v2[hard]), values, strict=True))
            for one, other in (both, both[::-1]):
                pair.include(_eigenpairs_apart(pair, name, *one, *other, gaps[hard]), hard)
    if cut:
        _doubt_the_norm(pair)


def _same_trace(pair: Pair[Eig], names: list[str], spectra: list[Array]) -> None:
    """However sensitive the eigenvalues are, their sum moves only by eps·‖A‖. But ‖A‖ can be far
    above all of them."""
    distance = _power_sums_apart(spectra[0], spectra[1], powers=1)
    if (far := distance > pair.rtol).any():
        rounding, size = spectra[0].shape[1] * pair.eps, np.ones(pair.count)
        for name in names:
            for w, v in zip(spectra, pair.get(name), strict=True):
                size[far] = np.maximum(size[far], _least_norm(w[far], v[far], rounding))
        excused = far & (size > 1) & (distance <= THRESHOLD * rounding * size)
        pair.leave_undecided(_ILL_CONDITIONED, excused)
        distance = np.where(excused, 0, distance)
    pair.score("eigenvalues", distance)


def _least_norm(w: Array, v: Array, rounding: float) -> Array:
    """A matrix that has these eigenpairs, but for rounding, has at least this norm: two nearly
    parallel vectors with different values take a large one."""
    bounds = np.zeros(w.shape)
    for j in range(w.shape[1]):
        angles = up_to_phases(v, np.broadcast_to(v[:, :, j : j + 1], v.shape))
        bounds[:, j] = largest(np.abs(w - w[:, j : j + 1]) / (2 * (angles + rounding)))
    return largest(bounds)


def same_spectrum(pair: Pair[Op], both: list[Array], size: Array) -> None:
    """Eigenvalues without vectors, so without condition numbers. Rounding scatters an
    ill-conditioned cluster but keeps its power sums, which an error does not."""
    first, second = (w / size[:, None] for w in both)
    distance = largest(np.abs(first - columns_at(second, _matching(first, second))))
    scattered = (distance > pair.rtol) & (_power_sums_apart(first, second, powers=3) <= pair.rtol)
    pair.leave_undecided(_ILL_CONDITIONED, scattered)
    pair.score("eigenvalues", np.where(scattered, 0, distance))


def _power_sums_apart(first: Array, second: Array, powers: int) -> Array:
    sums = [np.abs((first**p - second**p).sum(axis=1)) / p for p in range(1, powers + 1)]
    return np.asarray(np.max(sums, axis=0))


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


def _sorted_values(pair: Pair[Op], name: str) -> tuple[list[Array], list[Array]]:
    """Compares real values. Gives them ascending and relative to the norm, and their orders."""
    both = pair.scaled(name)
    orders = [np.argsort(values.real, axis=1) for values in both]
    size = pair.size(both)[:, None]
    values = [columns_at(w, order) / size for w, order in zip(both, orders, strict=True)]
    pair.score(name, np.abs(values[0] - values[1]))
    return [w.real for w in values], orders


def _same_orthonormal_vectors(
    pair: Pair[Op], name: str, vectors: list[Array], values: list[Array], gaps: Array, cut: bool
) -> Array:
    """`gaps` bound from below how far each value is from those that were not written. Returns C."""
    overlap = np.asarray(adjoint(vectors[0]) @ vectors[1])
    pair.score(name, lengths(overlap * (values[0][:, :, None] - values[1][:, None, :])))
    leak = lengths(vectors[1] - vectors[0] @ overlap)
    pair.score(name, leak * gaps)
    if cut:
        pair.leave_undecided(_CUT_THROUGH, largest(leak) > pair.rtol)
    return overlap


def _matching(first: Array, second: Array) -> Array:
    """For each value of `first` in turn, the place of the nearest in `second` not yet taken."""
    order = np.empty(first.shape, dtype=np.int64)
    taken = np.zeros(first.shape)
    for j, value in enumerate(first.T):
        order[:, j] = (np.abs(second - value[:, None]) + taken).argmin(axis=1)
        taken[np.arange(len(first)), order[:, j]] = np.inf
    return order


def _eigenpairs_apart(
    pair: Pair[Eig], name: str, v1: Array, w1: Array, v2: Array, w2: Array, gaps: Array
) -> Findings:
    """Holds the second result against the first, allowing for the condition of the first."""
    inverse = left_inverse(v1)
    noise = THRESHOLD * v1.shape[1] * pair.eps * lengths(inverse.mT)
    worst_noise = largest(noise)[:, None]
    # The norm of A can be far above its largest eigenvalue. The vectors tell, if they are sound.
    size = largest(lengths(v1 * w1[:, None, :] @ inverse))[:, None]
    size = np.where(worst_noise < 1, np.maximum(size, 1), 1)
    # If they are not, the norm is unknown, and so is how far a sensitive eigenvalue can stray.
    noise = np.where((worst_noise >= 1) & (noise > pair.rtol), np.inf, noise)
    worst_noise = largest(noise)[:, None]
    coordinates = inverse @ v2
    mixing = lengths(v1 @ (coordinates * (w1[:, :, None] - w2[:, None, :])))
    leak = lengths(v2 - v1 @ coordinates)
    cut_through = (leak > pair.rtol) & (leak * gaps <= pair.rtol) & (v1.shape[2] < v1.shape[1])

    findings = Findings(len(v1))
    findings.leave_undecided(_CUT_THROUGH, anywhere(cut_through))
    for test, distance, explained in (
        ("eigenvalues", np.abs(w1 - w2) / size, noise),
        (name, np.where(cut_through, 0, np.maximum(mixing, leak * gaps) / size), worst_noise),
    ):
        excused = (distance > pair.rtol) & (distance <= explained)
        findings.score(test, np.where(excused, 0, distance))
        findings.leave_undecided(_ILL_CONDITIONED, anywhere(excused))
    return findings


def _doubt_the_norm(pair: Pair[Op]) -> None:
    pair.remark(
        "with --keep, the norm and the conditioning are judged from what was kept, so this "
        "difference may be rounding; to be sure, compare whole results",
        pair.worst > pair.rtol,
    )
