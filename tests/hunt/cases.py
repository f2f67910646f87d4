"""For each operation, inputs made from a family, and a random choice of its options."""

from dataclasses import replace

import numpy as np
from oracle import adjoint, hermitian_from

RECTANGULAR = ("lu", "qr", "svd", "householder-product", "lstsq")
#: Those whose first input can be shared by several second ones.
BROADCASTING = ("trsm", "solve", "tridiagonal-solve", "lstsq", "cholesky-update", "eigh-metric")


def _flag(source):
    return source.one_of(False, True)


def _uplo(source):
    return source.one_of(None, "lower", "upper")


def _keep(source, k):
    return source.one_of(None, None, None, int(source.rng.integers(1, k + 1)))


def _stored(a, uplo):
    """A triangle that is not to be read holds NaN."""
    lower = np.tri(a.shape[1], dtype=bool)
    return a if uplo is None else np.where(lower if uplo == "lower" else lower.T, a, np.nan)


def _hermitian(source, n):
    a = source.matrices(n, n)
    return a + adjoint(a)


def _positive(source, n):
    """Gram matrices. Those whose diagonal is not raised may be singular."""
    a = source.matrices(n, n, power=0.5)
    gram = hermitian_from(a @ adjoint(a), "lower")
    return gram + source.each([0, 1e-3, 1e-3, 1]) * np.eye(n) * np.where(gram == 0, 1, gram)


def _triangular(source, n, uplo, power=1.0):
    """Most zeros on the diagonal are filled, or sparse families would all be singular."""
    a = source.matrices(n, n, power)
    a = np.tril(a if np.tril(a, -1).any() else a.mT)
    holes = (a == 0) & np.eye(n, dtype=bool) & source.each([True] * 9 + [False])
    a = np.where(holes, np.abs(a + a.mT).max(axis=2, keepdims=True), a)
    return a.mT if uplo == "upper" else a


def _right_hand_side(source, rows):
    """Gives B, and whether it is a stack of vectors."""
    grading = source.one_of("even", "even", source.grading)
    b = replace(source, pattern="dense", grading=grading).matrices(rows, source.one_of(1, 2, 3, 9))
    return (b[:, :, 0], True) if source.rng.random() < 0.3 else (b, False)


def plain(source, m, n):
    return [source.matrices(m, n)], {}


def qr(source, m, n):
    return [source.matrices(m, n)], {"full": _flag(source), "pivoting": source.rng.random() < 0.3}


def cholesky(source, m, n):
    uplo = _uplo(source)
    make = source.one_of(_positive, _positive, _positive, _hermitian)
    return [_stored(make(source, n), uplo)], {"uplo": uplo}


def svd(source, m, n):
    keep = _keep(source, min(m, n))
    return [source.matrices(m, n)], {"keep": keep, "full": keep is None and _flag(source)}


def eigh(source, m, n):
    uplo = _uplo(source)
    a = source.one_of(_hermitian, _hermitian, _positive)(source, n)
    return [_stored(a, uplo)], {"uplo": uplo, "descending": _flag(source), "keep": _keep(source, n)}


def eigh_metric(source, m, n):
    [a], options = eigh(source, m, n)
    of_metric = replace(source, grading=source.one_of("even", source.grading))
    return [a, _stored(_positive(of_metric, n), options["uplo"])], options


def eig(source, m, n):
    sort = source.one_of(None, None, "real", "imag", "abs")
    order = {"sort": sort, "descending": _flag(source), "keep": _keep(source, n)} if sort else {}
    return [source.matrices(n, n)], order


def schur(source, m, n):
    sort = source.one_of(None, source.one_of("lhp", "rhp", "iuc", "ouc"))
    return [source.matrices(n, n)], {"complex": source.rng.random() < 0.3, "sort": sort}


def hessenberg(source, m, n):
    a = source.matrices(n, n)
    if _flag(source):
        return [a], {}
    low, high = sorted(source.rng.choice(n + 1, 2, replace=False).tolist())
    block = a[:, low:high, low:high]
    a = np.triu(a)
    a[:, low:high, low:high] = block
    return [a], {"low": low, "high": high}


def trsm(source, m, n):
    uplo, side = _uplo(source), source.one_of("left", "right")
    b, vector = _right_hand_side(source, n)
    options = {
        "uplo": uplo,
        "side": side,
        "trans": source.one_of(*"ntc"),
        "unit_diagonal": source.rng.random() < 0.25,
        "alpha": source.one_of(
            1, 1, -0.3, 1e20, 1e-20, 0, 1 + 2j if source.dtype.kind == "c" else 3
        ),
        "vector": vector,
    }
    a = _stored(_triangular(source, n, uplo), uplo)
    return [a, b if vector or side == "left" else b.mT], options


def tridiagonal(source, m, n):
    uplo = _uplo(source)
    return [_stored(_hermitian(source, n), uplo)], {"uplo": uplo}


def householder_product(source, m, n):
    reflectors, tau = np.linalg.qr(source.matrices(m, n), mode="raw")
    return [reflectors.mT, tau[:, : _keep(source, min(m, n))]], {"full": _flag(source)}


def cholesky_update(source, m, n):
    uplo, downdate = _uplo(source), _flag(source)
    l = _triangular(source, n, "lower", power=0.5)
    # L Lᴴ − v vᴴ is positive definite if v = L p with ‖p‖ < 1.
    p = source.normal(n, 1)
    p *= source.each([1e-6, 0.3, 0.9, 0.999, 1.5]) / np.linalg.norm(p, axis=1, keepdims=True)
    v = l @ p if downdate or _flag(source) else source.matrices(n, n, power=0.5)
    factor = _stored(adjoint(l) if uplo == "upper" else l, uplo)
    return [factor, v[:, :, 0]], {"uplo": uplo, "downdate": downdate}


def solve(source, m, n):
    assume = source.one_of("general", "general", "positive")
    a = _positive(source, n) if assume == "positive" else source.matrices(n, n)
    b, vector = _right_hand_side(source, n)
    return [a, b], {"assume": assume, "vector": vector}


def tridiagonal_solve(source, m, n):
    a = source.matrices(n, n)
    bands = np.full((source.count, 3, n), np.nan, a.dtype)
    bands[:, 0, 1:], bands[:, 1], bands[:, 2, :-1] = (np.diagonal(a, k, 1, 2) for k in (1, 0, -1))
    b, vector = _right_hand_side(source, n)
    return [bands, b], {"vector": vector}


def lstsq(source, m, n):
    b, vector = _right_hand_side(source, m)
    rtol = source.one_of(None, None, None, 1e-2, 1e-5, 0.0)
    return [source.matrices(m, n), b], {"rtol": rtol, "vector": vector}


CASES = {
    "lu": plain,
    "qr": qr,
    "cholesky": cholesky,
    "svd": svd,
    "eigh": eigh,
    "eigh-metric": eigh_metric,
    "eig": eig,
    "schur": schur,
    "hessenberg": hessenberg,
    "trsm": trsm,
    "tridiagonal": tridiagonal,
    "householder-product": householder_product,
    "cholesky-update": cholesky_update,
    "logdet": plain,
    "solve": solve,
    "tridiagonal-solve": tridiagonal_solve,
    "inv": plain,
    "lstsq": lstsq,
}
