"""A V = V diag(w) and Lᴴ A = diag(w) Lᴴ."""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import anywhere, columns_at, diagonal, inner_products, largest, lengths
from lacli.checks.evidence import THRESHOLD, Evidence
from lacli.checks.excuse import HIDDEN_NORM
from lacli.checks.findings import Findings
from lacli.checks.guarded import left_inverse, tamed
from lacli.checks.mathematics import eigenvalues, overflow, similarity
from lacli.checks.pair import Pair, up_to_phases
from lacli.checks.rule import Rule
from lacli.operations.spectral import Eig


class EigRule(Rule[Eig]):
    reach = staticmethod(overflow.of_norm)
    excuse = HIDDEN_NORM

    def test_factors(self, e: Evidence) -> None:
        a = e.about(e.inputs[0])
        w = e.scaled("eigenvalues")
        sides = [name for name in ("eigenvectors", "left_eigenvectors") if name in e.factors]
        for name in sides:
            v = e.factors[name]
            e.score(f"{name} unit length", np.abs(lengths(v) - 1) / e.rounding)
            e.signs(name)
            # Lᴴ A = diag(w) Lᴴ is Aᵀ L̄ = L̄ diag(w).
            v, image = (v, a @ v) if name == "eigenvectors" else (v.conj(), a.mT @ v.conj())
            if w is None:
                w = inner_products(v, image)
            e.small("residual", image - v * w[:, None, :])
        assert w is not None
        if not sides:
            eigenvalues.belong_to(e, a, w)
        if self.operation.sort:
            _in_order(self.operation, e, w)
        if w.shape[1] == a.shape[1]:
            similarity.same_traces(e, a, w.sum(axis=1), (w * w).sum(axis=1))
        else:
            _come_first(self.operation, e, a, w)

    def test_failure(self, e: Evidence) -> None:
        e.unconverged(e.inputs[0].shape[1], np.tril(e.inputs[0]))

    def compare(self, pair: Pair[Eig]) -> None:
        names = [name for name in ("eigenvectors", "left_eigenvectors") if pair.has(name)]
        if not pair.has("eigenvalues"):
            for name in names:
                pair.same_directions(name, pair.get(name))
            return
        spectra = pair.scaled("eigenvalues")
        size = pair.size(spectra)
        cut = any(side.operation.keep for side in pair.sides)
        if not names and not cut:
            eigenvalues.same_spectrum(pair, spectra, size)
            return
        places = eigenvalues.matching(spectra[0], spectra[1])
        w1, w2 = spectra[0] / size[:, None], columns_at(spectra[1], places) / size[:, None]
        apart, gaps = np.abs(w1 - w2), np.ones(w1.shape)
        tied = np.zeros(pair.count, dtype=bool)
        if cut:
            # Of the values that rank as the last one kept does, each result may keep others.
            keys = _sort_key(self.operation, w1), _sort_key(self.operation, w2)
            gaps = np.maximum(*(np.abs(key - keys[0].max(axis=1, keepdims=True)) for key in keys))
            tied = (largest(apart) > pair.rtol) & (largest(np.minimum(apart, gaps)) <= pair.rtol)
            pair.leave_undecided("--keep cuts through eigenvalues that tie in the order", tied)
        else:
            _same_trace(pair, names, [w / size[:, None] for w in spectra])
        if not names:
            pair.score("eigenvalues", np.where(tied, 0, largest(apart)))
        for name in names:
            v1, v2 = pair.get(name)
            v2 = columns_at(v2, places)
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
            eigenvalues.doubt_the_norm(pair)


def _sort_key(operation: Eig, w: Array) -> Array:
    """What ascends along sorted eigenvalues."""
    key = w.real if operation.sort == "real" else w.imag if operation.sort == "imag" else np.abs(w)
    return -key if operation.descending else key


def _in_order(operation: Eig, e: Evidence, w: Array) -> None:
    steps = np.diff(_sort_key(operation, w))
    if "eigenvalues" not in e.factors:
        e.small("eigenvalues ordered", np.minimum(steps, 0))
        return
    # A modulus is rounded, and so is any subnormal number.
    size = np.maximum(np.abs(w[:, 1:]), e.tiny * np.maximum(e.scale[:, None], 1))
    e.score("eigenvalues ordered", -steps / size / e.eps)
    if e.conventions:
        # Ties go by the real and then the imaginary part. Those of a conjugate pair are exact.
        stored = e.factors["eigenvalues"]
        tied = (stored[:, 1:] == stored[:, :-1].conj()) & (operation.sort != "imag")
        rise = np.diff(stored.imag) * (-1 if operation.descending else 1)
        e.require("eigenvalues ordered", ~tied | (rise >= 0))


def _come_first(operation: Eig, e: Evidence, a: Array, w: Array) -> None:
    """The j-th kept value has the j-th place in NumPy's spectrum, once each of NumPy's values may
    move by its condition number times the ratio's worth of error."""

    def misplacement(reference: Array, kept: Array, condition: Array | int) -> Array:
        ahead = _sort_key(operation, reference)[:, None, :] - _sort_key(operation, kept)[:, :, None]
        return largest(np.abs(diagonal(np.sort(ahead / condition, axis=2))))

    error = misplacement(np.linalg.eigvals(tamed(a)), w, 1)
    far = error > eigenvalues.SETTLED * e.unit
    if far.any():
        reference, vectors = np.linalg.eig(tamed(a[far]))
        condition = np.maximum(lengths(left_inverse(vectors).mT), 1)
        vague = far & (error > np.sqrt(e.eps))
        error[far] = misplacement(reference, w[far], condition[:, None, :])
        e.leave_gap(
            "whether --keep chose the first eigenvalues, which are too ill-conditioned to rank",
            vague & (error < np.sqrt(e.eps)),
        )
    e.small("first eigenvalues kept", error)


def _same_trace(pair: Pair[Eig], names: list[str], spectra: list[Array]) -> None:
    """However sensitive the eigenvalues are, their sum moves only by eps·‖A‖. But ‖A‖ can be far
    above all of them."""
    distance = eigenvalues.power_sums_apart(spectra[0], spectra[1], powers=1)
    if (far := distance > pair.rtol).any():
        rounding, size = spectra[0].shape[1] * pair.eps, np.ones(pair.count)
        for name in names:
            for w, v in zip(spectra, pair.get(name), strict=True):
                size[far] = np.maximum(size[far], _least_norm(w[far], v[far], rounding))
        excused = far & (size > 1) & (distance <= THRESHOLD * rounding * size)
        pair.leave_undecided(eigenvalues.ILL_CONDITIONED, excused)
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
    findings.leave_undecided(eigenvalues.CUT_THROUGH, anywhere(cut_through))
    for test, distance, explained in (
        ("eigenvalues", np.abs(w1 - w2) / size, noise),
        (name, np.where(cut_through, 0, np.maximum(mixing, leak * gaps) / size), worst_noise),
    ):
        excused = (distance > pair.rtol) & (distance <= explained)
        findings.score(test, np.where(excused, 0, distance))
        findings.leave_undecided(eigenvalues.ILL_CONDITIONED, anywhere(excused))
    return findings
