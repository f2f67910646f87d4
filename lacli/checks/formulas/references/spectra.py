"""References for singular values and eigenvalues.

Where a command is free to choose an order or a basis, the reference follows the result if that
holds the array, and if its choice is a valid one.
"""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import (
    adjoint,
    columns_at,
    diagonal,
    each,
    everywhere,
    frobenius,
    gram,
    hermitian,
    largest,
    lengths,
)
from lacli.checks.evidence import THRESHOLD
from lacli.checks.formulas.references.factors import cholesky_factor, condition
from lacli.checks.formulas.references.table import (
    Answer,
    Setting,
    gaussian,
    lapack,
    least_singular_value,
    one_by_one,
    reference,
)
from lacli.checks.guarded import left_inverse, tamed
from lacli.checks.scaling import peak, scale_for, shifted, split, times
from lacli.operations.products import Polar
from lacli.operations.spectral import Eig, Eigh, Schur, Svd


def phases(vectors: Array) -> Array:
    """What makes the first entry within 0.1% of the largest real and positive, for each column."""
    sizes = np.abs(vectors)
    first = (sizes >= 0.999 * sizes.max(axis=1, keepdims=True)).argmax(axis=1, keepdims=True)
    lead = np.take_along_axis(vectors, first, axis=1)
    return np.asarray(lead.conj() / np.abs(lead))


def _nearest_unitary(x: Array) -> Array:
    u, _, vh = np.linalg.svd(tamed(x), full_matrices=False)
    return np.asarray(u @ vh)


def _complete(setting: Setting, vectors: Array, k: int, stored: Array | None) -> None:
    """Any orthonormal basis will do for the columns from k on."""
    if not (rest := vectors[:, :, k:]).size:
        return
    if stored is not None:
        rest[:] = rest @ _nearest_unitary(adjoint(rest) @ stored[:, :, k:])
    elif random := setting.chooser():
        rest[:] = rest @ _nearest_unitary(gaussian(random, gram(rest)))


@reference("svd", has_bases=True)
def svd(op: Svd, setting: Setting, a: Array) -> Answer:
    if {*setting.wanted} == {"s"}:
        return {"s": np.linalg.svd(a, compute_uv=False)[:, : op.keep]}
    u, s, vh = np.linalg.svd(a, full_matrices=op.full)
    k, v, stored = s.shape[1], adjoint(vh), setting.stored
    if "u" in setting.wanted:
        _complete(setting, u, k, stored.get("u"))
    if "vh" in setting.wanted:
        _complete(setting, v, k, adjoint(stored["vh"]) if "vh" in stored else None)
    turn = phases(u)
    v[:, :, :k] *= turn[:, :, :k]
    return {"u": (u * turn)[:, :, : op.keep], "s": s[:, : op.keep], "vh": adjoint(v)[:, : op.keep]}


@reference("polar", has_bases=True)
def polar(op: Polar, _: Setting, a: Array) -> Answer:
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    signs = np.ones_like(s)
    if op.rotation:
        signs[:, -1] = np.linalg.slogdet(u @ vh).sign
    basis = adjoint(vh) if op.side == "right" else u
    return {"u": u * signs[:, None] @ vh, "p": basis * (s * signs)[:, None] @ adjoint(basis)}


def _of_metric(op: Eigh, _: Array, b: Array | None = None) -> Array | None:
    return None if b is None else least_singular_value(hermitian(b, op.uplo))


@reference("eigh", _of_metric, has_bases=True)
def eigh(op: Eigh, setting: Setting, a: Array, b: Array | None = None) -> Answer:
    a, n, found = hermitian(a, op.uplo), a.shape[1], {}
    if b is not None:
        # With B = L Lᴴ, the eigenvectors are L⁻ᴴ times those of L⁻¹ A L⁻ᴴ.
        factor, minor = cholesky_factor(b := hermitian(b, op.uplo))
        found = condition(setting, b, np.where(minor > 0, n + minor, 0), op.min_rcond)
        back = np.linalg.inv(np.where(each(minor > 0, b), np.eye(n), adjoint(factor)))
        a = np.nan_to_num(adjoint(back) @ a @ back)
    order = np.arange(n)[:: -1 if op.descending else 1][: op.keep]
    if "eigenvectors" not in setting.wanted:
        return found | {"eigenvalues": np.linalg.eigvalsh(a)[:, order]}
    w, v = np.linalg.eigh(a)
    v = v if b is None else back @ v
    return found | {"eigenvalues": w[:, order], "eigenvectors": (v * phases(v))[:, :, order]}


def _free_order(setting: Setting, w: Array) -> Array:
    """That of the stored eigenvalues, each of which takes the nearest one that is left."""
    order, items = np.tile(np.arange(w.shape[1]), (len(w), 1)), np.arange(len(w))
    if (stored := setting.stored.get("eigenvalues")) is None:
        random = setting.chooser()
        return random.permuted(order, axis=1) if random else order
    taken = np.zeros(w.shape, dtype=bool)
    for j in range(w.shape[1]):
        distances = np.nan_to_num(np.abs(w - stored[:, j, None]))
        order[:, j] = np.where(taken, np.inf, distances).argmin(axis=1)
        taken[items, order[:, j]] = True
    return order


def _radii(setting: Setting, a: Array, w: Array) -> Array:
    """How far rounding can move these eigenvalues. A trial alone does not show it: that splits a
    defective one evenly, where lacli may not split it at all."""
    values, vectors = np.linalg.eig(a)
    nearest = np.abs(w[:, :, None] - values[:, None, :]).argmin(axis=2)
    conditions = columns_at(lengths(left_inverse(vectors).mT), nearest)
    return np.asarray(THRESHOLD * setting.eps * peak(a)[:, None] * conditions)


@reference("eig", has_bases=True)
def eig(op: Eig, setting: Setting, a: Array) -> Answer:
    vectors = {}
    if "left_eigenvectors" in setting.wanted:
        from scipy import linalg

        # SciPy gives wrong eigenvalues for a matrix that LAPACK has to scale.
        scaled, exponent = split(a)
        w, *both = one_by_one(lambda x: linalg.eig(x, left=True, check_finite=False), scaled)
        w = shifted(w, exponent[:, None])
        vectors = dict(zip(("left_eigenvectors", "eigenvectors"), both, strict=True))
    elif "eigenvectors" in setting.wanted:
        w, vectors["eigenvectors"] = np.linalg.eig(a)
    else:
        w = np.linalg.eigvals(a)
    if op.sort:
        key = {"real": w.real, "imag": w.imag, "abs": np.abs(w)}[op.sort]
        if setting.random:
            shifts = _radii(setting, a, w) * setting.random.standard_normal(w.shape)
            # A real matrix keeps its exact ties: real eigenvalues, and conjugate pairs.
            if np.isrealobj(a) and op.sort == "imag":
                shifts *= w.imag != 0
            elif np.isrealobj(a):
                upper = w.real + 1j * np.abs(w.imag)
                shifts = columns_at(shifts, (upper[:, :, None] == upper[:, None]).argmax(axis=2))
            key = key + shifts
        order = np.lexsort([w.imag, w.real, key])[:, :: -1 if op.descending else 1][:, : op.keep]
    else:
        order = _free_order(setting, w)
    found = {name: v * phases(v) / lengths(v)[:, None] for name, v in vectors.items()}
    return {name: columns_at(x, order) for name, x in (found | {"eigenvalues": w}).items()}


def _depth(op: Schur, w: Array) -> Array:
    """How far inside the region of `sort` the eigenvalues lie."""
    depths = {"lhp": -w.real, "rhp": w.real, "iuc": 1 - np.abs(w), "ouc": np.abs(w) - 1}
    return np.asarray(depths[op.sort] if op.sort else np.zeros(w.shape))


def _eigenvalues_of(t: Array) -> Array:
    """A standardized 2×2 block has equal diagonal entries a, and the eigenvalues a ± i √|bc|."""
    parts = np.sqrt(np.abs(diagonal(t, 1))) * np.sqrt(np.abs(diagonal(t, -1)))
    parts = np.pad(parts, ((0, 0), (0, 1))) - np.pad(parts, ((0, 0), (1, 0)))
    return np.asarray(diagonal(t) + 1j * parts)


def _is_schur_form(op: Schur, setting: Setting, a: Array, t: Array, z: Array) -> Array:
    # Less than rounding is not asked, since the form could not be judged in any other way.
    rtol = max(setting.rtol, THRESHOLD * a.shape[1] * setting.eps)
    blocks, w = diagonal(t, -1) != 0, _eigenvalues_of(t)
    standard = (np.diff(diagonal(t)) == 0) & (diagonal(t, 1) != 0) & np.isrealobj(t)
    standard &= np.sign(diagonal(t, 1)) != np.sign(diagonal(t, -1))
    valid = everywhere(np.tril(t, -2) == 0) & everywhere(standard | ~blocks)
    valid &= everywhere(~(blocks[:, 1:] & blocks[:, :-1]))
    depth, edge = _depth(op, w), rtol * largest(np.abs(w))[:, None]
    valid &= everywhere(~(np.logical_or.accumulate(depth < -edge, axis=1) & (depth > edge)))
    scale = scale_for(peak(a), float(np.finfo(setting.precision).tiny))
    residual = frobenius(times(a, scale) - z @ times(t, scale) @ adjoint(z))
    valid &= residual <= rtol * np.maximum(frobenius(times(a, scale)), 0.25)
    return np.asarray(valid & (frobenius(gram(z) - np.eye(a.shape[1])) <= rtol))


@reference("schur")
def schur(op: Schur, setting: Setting, a: Array) -> Answer:
    def is_inside(w: Array) -> Array:
        return _depth(op, w) >= 0 if op.sort in ("rhp", "iuc") else _depth(op, w) > 0

    def factors(x: Array) -> tuple[Array, Array]:
        t, *_, z, _, _ = gees(lambda x, y=0: is_inside(np.array(x + 1j * y)), x, sort_t=sort)
        return t, z

    gees, sort, stored = lapack("gees", a), bool(op.sort), setting.stored
    t, z = one_by_one(factors, a)
    w = _eigenvalues_of(t)
    found = {"sdim": is_inside(w).sum(axis=1)}
    if setting.random and sort:
        depth, radii = _depth(op, w), _radii(setting, a, w)
        found["sdim"] = (depth + radii * setting.random.standard_normal(w.shape) > 0).sum(axis=1)
        # Reordering may move an eigenvalue across the edge.
        found["info"] = (a.shape[1] + 2) * (np.abs(depth) < radii).any(axis=1)
    if "t" in stored and "z" in stored:
        valid = each(_is_schur_form(op, setting, a, stored["t"], stored["z"]), t)
        # Zeros differ from a wrong form in the same way in every trial.
        t, z = (np.where(valid, stored[name], 0) for name in "tz")
        return found | {"t": t, "z": z, "eigenvalues": _eigenvalues_of(t)}
    if {"t", "z"} & {*setting.wanted} and setting.chooser():
        t, z = t * np.nan, z * np.nan  # The forms are too many to draw one at random.
    w = columns_at(w, _free_order(setting, w))
    w = columns_at(w, np.argsort(~is_inside(w), axis=1, kind="stable"))
    return found | {"t": t, "z": z, "eigenvalues": w}
