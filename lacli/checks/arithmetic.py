"""Norms, scaling and products over blocks. Axis 0 of every array counts the matrices."""

from collections.abc import Iterable
from math import prod

import numpy as np

from lacli.arrays import Array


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


def peak(x: Array) -> Array:
    """The largest real or imaginary part of each item. Unlike a modulus, it cannot overflow."""
    parts = np.ascontiguousarray(x)[..., None].view(x.real.dtype)
    return largest(np.abs(parts))


def scale_for(peaks: Array, floor: float) -> Array:
    """The powers of four that bring `peaks`, or `floor` if that is more, into [1/4, 1).

    Multiplying by one is exact, and so is its square root.
    """
    exponents = np.frexp(np.maximum(peaks, floor))[1]
    return np.asarray(np.ldexp(1.0, -(exponents + (exponents & 1))))


def times(x: Array, scale: Array) -> Array:
    return np.asarray(x * each(scale, x))


def shifted(x: Array, exponents: Array) -> Array:
    """x · 2^exponents, also where the power itself is out of range."""
    if x.dtype.kind == "c":
        return np.asarray(np.ldexp(x.real, exponents) + 1j * np.ldexp(x.imag, exponents))
    return np.asarray(np.ldexp(x, exponents))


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


def grams(x: Array, y: Array) -> list[Array]:
    """xᴴx and yᴴy. For wide matrices, where these are huge, in a basis of their rows."""
    rows = x.shape[1]
    if x.shape[2] > rows + y.shape[1]:
        both = adjoint(tamed(np.concatenate([x, y], axis=1)))
        x, y = np.split(adjoint(np.asarray(np.linalg.qr(both, mode="r"))), [rows], axis=1)
    return [gram(x), gram(y)]


def diagonal(x: Array, offset: int = 0) -> Array:
    return np.diagonal(x, offset, axis1=1, axis2=2)


def first_zero(entries: Array) -> Array:
    """Counted from 1, as info is; 0 if there is none."""
    padded = np.pad(entries == 0, ((0, 0), (0, 1)), constant_values=True)
    return np.asarray((padded.argmax(axis=1) + 1) % padded.shape[1])


def banded_product(bands: Array, x: Array) -> Array:
    """A x, where the columns of `bands` are those of a tridiagonal A."""
    product = bands[:, 1, :, None] * x
    product[:, :-1] += bands[:, 0, 1:, None] * x[:, 1:]
    product[:, 1:] += bands[:, 2, :-1, None] * x[:, :-1]
    return np.asarray(product)


def hermitian(a: Array, uplo: str | None) -> Array:
    """The Hermitian matrices that one triangle of `a` defines."""
    lower = adjoint(a) if uplo == "upper" else a
    n = a.shape[1]
    whole = np.where(np.tri(n, dtype=bool), lower, adjoint(lower))
    whole[:, range(n), range(n)] = diagonal(a).real
    return whole


def columns_at(x: Array, order: Array) -> Array:
    """x[..., order] for each matrix or vector."""
    return np.take_along_axis(x, order[:, None, :] if x.ndim == 3 else order, axis=-1)


def rows_at(x: Array, order: Array) -> Array:
    return x[np.arange(len(x))[:, None], order]


def is_permutation(order: Array) -> Array:
    return everywhere(np.sort(order, axis=1) == np.arange(order.shape[1]))


def tamed(x: Array) -> Array:
    """Scaled data made safe for LAPACK, which can hang on infinity and stall on entries far
    below rounding. Only a result that is wrong anyway has entries that get clipped."""
    magnitudes = np.abs(x)
    return np.where(magnitudes < 1e-20, 0, np.where(magnitudes < 1e100, x, 1e100))


def singular_values(x: Array) -> Array:
    return np.asarray(np.linalg.svd(tamed(x), compute_uv=False))


def left_inverse(v: Array) -> Array:
    """The pseudo-inverse of columns of about unit length: huge, but finite, if they are dependent.

    For eigenvectors, the lengths of its rows are the condition numbers of the eigenvalues.
    """
    u, s, vh = np.linalg.svd(tamed(v), full_matrices=False)
    return np.asarray(adjoint(vh) / np.maximum(s, 1e-20)[:, None, :] @ adjoint(u))


def column_exponents(x: Array, floor: float) -> Array:
    """The exponent of each column's largest part, or of `floor`, shaped to broadcast against x."""
    peaks = np.maximum(np.abs(x.real), np.abs(x.imag)).max(axis=1, initial=floor, keepdims=True)
    return np.asarray(np.frexp(peaks)[1])


def with_unit_columns(a: Array) -> tuple[Array, Array]:
    """A with each column brought near 1, which elimination is blind to, and their exponents."""
    exponents = column_exponents(a, np.finfo(float).smallest_subnormal)
    return shifted(a, -exponents), exponents[:, 0]


def reciprocal_condition(a: Array) -> Array:
    """1 / (‖A‖₁ ‖A⁻¹‖₁), to within about eps; 0 for a singular matrix and 1 for an empty one."""
    if not a.size:
        return np.ones(len(a))
    a = tamed(times(a, scale_for(peak(a), np.finfo(float).tiny)))
    return np.asarray(1 / np.linalg.cond(a, 1).real)
