"""The eigenvalues of general matrices.

These can be too sensitive to compare, so each test is a backward error or allows for the condition
number.
"""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import columns_at, largest
from lacli.checks.evidence import Evidence
from lacli.checks.guarded import singular_values, tamed
from lacli.checks.pair import Op, Pair

ILL_CONDITIONED = "the eigenvalues or their vectors are too ill-conditioned to compare"
CUT_THROUGH = "the last vectors differ, as they may if --keep cuts through a degenerate subspace"
#: Agreement with NumPy to this ratio settles a test; beyond it, the dear test decides.
SETTLED = 2


def belong_to(e: Evidence, a: Array, w: Array) -> None:
    """σₘᵢₙ(A − wI) is the least change to A that makes w an eigenvalue. The distance to one of
    NumPy's eigenvalues bounds it, and is cheaper."""
    e.remark("the residual, which needs all factors; each value was tested as an eigenvalue of A")
    reference = np.linalg.eigvals(tamed(a))
    for value in w.T:
        error = np.abs(reference - value[:, None]).min(axis=1)
        far = error > SETTLED * e.unit
        if far.any():
            shift = value[far, None, None] * np.eye(a.shape[1])
            error[far] = singular_values(a[far] - shift)[:, -1]
        e.small("eigenvalues of A", error)


def same_spectrum(pair: Pair[Op], both: list[Array], size: Array) -> None:
    """Eigenvalues without vectors, so without condition numbers. Rounding scatters an
    ill-conditioned cluster but keeps its power sums, which an error does not."""
    first, second = (w / size[:, None] for w in both)
    distance = largest(np.abs(first - columns_at(second, matching(first, second))))
    scattered = (distance > pair.rtol) & (power_sums_apart(first, second, powers=3) <= pair.rtol)
    pair.leave_undecided(ILL_CONDITIONED, scattered)
    pair.score("eigenvalues", np.where(scattered, 0, distance))


def power_sums_apart(first: Array, second: Array, powers: int) -> Array:
    sums = [np.abs((first**p - second**p).sum(axis=1)) / p for p in range(1, powers + 1)]
    return np.asarray(np.max(sums, axis=0))


def matching(first: Array, second: Array) -> Array:
    """For each value of `first` in turn, the place of the nearest in `second` not yet taken."""
    places = np.empty(first.shape, dtype=np.int64)
    taken = np.zeros(first.shape)
    for j, value in enumerate(first.T):
        places[:, j] = (np.abs(second - value[:, None]) + taken).argmin(axis=1)
        taken[np.arange(len(first)), places[:, j]] = np.inf
    return places


def doubt_the_norm(pair: Pair[Op]) -> None:
    pair.remark(
        "with --keep, the norm and the conditioning are judged from what was kept, so this "
        "difference may be rounding; to be sure, compare whole results",
        pair.worst > pair.rtol,
    )
