"""Rules for reductions by Householder reflectors."""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import (
    adjoint,
    columns_at,
    diagonal,
    everywhere,
    hermitian,
    norm,
    singular_values,
    tamed,
)
from lacli.checks.factors import householder_product
from lacli.checks.ratios.evidence import Evidence
from lacli.operations.orthogonal import Hessenberg, HouseholderProduct, Qr, Tridiagonal


def qr(operation: Qr, e: Evidence) -> None:
    a = e.about(e.inputs[0])
    q, r, order = e.get("q"), e.scaled("r"), e.permutation()
    e.zero_below("r")
    note_lone_reflectors(e)
    if q is not None:
        e.unitary("q", q)
    if operation.pivoting and r is not None:
        # Pivots are chosen by updated column norms, which keep half the digits.
        d = np.abs(diagonal(r))
        e.score("pivot order", np.diff(d) / (np.sqrt(e.eps) * d[:, :-1] + e.unit[:, None]))
    if order is not None:
        a = columns_at(a, order)

    if q is None and r is None:
        e.leave_undecided("the residual, which needs q or r")
    elif operation.pivoting and order is None:
        e.remark("the order of the columns, which needs permutation")
        if q is not None:
            product = q @ (adjoint(q) @ a if r is None else r)
            e.same_gram("row products", adjoint(product), adjoint(a))
        elif r is not None:
            same_singular_values(e, r, a)
    elif q is not None:
        e.small("residual", a - q @ (np.triu(adjoint(q) @ a) if r is None else r))
    elif r is not None:
        e.remark("the residual, which needs q; RᴴR was compared with AᴴA")
        e.same_gram("column products", r, a)


def hessenberg(operation: Hessenberg, e: Evidence) -> None:
    a = e.about(e.inputs[0])
    h, q = e.scaled("h"), e.get("q")
    e.zero_below("h", -1)
    note_lone_reflectors(e)
    if e.conventions:
        e.require("info", triangular_outside_range(operation, e.inputs[0]))
    if q is not None:
        reduces(e, a, "q", q, np.triu(adjoint(q) @ a @ q, -1) if h is None else h)
        if e.conventions:
            moved = np.zeros(a.shape[1], dtype=bool)
            moved[operation.low + 1 : operation.high] = True
            outside = np.where(np.outer(moved, moved), 0, q - np.eye(len(moved)))
            e.score("q within range", np.abs(outside) / e.rounding)
    elif h is not None:
        e.remark("the residual, which needs q; singular values and traces were compared")
        same_singular_values(e, h, a)
        same_traces(e, a, diagonal(h).sum(axis=1), trace_of_square(h))
    else:
        e.leave_undecided("the residual, which needs h or q")


def hessenberg_failure(operation: Hessenberg, e: Evidence) -> None:
    e.require("info", ~triangular_outside_range(operation, e.inputs[0]))


def triangular_outside_range(operation: Hessenberg, a: Array) -> Array:
    below = np.tri(a.shape[1], k=-1, dtype=bool)
    below[operation.low : operation.high, operation.low : operation.high] = False
    return everywhere(a[:, below] == 0)


def tridiagonal(operation: Tridiagonal, e: Evidence) -> None:
    a = e.about(hermitian(e.inputs[0], operation.uplo))
    t, q = e.scaled("t"), e.get("q")
    note_lone_reflectors(e)
    if q is not None:
        image = (adjoint(q) @ a @ q).real
        reduces(e, a, "q", q, np.tril(np.triu(image, -1), 1) if t is None else t)
        for name, offset in ("d", 0), ("e", -1):
            if t is None and (band := e.scaled(name)) is not None:
                e.small("residual", band - diagonal(image, offset))
    elif t is not None:
        e.remark("the residual, which needs q; the eigenvalues were compared")
        e.agree("eigenvalues", np.linalg.eigvalsh(tamed(t)), np.linalg.eigvalsh(tamed(a)))
    else:
        e.leave_undecided("the residual, which needs q, or both d and e")


def product_of_reflectors(operation: HouseholderProduct, e: Evidence) -> None:
    """Q is unitary only if the input is sound, so it is held against the product itself."""
    q = e.factors["q"]
    product = householder_product(e.inputs[0], e.inputs[1], q.shape[2])
    unit = max(q.shape[1], 1) * e.eps * np.maximum(norm(product), 1)
    e.score("product", norm(q - product) / unit)


def note_lone_reflectors(e: Evidence) -> None:
    if ("reflectors" in e.factors) != ("tau" in e.factors):
        e.leave_gap("the Householder vectors, which need both reflectors and tau")


def reduces(e: Evidence, a: Array, name: str, q: Array, form: Array) -> None:
    """A = Q F Qᴴ, with Q unitary."""
    e.unitary(name, q)
    e.small("residual", a - q @ form @ adjoint(q))


def same_singular_values(e: Evidence, form: Array, a: Array) -> None:
    """What unitary factors leave unchanged."""
    e.agree("singular values", singular_values(form), singular_values(a))


def same_traces(e: Evidence, a: Array, trace: Array, of_square: Array) -> None:
    """tr A and tr A², which a similarity leaves unchanged. Each adds up n errors."""
    spread = np.sqrt(max(a.shape[1], 1))
    e.small("trace", (diagonal(a).sum(axis=1) - trace) / spread)
    e.small_square("trace", (trace_of_square(a) - of_square) / spread, a)


def trace_of_square(a: Array) -> Array:
    return np.asarray(np.einsum("bij,bji->b", a, a))
