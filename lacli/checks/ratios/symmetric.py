"""Rules for singular values, and for the eigenvalues of Hermitian matrices.

Complete factors prove their own values. Otherwise the values are compared with NumPy's, which is
a sharp test, because an error in A moves none of them by more than its norm.
"""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import (
    adjoint,
    gram,
    hermitian,
    inner_products,
    lengths,
    singular_values,
    tamed,
)
from lacli.checks.ratios import generalized
from lacli.checks.ratios.evidence import Evidence
from lacli.operations.spectral import Eigh, Svd


def svd(operation: Svd, e: Evidence) -> None:
    a = e.about(e.inputs[0])
    u, s, vh = e.get("u"), e.scaled("s"), e.get("vh")
    k = operation.keep or min(a.shape[1:])
    if s is not None:
        e.require("s ordered", np.diff(e.factors["s"], append=0) <= 0)
    if u is not None:
        e.unitary("u", u)
        e.signs("u")
    if vh is not None:
        e.unitary("vh", vh.mT)
    if u is not None and s is not None and vh is not None and k == min(a.shape[1:]):
        e.small("residual", a - u[:, :, :k] * s[:, None, :] @ vh[:, :k])
        return

    # Where the result has no values, those that its vectors imply are tested.
    if u is not None and vh is not None:
        u, v = u[:, :, :k], adjoint(vh[:, :k])
        image = a @ v
        s = inner_products(u, image).real if s is None else s
        e.small("residual", image - u * s[:, None, :])
        e.small("residual", adjoint(a) @ u - v * s[:, None, :])
    elif u is not None:
        s = _right_singular_vectors(e, adjoint(a), u[:, :, :k], s)
    elif vh is not None:
        s = _right_singular_vectors(e, a, adjoint(vh[:, :k]), s)
    else:
        e.remark("the residual, which needs u or vh; the values were compared with NumPy's")
    assert s is not None
    e.agree("s against NumPy", s, singular_values(a)[:, :k])


def eigh(operation: Eigh, e: Evidence) -> None:
    if operation.metric:
        generalized.eigh(operation, e)
        return
    a = e.about(hermitian(e.inputs[0], operation.uplo))
    w, v = e.scaled("eigenvalues"), e.get("eigenvectors")
    direction = -1 if operation.descending else 1
    if w is not None:
        e.require("eigenvalues ordered", direction * np.diff(e.factors["eigenvalues"]) >= 0)
    complete = w is not None and v is not None and w.shape[1] == a.shape[1]
    if v is None:
        e.remark("the residual, which needs eigenvectors; the values were compared with NumPy's")
    else:
        e.unitary("eigenvectors", v)
        e.signs("eigenvectors")
        image = a @ v
        w = inner_products(v, image).real if w is None else w
        e.small("residual", image - v * w[:, None, :])
    if w is not None and not complete:
        reference = np.linalg.eigvalsh(tamed(a))[:, ::direction]
        e.agree("eigenvalues against NumPy", w, reference[:, : operation.keep])


def _right_singular_vectors(e: Evidence, a: Array, v: Array, s: Array | None) -> Array:
    """AᴴA V = V S², and the columns of A V are orthogonal with lengths s. Returns s.

    The first alone would be blind to the vectors of values below √eps.
    """
    image = a @ v
    s = lengths(image) if s is None else s
    e.small_square("residual", adjoint(a) @ image - v * s[:, None, :] ** 2, a)
    unit = e.unit[:, None, None]
    error = gram(image) - s[:, None, :] ** 2 * np.eye(s.shape[1])
    e.score("residual", np.abs(error) / (unit * (np.abs(s[:, None, :] + s[:, :, None]) + unit)))
    return s
