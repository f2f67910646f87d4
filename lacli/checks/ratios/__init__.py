"""LAPACK's test ratios and the promised structure, for a block of matrices in memory.

A factorization needs one rule, `rule(operation, evidence)`, and one line in `RULES`. What all
share is done here: precision, non-finite data, info codes, and factors that are stored twice.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from lacli.checks.arithmetic import all_finite, everywhere, peak, widened
from lacli.checks.factors import copies_of_factors, disagreement, finite_form, holds_factors
from lacli.checks.findings import Findings, selected
from lacli.checks.ratios import generalized, orthogonal, symmetric, systems, triangular, unsymmetric
from lacli.checks.ratios.evidence import THRESHOLD, Evidence
from lacli.operations import Array, Operation, bind
from lacli.operations.base import INFO_NOT_FINITE, INFO_OVERFLOW

__all__ = ["RULES", "THRESHOLD", "measure_ratios"]


class Rule(NamedTuple):
    #: Tests the matrices that have factors.
    factors: Callable[[Any, Evidence], None]
    #: Tests the claim of the others, whose info is one of the operation's own codes.
    failure: Callable[[Any, Evidence], None] | None = None


RULES = {
    "lu": Rule(triangular.lu),
    "qr": Rule(orthogonal.qr),
    "cholesky": Rule(triangular.cholesky, triangular.cholesky_failure),
    "svd": Rule(symmetric.svd),
    "eigh": Rule(symmetric.eigh, generalized.eigh_failure),
    "eig": Rule(unsymmetric.eig),
    "schur": Rule(unsymmetric.schur),
    "hessenberg": Rule(orthogonal.hessenberg, orthogonal.hessenberg_failure),
    "trsm": Rule(triangular.trsm, triangular.trsm_failure),
    "tridiagonal": Rule(orthogonal.tridiagonal),
    "householder-product": Rule(orthogonal.product_of_reflectors),
    "cholesky-update": Rule(triangular.cholesky_update, triangular.cholesky_update_failure),
    "logdet": Rule(systems.logdet),
    "solve": Rule(systems.solve, systems.solve_failure),
    "tridiagonal-solve": Rule(systems.tridiagonal_solve, systems.tridiagonal_solve_failure),
    "inv": Rule(systems.inv, systems.inv_failure),
    "lstsq": Rule(systems.lstsq),
}


@np.errstate(all="ignore")
def measure_ratios(
    operation: Operation,
    inputs: Sequence[Array],
    outputs: Mapping[str, Array],
    *,
    dtype: DTypeLike | None = None,
    conventions: bool = True,
) -> Findings:
    """Tests `outputs` against `inputs`. Axis 0 of each array counts the matrices.

    `dtype` is the precision that was computed in, if not that of the inputs. Without `conventions`,
    factors need not have lacli's signs, nor failures its fill. A missing `info` means 0.
    The scores are the ratios, and the remarks say what could not be checked.
    """
    precision = bind(operation, inputs, ["info"], dtype).dtype
    rule = RULES[operation.name]
    findings = Findings(len(inputs[0]))
    info = outputs.get("info", np.zeros(findings.count, np.int32))
    arrays = finite_form({name: widened(x) for name, x in outputs.items() if name != "info"})

    read = [_entries_read(operation, position, x) for position, x in enumerate(inputs)]
    finite = all_finite(read, findings.count)
    findings.require("info", finite | (info != 0))
    findings.require("info", ~finite | (info != INFO_NOT_FINITE))
    if conventions:
        findings.require("info", finite | (info == INFO_NOT_FINITE))
    rounded = [widened(x.astype(precision, copy=False)) for x in read]
    if not all(np.can_cast(x.dtype, precision) for x in read):
        finite = all_finite(rounded, findings.count)
        for x in read:
            size = peak(x) if x.dtype.kind in "fc" else np.zeros(findings.count)
            lost = (size > 0) & (size < np.finfo(precision).tiny)
            findings.leave_undecided(f"the input as stored, which underflows in {precision}", lost)

    def evidence(mask: Array, factors: Mapping[str, Array]) -> Evidence:
        chosen = [selected(x, mask) for x in rounded]
        return Evidence(chosen, factors, info[mask], precision, conventions)

    failed = ~holds_factors(operation, info)
    findings.leave_undecided("the factors of failed matrices, which have none", failed)
    if conventions and failed.any():
        for array in arrays.values():
            filled = array == -1 if array.dtype.kind == "i" else np.isnan(array)
            findings.require("failures filled", ~failed | everywhere(filled))
    claimed = failed & finite & (info != INFO_NOT_FINITE) & (info != INFO_OVERFLOW)
    if rule.failure and claimed.any():
        claims = evidence(claimed, {})
        rule.failure(operation, claims)
        findings.include(claims, claimed)

    sound = finite & all_finite(list(arrays.values()), findings.count)
    findings.require("finite", failed | sound)
    testable = sound & ~failed
    if not arrays:
        findings.leave_undecided("the factors, since the result holds only info", ~failed)
    elif testable.any():
        stored = {name: selected(array, testable) for name, array in arrays.items()}
        copies = copies_of_factors(operation, stored)
        tested = evidence(testable, {name: copy[0] for name, copy in copies.items()})
        rule.factors(operation, tested)
        for name, (first, *others) in copies.items():
            for other in others:
                ratio = disagreement(first, other, tested.tiny) / tested.rounding
                tested.score(f"copies of {name} agree", ratio)
        findings.include(tested, testable)
    return findings


def _entries_read(operation: Operation, position: int, x: Array) -> Array:
    mask = operation.entries_read(position, x.shape[1:])
    return x if mask.all() else np.where(mask, x, np.zeros((), x.dtype))
