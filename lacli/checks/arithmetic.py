"""Norms, products and indexing over blocks. Axis 0 of every array counts the matrices."""

from collections.abc import Callable, Iterable, Mapping
from math import prod

import numpy as np

from lacli.arrays import Array

Arrays = Mapping[str, Array]
#: Gives one number for each matrix.
Measure = Callable[[Array], Array]


def widened(x: Array) -> Array:
    """In double precision, so that evaluating a test adds no error to single-precision data."""
    if x.dtype.kind in "biu":
        return x.astype(np.int64, copy=False)
    return x.astype(np.complex128 if x.dtype.kind == "c" else np.float64, copy=False)


def flat(x: Array) -> Array:
    """One row for each matrix."""
    return x.reshape(len(x), prod(x.shape[1:]))


def each(values: Array, like: Array) -> Array:
    """One value per matrix, shaped to broadcast against `like`."""
    return values.reshape(len(values), *[1] * (like.ndim - 1))


def largest(x: Array) -> Array:
    """The largest entry of each item, but at least 0. NaN stays NaN."""
    return np.asarray(flat(x).max(axis=1, initial=0))


def everywhere(holds: Array) -> Array:
    return np.asarray(flat(holds).all(axis=1))


def anywhere(holds: Array) -> Array:
    return np.asarray(flat(holds).any(axis=1))


def all_finite(arrays: Iterable[Array], count: int) -> Array:
    finite = np.ones(count, dtype=bool)
    for array in arrays:
        entries = np.isfinite(array)
        if not entries.all():
            finite &= everywhere(entries)
    return finite


def column_sums(x: Array) -> Array:
    """Σᵢ |xᵢⱼ|. On small matrices einsum is several times faster than `sum`."""
    return np.asarray(np.einsum("bij->bj", np.abs(x)))


def norm(x: Array) -> Array:
    """The 1-norm of each matrix, or the largest magnitude in each vector."""
    return largest(column_sums(x) if x.ndim == 3 else np.abs(x))


def inner_products(x: Array, y: Array) -> Array:
    """xᴴ y, column by column."""
    return np.asarray(np.einsum("bij,bij->bj", x.conj(), y))


def lengths(x: Array) -> Array:
    """The 2-norm of each column."""
    return np.asarray(np.sqrt(inner_products(x, x).real))


def frobenius(x: Array) -> Array:
    return lengths(flat(x)[:, :, None])[:, 0]


def adjoint(x: Array) -> Array:
    # Always a copy: NumPy sends xᵀx on one buffer to syrk, which is slow on small matrices.
    return np.asarray(np.conjugate(x).mT)


def gram(x: Array) -> Array:
    return np.asarray(adjoint(x) @ x)


def diagonal(x: Array, offset: int = 0) -> Array:
    return np.diagonal(x, offset, axis1=1, axis2=2)


def not_diagonal(a: Array) -> Array:
    return anywhere((a != 0) & (np.eye(a.shape[1], a.shape[2]) == 0))


def first_zero(entries: Array) -> Array:
    """Counted from 1, as info is; 0 if there is none."""
    padded = np.pad(entries == 0, ((0, 0), (0, 1)), constant_values=True)
    return np.asarray((padded.argmax(axis=1) + 1) % padded.shape[1])


def hermitian(a: Array, uplo: str | None) -> Array:
    """The Hermitian matrices that one triangle of `a` defines."""
    lower = adjoint(a) if uplo == "upper" else a
    n = a.shape[1]
    whole = np.where(np.tri(n, dtype=bool), lower, adjoint(lower))
    whole[:, range(n), range(n)] = diagonal(a).real
    return whole


def as_columns(x: Array) -> Array:
    return x[:, :, None] if x.ndim == 2 else x


def columns_at(x: Array, indices: Array) -> Array:
    """x[..., indices] for each matrix or vector."""
    return np.take_along_axis(x, indices[:, None, :] if x.ndim == 3 else indices, axis=-1)


def rows_at(x: Array, indices: Array) -> Array:
    return x[np.arange(len(x))[:, None], indices]


def is_permutation(indices: Array) -> Array:
    return everywhere(np.sort(indices, axis=1) == np.arange(indices.shape[1]))
