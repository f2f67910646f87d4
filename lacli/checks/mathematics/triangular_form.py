"""A = Q T Qᴴ with a complex triangular T, for a whole block, and the square root of T.

NumPy has neither. Small matrices are done together, and large ones in turn by SciPy's LAPACK.
"""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import adjoint, anywhere, frobenius, largest
from lacli.checks.guarded import tamed

_SMALL_ORDER = 16


def is_triangular(a: Array) -> Array:
    """Then every method reads the eigenvalues off the diagonal, without rounding."""
    return ~anywhere(np.tril(a, -1) != 0)


def triangularized(a: Array) -> tuple[Array, Array]:
    """Q and T, for a scaled A.

    Orthogonalized eigenvectors are Schur vectors. Where they are nearly dependent, only the first
    is accurate, and the step is repeated on the rest of the matrix.
    """
    n = a.shape[1]
    t = a.astype(complex)
    q = np.broadcast_to(np.eye(n, dtype=complex), a.shape).copy()
    negligible = 2 * np.finfo(float).eps * frobenius(a)
    for k in range(n - 1 if n <= _SMALL_ORDER else 0):
        rows = np.flatnonzero(largest(np.abs(t[:, k + 1 :, k])) > negligible)
        rest = t[rows, k:, k:] if k else a[rows]
        turn = np.linalg.qr(np.linalg.eig(tamed(rest)).eigenvectors).Q
        t[rows, k:] = adjoint(turn) @ t[rows, k:]
        t[rows, :, k:] = t[rows, :, k:] @ turn
        q[rows, :, k:] = q[rows, :, k:] @ turn
    # Among small matrices, these are the few whose eigenvectors balancing has spoilt.
    for row in np.flatnonzero(frobenius(np.tril(t, -1)) > n * negligible):
        from scipy import linalg

        t[row], q[row] = linalg.schur(tamed(a[row]), output="complex")
    return q, np.triu(t)


def triangular_root(t: Array, roots: Array) -> Array:
    """The R with R R = T whose diagonal is `roots`."""
    n = t.shape[1]
    r = np.zeros_like(t)
    if n > _SMALL_ORDER:
        from scipy.linalg.lapack import ztrsyl

        top, bottom = slice(n // 2), slice(n // 2, n)
        for half in (top, bottom):
            r[:, half, half] = triangular_root(t[:, half, half], roots[:, half])
        for root, square in zip(r, t, strict=True):
            corner, scale, _ = ztrsyl(root[top, top], root[bottom, bottom], square[top, bottom])
            root[top, bottom] = corner / scale
        return r
    r[:, range(n), range(n)] = roots
    for j in range(1, n):
        for i in range(j - 1, -1, -1):
            known = np.einsum("bk,bk->b", r[:, i, i + 1 : j], r[:, i + 1 : j, j])
            r[:, i, j] = (t[:, i, j] - known) / (roots[:, i] + roots[:, j])
    return r
