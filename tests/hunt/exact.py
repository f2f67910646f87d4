"""True values by mpmath, and the distance of computed ones from them."""

import mpmath as mp
import numpy as np

#: Twice what the widest spread of entries takes up, with digits to spare.
DIGITS = 160
#: A value this far below the largest may be a zero that rounding has blurred, even here.
DEPTH = 1e-100


def true_values(name, *inputs):
    """The counterpart of SciPy's values for one matrix, or None if there is none."""
    with mp.workdps(DIGITS):
        try:
            values = _compute(name, *(mp.matrix(x.tolist()) for x in inputs))
        # mpmath's ways to say that a matrix is singular or indefinite, or does not converge.
        except (ZeroDivisionError, TypeError, ValueError, RuntimeError):
            return None
        values = np.array(values.tolist() if isinstance(values, mp.matrix) else values, complex)
    return values if np.isfinite(values).all() else None


def _compute(name, a, b=None):
    # mpmath's tests for a negligible number are absolute.
    unit = mp.mnorm(a, 1)
    a = a / unit
    if name == "svd":
        return sorted(mp.svd(a, compute_uv=False) * unit, reverse=True)
    if name == "eigh-metric":
        scale = mp.mnorm(b, 1)
        inverse = mp.inverse(mp.cholesky(b / scale))
        a, unit = inverse * a * inverse.H, unit / scale
    if name in ("eigh", "eigh-metric"):
        return sorted(mp.eigh(a, eigvals_only=True) * unit)
    if name in ("eig", "schur"):
        return [w * unit for w in (mp.eig(a, right=False) if a.rows > 1 else a)]
    if name == "logdet":
        return mp.log(abs(mp.det(a) * unit**a.rows))
    if a.rows == a.cols:
        inverse = mp.inverse(a)
    else:
        inverse = mp.inverse(a.H * a) * a.H if a.rows > a.cols else a.H * mp.inverse(a * a.H)
    return (inverse if b is None else inverse * b) / unit


def relative_error(name, values, truth, tiny):
    """The worst among the values, or among the columns of a solution; an inverse counts as one.
    Values below `tiny`, in size or in their ratio to the largest, have no digits to ask for."""
    values, truth = np.asarray(values, complex), np.asarray(truth, complex)
    if name == "logdet":
        return abs(values - truth) / max(1, abs(truth))
    if name == "inv":
        values, truth = values.reshape(-1, 1), truth.reshape(-1, 1)
    if truth.ndim == 2:
        distance, size = np.abs(values - truth).max(axis=0), np.abs(truth).max(axis=0)
    elif name in ("eig", "schur"):
        distance, size = np.abs(values[:, None] - truth).min(axis=0), np.abs(truth)
    else:
        distance, size = np.abs(values - truth), np.abs(truth)
    counts = size > max(tiny, max(tiny, DEPTH) * size.max())
    return (distance[counts] / size[counts]).max(initial=0)
