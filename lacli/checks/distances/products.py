"""Rules for factors that are not unique, or are ill-conditioned, while their product is neither."""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import (
    adjoint,
    columns_at,
    grams,
    is_permutation,
    rows_at,
    singular_values,
)
from lacli.checks.distances.pair import Op, Pair
from lacli.checks.distances.spectra import same_spectrum
from lacli.checks.factors import schur_eigenvalues, schur_misplacement
from lacli.operations.orthogonal import Hessenberg, Qr, Tridiagonal
from lacli.operations.spectral import Schur
from lacli.operations.triangular import Cholesky, Lu


def lu(pair: Pair[Lu]) -> None:
    if not pair.has("l", "u"):
        return
    pair.cover("lu")
    ls, us = pair.get("l"), pair.scaled("u")
    pair.score("l", np.abs(np.triu(ls[0] - ls[1])))
    _same_zeros(pair, "u", us)
    products = [l @ u for l, u in zip(ls, us, strict=True)]
    if pair.has("permutation"):
        pair.cover("pivots")
        products = list(map(rows_at, products, _inverse_orders(pair, [l.shape[1] for l in ls])))
    pair.same_product(products, us, "other pivots, or a nearly singular matrix")


def cholesky(pair: Pair[Cholesky]) -> None:
    if not pair.has("factor"):
        return
    us = [
        factor if side.operation.uplo == "upper" else adjoint(factor)
        for side, factor in zip(pair.sides, pair.scaled("factor"), strict=True)
    ]
    _same_zeros(pair, "factor", us)
    pair.same_product(grams(*us), us, "a nearly singular matrix")


def qr(pair: Pair[Qr]) -> None:
    if not pair.has("r"):
        _same_lone_basis(pair, "q")
        return
    rs = products = pair.scaled("r", thin=1)
    _same_zeros(pair, "r", rs)
    if pair.has("q"):
        pair.cover("reflectors", "tau")
        qs = pair.get("q", thin=2)
        pair.same_angles("q", qs)
        products = [q @ r for q, r in zip(qs, rs, strict=True)]
    orders = _inverse_orders(pair, [r.shape[2] for r in rs])
    products = list(map(columns_at, products, orders))
    if not pair.has("q"):
        products = grams(*products)
    pair.same_product(products, rs, "other pivots, or dependent columns")


def hessenberg(pair: Pair[Hessenberg]) -> None:
    if pair.has("h", "q"):
        pair.cover("reflectors", "tau")
    _same_similarity(pair, "h", "q", "the reduction is ill-conditioned, or starts elsewhere")


def tridiagonal(pair: Pair[Tridiagonal]) -> None:
    if pair.has("t"):
        pair.cover("d", "e")
    if pair.has("t", "q"):
        pair.cover("reflectors", "tau")
    _same_similarity(pair, "t", "q", "the reduction is ill-conditioned, or starts elsewhere")


def schur(pair: Pair[Schur]) -> None:
    _same_similarity(pair, "t", "z", "another order of the eigenvalues, or real against complex")
    if pair.has("t"):
        ts = pair.scaled("t")
        size = pair.size(ts)
        spectra = list(map(schur_eigenvalues, ts))
        for side, spectrum in zip(pair.sides, spectra, strict=True):
            if "eigenvalues" in side.factors:
                stored = side.factors["eigenvalues"] * pair.scale[:, None]
                pair.score("eigenvalues", np.abs(stored - spectrum) / size[:, None])
        pair.cover("eigenvalues")
        if not pair.has("z"):
            same_spectrum(pair, spectra, size)
    elif pair.has("eigenvalues"):
        spectra = pair.scaled("eigenvalues")
        size = pair.size(spectra)
        same_spectrum(pair, spectra, size)
    else:
        return
    _same_sdim(pair, spectra, size)


def _same_sdim(pair: Pair[Schur], spectra: list[Array], size: Array) -> None:
    """Rounding can carry an eigenvalue over the region's edge, so each count is held against the
    eigenvalues of its own result."""
    if not pair.has("sdim"):
        return
    counts, sorts = pair.get("sdim"), [side.operation.sort for side in pair.sides]
    for sdim, sort, w in zip(counts, sorts, spectra, strict=True):
        assert sort is not None
        pair.require("sdim", (sdim >= 0) & (sdim <= w.shape[1]))
        pair.score("sdim", schur_misplacement(sort, w, pair.scale, sdim) / size[:, None])
    if sorts[0] == sorts[1]:
        reason = "sdim differs, since rounding decides on which side an eigenvalue lies"
        pair.leave_undecided(reason, counts[0] != counts[1])


def _same_similarity(pair: Pair[Op], form: str, basis: str, why: str) -> None:
    """A = Q F Qᴴ, where F is zero below its first subdiagonal."""
    if not pair.has(form):
        _same_lone_basis(pair, basis)
        return
    forms = pair.scaled(form)
    _same_zeros(pair, form, forms, -1)
    if pair.has(basis):
        qs = pair.get(basis)
        pair.same_angles(basis, qs)
        pair.same_product([q @ f @ adjoint(q) for q, f in zip(qs, forms, strict=True)], forms, why)
        return
    pair.remark(f"without {basis}, only the singular values and traces of {form} are determined")
    size = pair.size(forms)[:, None]
    first, second = (f / size[:, :, None] for f in forms)
    pair.score(form, np.abs(singular_values(first) - singular_values(second)))
    for power in (first - second, first @ first - second @ second):
        pair.score(form, np.abs(np.trace(power, axis1=1, axis2=2)) / max(power.shape[1], 1))


def _same_lone_basis(pair: Pair[Op], name: str) -> None:
    if pair.has(name):
        pair.same_directions(name, pair.get(name, thin=2))


def _same_zeros(pair: Pair[Op], name: str, both: list[Array], offset: int = 0) -> None:
    """Any two matrices have a product; it takes the shape to make them these factors."""
    below = np.abs(np.tril(both[0] - both[1], offset - 1))
    pair.score(name, below / pair.size(both)[:, None, None])


def _inverse_orders(pair: Pair[Op], extents: list[int]) -> list[Array]:
    """What undoes the permutation of each result. A result without one has the identity."""
    pair.cover("permutation")
    inverses = []
    for side, extent in zip(pair.sides, extents, strict=True):
        order = side.factors.get("permutation", np.tile(np.arange(extent), (pair.count, 1)))
        pair.require("permutation", is_permutation(order))
        inverses.append(np.argsort(order, axis=1))
    return inverses
