"""The factors that a result's arrays stand for, whichever of them it holds.

A result can hold one factor twice, such as L in `l` and inside `lu`. Each function here lists
every copy of each factor, so that `verify` and `diff` can hold the copies against each other and
then work on the first.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import (
    adjoint,
    diagonal,
    everywhere,
    first_zero,
    norm,
    peak,
    scale_for,
    times,
    widened,
)
from lacli.operations import Operation
from lacli.operations.orthogonal import Hessenberg, Qr, Tridiagonal
from lacli.operations.spectral import Eig, SchurSort
from lacli.operations.triangular import Lu

Arrays = Mapping[str, Array]

#: Stands for a `logabsdet` of -inf, the one infinity that a result may hold.
LOG_OF_ZERO = -1e300


def holds_factors(operation: Operation, info: Array) -> Array:
    """Which matrices have factors. A singular matrix has an LU factorization all the same."""
    return np.asarray(info >= 0 if operation.valid_when_singular else info == 0)


def zero_pivot(operation: Operation, arrays: Arrays) -> Array | None:
    """The info that the arrays of `lu` or `logdet` imply, if they tell. `logdet` does not show
    which pivot is zero, so there it is 1."""
    if operation.name == "lu" and (name := next((n for n in ("u", "lu") if n in arrays), None)):
        return first_zero(diagonal(arrays[name]))
    if "logabsdet" in arrays:
        return np.asarray(arrays["logabsdet"] == LOG_OF_ZERO, dtype=np.int64)
    if "sign" in arrays:
        return np.asarray(arrays["sign"] == 0, dtype=np.int64)
    return None


def finite_form(arrays: Arrays) -> dict[str, Array]:
    """The arrays, such that all of a sound result is finite."""
    return {
        name: np.where(x == -np.inf, LOG_OF_ZERO, widened(x)) if name == "logabsdet" else x
        for name, x in arrays.items()
    }


def copies_of_factors(operation: Operation, arrays: Arrays) -> dict[str, list[Array]]:
    """The arrays as stored, followed by the factors that their packed forms stand for."""
    copies = defaultdict(list, {name: [array] for name, array in arrays.items()})
    if operation.name in _UNPACK:
        for name, factor in _UNPACK[operation.name](operation, arrays).items():
            copies[name].append(factor)
    return dict(copies)


def disagreement(first: Array, second: Array, tiny: float) -> Array:
    """How far two copies are apart, relative to the first. Indices have to be equal."""
    if first.dtype.kind == "i":
        return np.where(everywhere(first == second), 0, np.inf)
    scale = scale_for(peak(first), tiny)
    first, second = times(first, scale), times(second, scale)
    return np.asarray(norm(first - second) / np.maximum(norm(first), tiny * scale))


def householder_product(reflectors: Array, tau: Array, columns: int) -> Array:
    """The first columns of H₁ H₂ ⋯, where Hⱼ = I − τⱼ vⱼ vⱼᴴ and vⱼ lies below the diagonal."""
    count, m, _ = reflectors.shape
    q = np.tile(np.eye(m, columns, dtype=np.result_type(reflectors, tau)), (count, 1, 1))
    for j in reversed(range(tau.shape[1])):
        v = reflectors[:, j:, j : j + 1].copy()
        v[:, 0] = 1
        q[:, j:, j:] -= tau[:, j, None, None] * v * (adjoint(v) @ q[:, j:, j:])
    return q


def similarity_product(reflectors: Array, tau: Array) -> Array:
    """Q of a two-sided reduction, whose reflectors lie below the first subdiagonal."""
    count, n, _ = reflectors.shape
    q = np.tile(np.eye(n, dtype=np.result_type(reflectors, tau)), (count, 1, 1))
    q[:, 1:, 1:] = householder_product(reflectors[:, 1:], tau, max(n - 1, 0))
    return q


def sort_key(operation: Eig, w: Array) -> Array:
    """What ascends along sorted eigenvalues."""
    key = w.real if operation.sort == "real" else w.imag if operation.sort == "imag" else np.abs(w)
    return -key if operation.descending else key


def schur_eigenvalues(t: Array) -> Array:
    """The eigenvalues of a scaled triangle, or of a real one with 2×2 blocks, in its order."""
    w = diagonal(t).astype(np.complex128)
    if t.dtype.kind != "c":
        matrix, i = np.nonzero(diagonal(t, -1))
        a, b, c, d = (t[matrix, i + row, i + column] for row in (0, 1) for column in (0, 1))
        root = np.sqrt(((a - d) / 2) ** 2 + b * c + 0j)
        w[matrix, i], w[matrix, i + 1] = (a + d) / 2 + root, (a + d) / 2 - root
    return w


def schur_misplacement(sort: SchurSort, w: Array, scale: Array, sdim: Array | None) -> Array:
    """How far each scaled eigenvalue is on the wrong side of the region's edge for its place."""
    outside = w.real if sort in ("lhp", "rhp") else np.abs(w) - scale[:, None]
    if sort in ("rhp", "ouc"):
        outside = -outside
    if sdim is None:
        wrong_side = np.minimum(np.maximum.accumulate(outside, axis=1), -outside)
    else:
        wrong_side = np.where(np.arange(w.shape[1]) < sdim[:, None], outside, -outside)
    return np.asarray(np.maximum(wrong_side, 0))


def _unpack_lu(operation: Lu, arrays: Arrays) -> dict[str, Array]:
    factors = {}
    if "lu" in arrays:
        _, m, n = arrays["lu"].shape
        k = min(m, n)
        factors["l"] = np.tril(arrays["lu"][:, :, :k], -1) + np.eye(m, k)
        factors["u"] = np.triu(arrays["lu"][:, :k])
    with_rows = [arrays[name] for name in ("lu", "l", "permutation") if name in arrays]
    if "pivots" in arrays and with_rows:
        factors["permutation"] = _row_order(arrays["pivots"], with_rows[0].shape[1])
    return factors


def _row_order(pivots: Array, m: int) -> Array:
    """The permutation that the swaps make; all -1 if one of them is out of range."""
    order = np.tile(np.arange(m), (len(pivots), 1))
    matrix = np.arange(len(pivots))
    for row, other in enumerate(pivots.T % max(m, 1)):
        order[:, row], order[matrix, other] = order[matrix, other], order[:, row].copy()
    order[~everywhere((pivots >= 0) & (pivots < m))] = -1
    return order


def _unpack_qr(operation: Qr, arrays: Arrays) -> dict[str, Array]:
    if "reflectors" not in arrays:
        return {}
    reflectors = arrays["reflectors"]
    _, m, n = reflectors.shape
    inner = m if operation.full else min(m, n)
    factors = {"r": np.triu(reflectors[:, :inner])}
    if "tau" in arrays:
        factors["q"] = householder_product(reflectors, arrays["tau"], inner)
    return factors


def _unpack_hessenberg(operation: Hessenberg, arrays: Arrays) -> dict[str, Array]:
    if "reflectors" not in arrays:
        return {}
    factors = {"h": np.triu(arrays["reflectors"], -1)}
    if "tau" in arrays:
        factors["q"] = similarity_product(arrays["reflectors"], arrays["tau"])
    return factors


def _unpack_tridiagonal(operation: Tridiagonal, arrays: Arrays) -> dict[str, Array]:
    """From the upper triangle the reduction runs backwards: the same, with all axes reversed."""
    step = -1 if operation.uplo == "upper" else 1
    factors = {}
    if "reflectors" in arrays:
        packed = arrays["reflectors"]
        factors = {"d": diagonal(packed), "e": diagonal(packed, -step)}
        if "tau" in arrays:
            q = similarity_product(packed[:, ::step, ::step], arrays["tau"][:, ::step])
            factors["q"] = q[:, ::step, ::step]
    bands = factors | dict(arrays)
    if "d" in bands and "e" in bands:
        count, n = bands["d"].shape
        t, i = np.zeros((count, n, n), np.result_type(bands["d"], bands["e"])), np.arange(n)
        t[:, i, i] = bands["d"]
        t[:, i[1:], i[:-1]] = t[:, i[:-1], i[1:]] = bands["e"]
        factors["t"] = t
    return factors


_UNPACK: dict[str, Callable[[Any, Arrays], dict[str, Array]]] = {
    "lu": _unpack_lu,
    "qr": _unpack_qr,
    "hessenberg": _unpack_hessenberg,
    "tridiagonal": _unpack_tridiagonal,
}
