"""NumPy's factorizations, guarded against the numbers that a wrong result may hold."""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import adjoint, gram
from lacli.checks.scaling import near_one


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


def reciprocal_condition(a: Array) -> Array:
    """1 / (‖A‖₁ ‖A⁻¹‖₁), to within about eps; 0 for a singular matrix and 1 for an empty one."""
    if not a.size:
        return np.ones(len(a))
    return np.asarray(1 / np.linalg.cond(tamed(near_one(a)), 1).real)


def grams(x: Array, y: Array) -> list[Array]:
    """xᴴx and yᴴy. For wide matrices, where these are huge, in a basis of their rows."""
    rows = x.shape[1]
    if x.shape[2] > rows + y.shape[1]:
        both = adjoint(tamed(np.concatenate([x, y], axis=1)))
        x, y = np.split(adjoint(np.asarray(np.linalg.qr(both, mode="r"))), [rows], axis=1)
    return [gram(x), gram(y)]
