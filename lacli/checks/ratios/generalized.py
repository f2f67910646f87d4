"""The rule for A V = B V diag(w).

Every program reduces it with the Cholesky factor of B, so the errors that it is allowed grow with
‖B⁻¹‖. That method is blind to a diagonal scaling, so B is judged with a diagonal near 1.
"""

import numpy as np

from lacli.checks.arithmetic import (
    adjoint,
    diagonal,
    each,
    hermitian,
    inner_products,
    lengths,
    norm,
    shifted,
    tamed,
)
from lacli.checks.ratios.evidence import THRESHOLD, Evidence
from lacli.operations.spectral import Eigh


def eigh(operation: Eigh, e: Evidence) -> None:
    a, b = (hermitian(x, operation.uplo) for x in e.inputs)
    n, direction = a.shape[1], -1 if operation.descending else 1
    w, v = e.get("eigenvalues"), e.get("eigenvectors")
    if w is not None:
        e.require("eigenvalues ordered", direction * np.diff(w) >= 0)
    e.signs("eigenvectors")
    if not n:
        return

    of_rows = np.frexp(np.abs(diagonal(b)))[1][:, :, None] // 2
    of_entries = of_rows + of_rows.mT
    of_w = np.where(a == 0, -9999, np.frexp(np.abs(a / 2))[1] - of_entries).max(axis=(1, 2))
    of_w = np.where(of_w == -9999, 0, of_w)
    a, b = e.about(shifted(a, -of_entries - each(of_w, a))), shifted(b, -of_entries)
    of_w = (of_w + 1 - np.frexp(e.scale)[1])[:, None]
    spectrum, basis = np.linalg.eigh(tamed(b))
    least, size = np.maximum(spectrum[:, :1], e.eps**2), norm(b)[:, None]
    e.score("info", -spectrum[:, :1] / (size * e.rounding))
    blurred = THRESHOLD * e.rounding * size > least
    e.leave_undecided("the eigenvalues, as B is singular to working precision", blurred[:, 0])
    # A stored eigenvalue may have underflowed.
    spacing = np.ldexp(e.tiny, -of_w)
    w = None if w is None else np.ldexp(w, -of_w)

    complete = w is not None and v is not None and w.shape[1] == n
    if v is None:
        e.remark("the residual, which needs eigenvectors; the values were compared with NumPy's")
    else:
        v = shifted(v, of_rows)
        left, right, length = a @ v, b @ v, lengths(v)
        allowed = e.rounding * np.sqrt(size / least)[:, :, None] * size[:, :, None]
        error = np.abs(adjoint(v) @ right - np.eye(v.shape[2]))
        e.score(
            "eigenvectors B-orthonormal", error / (allowed * length[:, None] * length[..., None])
        )
        w = inner_products(v, left).real if w is None else w
        allowed = e.unit[:, None] * np.sqrt(size) / least
        allowed = allowed + e.rounding * (np.abs(w) + spacing) * size * length
        e.score("residual", lengths(left - right * w[:, None]) / allowed)
    if w is not None and not complete:
        root = basis / np.sqrt(np.maximum(spectrum, least))[:, None]
        true = np.linalg.eigvalsh(tamed(adjoint(root) @ a @ root))[:, ::direction]
        true = true[:, : operation.keep]
        allowed = (e.unit[:, None] + e.rounding * (np.abs(true) * size + spacing)) / least
        e.score("eigenvalues against NumPy", np.where(blurred, 0, np.abs(w - true) / allowed / 2))
