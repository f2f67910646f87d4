"""Comparisons of real values and their orthonormal vectors.

Let V₂ = V₁ C. Then ‖V₁ (W₁ C − C W₂)‖ is the residual of the second result in the matrix that the
first describes. It weighs the mixing of two vectors by the gap between their values, so any basis
of a degenerate subspace passes, and no clusters have to be drawn.
"""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import adjoint, columns_at, largest, lengths
from lacli.checks.mathematics.eigenvalues import CUT_THROUGH
from lacli.checks.pair import Op, Pair


def sorted_values(pair: Pair[Op], name: str) -> tuple[list[Array], list[Array]]:
    """Compares real values. Gives them ascending and relative to the norm, and their places."""
    both = pair.scaled(name)
    sortings = [np.argsort(values.real, axis=1) for values in both]
    size = pair.size(both)[:, None]
    values = [columns_at(w, places) / size for w, places in zip(both, sortings, strict=True)]
    pair.score(name, np.abs(values[0] - values[1]))
    return [w.real for w in values], sortings


def same_vectors(
    pair: Pair[Op], name: str, vectors: list[Array], values: list[Array], gaps: Array, cut: bool
) -> Array:
    """`gaps` bound from below how far each value is from those that were not written. Returns C."""
    overlap = np.asarray(adjoint(vectors[0]) @ vectors[1])
    pair.score(name, lengths(overlap * (values[0][:, :, None] - values[1][:, None, :])))
    leak = lengths(vectors[1] - vectors[0] @ overlap)
    pair.score(name, leak * gaps)
    if cut:
        pair.leave_undecided(CUT_THROUGH, largest(leak) > pair.rtol)
    return overlap
