"""A = Q F Qᴴ with a unitary Q: tests of one such reduction, and the comparison of two."""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import adjoint, diagonal
from lacli.checks.evidence import Evidence
from lacli.checks.guarded import singular_values
from lacli.checks.pair import Op, Pair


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


def same_reduction(pair: Pair[Op], form: str, basis: str, why: str) -> None:
    """F is zero below its first subdiagonal."""
    if not pair.has(form):
        pair.same_lone_basis(basis)
        return
    forms = pair.scaled(form)
    pair.same_zeros(form, forms, -1)
    if pair.has(basis):
        qs = pair.get(basis)
        pair.same_angles(basis, qs)
        pair.same_product([q @ f @ adjoint(q) for q, f in zip(qs, forms, strict=True)], forms, why)
        return
    pair.remark(f"without {basis}, only the singular values and traces of {form} are determined")
    size = pair.size(forms)[:, None]
    first, second = (f / size[:, :, None] for f in forms)
    pair.score(form, np.abs(singular_values(first) - singular_values(second)))
    for power in (first - second, first @ first - second @ second):
        pair.score(form, np.abs(np.trace(power, axis1=1, axis2=2)) / max(power.shape[1], 1))
