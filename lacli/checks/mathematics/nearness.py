"""How small a change gives a scaled matrix an eigenvalue in a certain place.

The eigenvalues themselves do not tell, since those of a matrix that is far from normal move by far
more than the change. σₘᵢₙ(A − zI) does, and the eigenvalues say at which z to try it.
"""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import columns_at, each
from lacli.checks.guarded import singular_values, tamed

#: How many of the likeliest places are tried. Each takes an SVD.
TRIALS = 6


def to_eigenvalue(a: Array, z: Array) -> Array:
    return singular_values(a - each(z, a) * np.eye(a.shape[1]))[:, -1]


def to_singular(a: Array) -> Array:
    return singular_values(a)[:, -1]


def to_negative_axis(a: Array, w: Array) -> Array:
    """For each of the eigenvalues `w`, the change that moves it to the axis, zero included."""
    ends = np.minimum(w.real, 0)
    changes = np.abs(w - ends)
    rows = np.arange(len(a))
    for column in np.argsort(changes, axis=1)[:, :TRIALS].T:
        start, end = w[rows, column], ends[rows, column]
        # The end alone may be near another eigenvalue; a point on the way shows that it is this.
        way = np.maximum(to_eigenvalue(a, end), to_eigenvalue(a, 0.382 * start + 0.618 * end))
        changes[rows, column] = way
    return np.asarray(changes)


def to_defective_zero(a: Array) -> Array:
    """Zero is a multiple eigenvalue if the rank falls by two, or if the left and the right null
    vector are orthogonal. A change turns those by its size over the next singular value."""
    if a.shape[1] < 2:
        return np.full(len(a), np.inf)
    u, s, vh = np.linalg.svd(tamed(a))
    overlap = np.abs(np.einsum("bi,bi->b", vh[:, -1], u[:, :, -1]))
    return np.asarray(np.maximum(s[:, -1], s[:, -2] * overlap))


def likeliest_pairs(first: Array, second: Array, gaps: Array) -> list[tuple[Array, Array]]:
    """The values of each spectrum whose `gaps[:, i, j]` are least."""
    order = np.argsort(gaps.reshape(len(gaps), -1), axis=1)[:, :TRIALS]
    rows, columns = np.divmod(order, second.shape[1])
    return list(zip(columns_at(first, rows).T, columns_at(second, columns).T, strict=True))
