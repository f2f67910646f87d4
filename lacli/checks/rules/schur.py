"""A = Z T Zᴴ, with T triangular, or block triangular for real A."""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import adjoint, diagonal, largest
from lacli.checks.evidence import Evidence
from lacli.checks.excuse import HIDDEN_NORM
from lacli.checks.mathematics import eigenvalues, overflow, similarity
from lacli.checks.pair import Pair
from lacli.checks.rule import Rule
from lacli.operations.spectral import Schur, SchurSort


class SchurRule(Rule[Schur]):
    reach = staticmethod(overflow.of_norm)
    excuse = HIDDEN_NORM

    def test_factors(self, e: Evidence) -> None:
        a = e.about(e.inputs[0])
        t, z, w, sdim = e.scaled("t"), e.get("z"), e.scaled("eigenvalues"), e.get("sdim")
        if t is not None:
            _is_schur_form(e, e.factors["t"])
            if w is None:
                w = _eigenvalues_of(t)
            else:
                error = np.abs(w - _eigenvalues_of(t)) - _blur_of_blocks(e, t)
                e.small("eigenvalues match t", np.maximum(error, 0))
        if z is not None:
            form = _nearest_schur_form(adjoint(z) @ a @ z) if t is None else t
            similarity.reduces(e, a, "z", z, form)
            if t is None and w is not None:
                # A standardized real block has the real part of its pair on the diagonal.
                e.small(
                    "eigenvalues match z", diagonal(form) - (w if np.iscomplexobj(z) else w.real)
                )
        elif t is not None:
            similarity.same_singular_values(e, t, a)
        elif w is None:
            e.leave_undecided("the residual, which needs t or z")
        if w is not None and (t is None or z is None):
            eigenvalues.belong_to(e, a, w)
            similarity.same_traces(e, a, w.sum(axis=1), (w * w).sum(axis=1))

        if sdim is not None:
            e.require("sdim", (sdim >= 0) & (sdim <= a.shape[1]))
        if self.operation.sort and w is not None:
            _is_sorted(self.operation.sort, e, w, sdim)
            if t is not None and e.conventions:
                _is_sorted(self.operation.sort, e, _eigenvalues_of(t), sdim)
        elif self.operation.sort:
            e.leave_gap("the sorting, which needs t or eigenvalues")

    def test_failure(self, e: Evidence) -> None:
        """A form that cannot be sorted has LAPACK's codes, n + 1 and n + 2."""
        a = e.inputs[0]
        if self.operation.sort:
            e.unconverged(a.shape[1] + 2)
        else:
            e.unconverged(a.shape[1], np.tril(a))

    def compare(self, pair: Pair[Schur]) -> None:
        why = "another order of the eigenvalues, or real against complex"
        similarity.same_reduction(pair, "t", "z", why)
        if pair.has("t"):
            ts = pair.scaled("t")
            size = pair.size(ts)
            spectra = list(map(_eigenvalues_of, ts))
            for side, spectrum in zip(pair.sides, spectra, strict=True):
                if "eigenvalues" in side.factors:
                    stored = side.factors["eigenvalues"] * pair.scale[:, None]
                    pair.score("eigenvalues", np.abs(stored - spectrum) / size[:, None])
            pair.cover("eigenvalues")
            if not pair.has("z"):
                eigenvalues.same_spectrum(pair, spectra, size)
        elif pair.has("eigenvalues"):
            spectra = pair.scaled("eigenvalues")
            size = pair.size(spectra)
            eigenvalues.same_spectrum(pair, spectra, size)
        else:
            return
        _same_sdim(pair, spectra, size)


def _eigenvalues_of(t: Array) -> Array:
    """The eigenvalues of a scaled triangle, or of a real one with 2×2 blocks, in its order."""
    w = diagonal(t).astype(np.complex128)
    if t.dtype.kind != "c":
        matrix, i = np.nonzero(diagonal(t, -1))
        a, b, c, d = (t[matrix, i + row, i + column] for row in (0, 1) for column in (0, 1))
        root = np.sqrt(((a - d) / 2) ** 2 + b * c + 0j)
        w[matrix, i], w[matrix, i + 1] = (a + d) / 2 + root, (a + d) / 2 - root
    return w


def _misplacement(sort: SchurSort, w: Array, scale: Array, sdim: Array | None) -> Array:
    """How far each scaled eigenvalue is on the wrong side of the region's edge for its place."""
    outside = w.real if sort in ("lhp", "rhp") else np.abs(w) - scale[:, None]
    if sort in ("rhp", "ouc"):
        outside = -outside
    if sdim is None:
        wrong_side = np.minimum(np.maximum.accumulate(outside, axis=1), -outside)
    else:
        wrong_side = np.where(np.arange(w.shape[1]) < sdim[:, None], outside, -outside)
    return np.asarray(np.maximum(wrong_side, 0))


def _is_sorted(sort: SchurSort, e: Evidence, w: Array, sdim: Array | None) -> None:
    """Reordering moves an eigenvalue by rounding in ‖A‖, and may carry it over the edge. lacli
    looks again afterwards, so it is held to rounding in the spectrum, which can be far smaller."""
    misplacement = _misplacement(sort, w, e.scale, sdim)
    e.small("eigenvalues sorted", misplacement)
    if e.conventions:
        radius = np.maximum(largest(np.abs(w)), e.tiny * np.maximum(e.scale, 1))
        e.score("eigenvalues sorted", largest(misplacement) / radius / e.rounding)


def _blur_of_blocks(e: Evidence, t: Array) -> Array:
    """A real block has the imaginary parts √|b c|. Where b or c is subnormal, its few digits give
    them less accurately than `eigenvalues` may."""
    if t.dtype.kind == "c" or t.shape[1] < 2:
        return np.zeros(t.shape[:2])
    b, c = np.abs(diagonal(t, 1)), np.abs(diagonal(t, -1))
    spacing = (e.eps * (e.tiny * e.scale))[:, None]
    least, most = (
        np.sqrt(np.maximum(b + d, 0) * np.maximum(c + d, 0)) for d in (-spacing, spacing)
    )
    blur = np.pad(np.where(c != 0, most - least, 0), ((0, 0), (1, 1)))
    return np.asarray(np.maximum(blur[:, 1:], blur[:, :-1]))


def _is_schur_form(e: Evidence, t: Array) -> None:
    if t.dtype.kind == "c":
        e.zero_below("t")
        return
    block = diagonal(t, -1) != 0
    e.require("t triangular", np.tril(t, -2) == 0)
    e.require("t triangular", ~(block[:, 1:] & block[:, :-1]))
    equal = diagonal(t)[:, 1:] == diagonal(t)[:, :-1]
    opposite = np.sign(diagonal(t, 1)) == -np.sign(diagonal(t, -1))
    e.require("t blocks standardized", ~block | (equal & opposite))


def _nearest_schur_form(t: Array) -> Array:
    """The triangle of t and, if it is real, each subdiagonal entry that exceeds its neighbours."""
    form = np.triu(t)
    n = t.shape[1]
    if t.dtype.kind != "c" and n > 1:
        below = diagonal(t, -1)
        size = np.pad(np.abs(below), ((0, 0), (1, 1)))
        block = (size[:, 1:-1] > size[:, :-2]) & (size[:, 1:-1] >= size[:, 2:])
        form[:, range(1, n), range(n - 1)] = np.where(block, below, 0)
    return form


def _same_sdim(pair: Pair[Schur], spectra: list[Array], size: Array) -> None:
    """Rounding can carry an eigenvalue over the region's edge, so each count is held against the
    eigenvalues of its own result."""
    if not pair.has("sdim"):
        return
    counts, sorts = pair.get("sdim"), [side.operation.sort for side in pair.sides]
    for sdim, sort, w in zip(counts, sorts, spectra, strict=True):
        assert sort is not None
        pair.require("sdim", (sdim >= 0) & (sdim <= w.shape[1]))
        pair.score("sdim", _misplacement(sort, w, pair.scale, sdim) / size[:, None])
    if sorts[0] == sorts[1]:
        reason = "sdim differs, since rounding decides on which side an eigenvalue lies"
        pair.leave_undecided(reason, counts[0] != counts[1])
