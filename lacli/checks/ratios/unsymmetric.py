"""Rules for the eigenvalues of general matrices.

These can be too sensitive to compare, so each test is a backward error or allows for the condition
number.
"""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import (
    adjoint,
    diagonal,
    inner_products,
    largest,
    left_inverse,
    lengths,
    singular_values,
    tamed,
)
from lacli.checks.factors import schur_eigenvalues, schur_misplacement, sort_key
from lacli.checks.ratios.evidence import Evidence
from lacli.checks.ratios.orthogonal import reduces, same_singular_values, same_traces
from lacli.operations.spectral import Eig, Schur, SchurSort

#: Agreement with NumPy to this ratio settles a test; beyond it, the dear test decides.
_SETTLED = 2


def eig(operation: Eig, e: Evidence) -> None:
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
        _are_eigenvalues(e, a, w)
    if operation.sort:
        _in_order(operation, e, w)
    if w.shape[1] == a.shape[1]:
        same_traces(e, a, w.sum(axis=1), (w * w).sum(axis=1))
    else:
        _come_first(operation, e, a, w)


def schur(operation: Schur, e: Evidence) -> None:
    a = e.about(e.inputs[0])
    t, z, w, sdim = e.scaled("t"), e.get("z"), e.scaled("eigenvalues"), e.get("sdim")
    if t is not None:
        _is_schur_form(e, e.factors["t"])
        if w is None:
            w = schur_eigenvalues(t)
        else:
            error = np.abs(w - schur_eigenvalues(t)) - _blur_of_blocks(e, t)
            e.small("eigenvalues match t", np.maximum(error, 0))
    if z is not None:
        form = _nearest_schur_form(adjoint(z) @ a @ z) if t is None else t
        reduces(e, a, "z", z, form)
        if t is None and w is not None:
            # A standardized real block has the real part of its pair on the diagonal.
            e.small("eigenvalues match z", diagonal(form) - (w if np.iscomplexobj(z) else w.real))
    elif t is not None:
        same_singular_values(e, t, a)
    elif w is None:
        e.leave_undecided("the residual, which needs t or z")
    if w is not None and (t is None or z is None):
        _are_eigenvalues(e, a, w)
        same_traces(e, a, w.sum(axis=1), (w * w).sum(axis=1))

    if sdim is not None:
        e.require("sdim", (sdim >= 0) & (sdim <= a.shape[1]))
    if operation.sort and w is not None:
        _is_sorted(operation.sort, e, w, sdim)
        if t is not None and e.conventions:
            _is_sorted(operation.sort, e, schur_eigenvalues(t), sdim)
    elif operation.sort:
        e.leave_gap("the sorting, which needs t or eigenvalues")


def _is_sorted(sort: SchurSort, e: Evidence, w: Array, sdim: Array | None) -> None:
    """Reordering moves an eigenvalue by rounding in ‖A‖, and may carry it over the edge. lacli
    looks again afterwards, so it is held to rounding in the spectrum, which can be far smaller."""
    misplacement = schur_misplacement(sort, w, e.scale, sdim)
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


def _are_eigenvalues(e: Evidence, a: Array, w: Array) -> None:
    """σₘᵢₙ(A − wI) is the least change to A that makes w an eigenvalue. The distance to one of
    NumPy's eigenvalues bounds it, and is cheaper."""
    e.remark("the residual, which needs all factors; each value was tested as an eigenvalue of A")
    reference = np.linalg.eigvals(tamed(a))
    for value in w.T:
        error = np.abs(reference - value[:, None]).min(axis=1)
        far = error > _SETTLED * e.unit
        if far.any():
            shift = value[far, None, None] * np.eye(a.shape[1])
            error[far] = singular_values(a[far] - shift)[:, -1]
        e.small("eigenvalues of A", error)


def _in_order(operation: Eig, e: Evidence, w: Array) -> None:
    steps = np.diff(sort_key(operation, w))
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
        ahead = sort_key(operation, reference)[:, None, :] - sort_key(operation, kept)[:, :, None]
        return largest(np.abs(diagonal(np.sort(ahead / condition, axis=2))))

    error = misplacement(np.linalg.eigvals(tamed(a)), w, 1)
    far = error > _SETTLED * e.unit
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
