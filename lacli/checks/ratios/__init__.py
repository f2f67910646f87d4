"""LAPACK's test ratios and the promised structure, for a block of matrices in memory.

A factorization needs one rule, `rule(operation, evidence)`, and one line in `RULES`. What all
share is done here: precision, non-finite data, info codes, and factors that are stored twice.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from lacli.arrays import Array
from lacli.checks.arithmetic import all_finite, everywhere, peak, widened
from lacli.checks.factors import (
    copies_of_factors,
    disagreement,
    finite_form,
    holds_factors,
    zero_pivot,
)
from lacli.checks.findings import Findings, selected
from lacli.checks.ratios import (
    condition,
    iteration,
    orthogonal,
    overflow,
    symmetric,
    systems,
    triangular,
    unsymmetric,
)
from lacli.checks.ratios.evidence import THRESHOLD, Evidence
from lacli.operations import Operation, bind
from lacli.operations.base import (
    INFO_BELOW_MIN_RCOND,
    INFO_NOT_FINITE,
    INFO_OUTSIDE_RANGE,
    INFO_OVERFLOW,
)

__all__ = ["RULES", "THRESHOLD", "measure_ratios"]

_NO_FACTORS = "the factors of failed matrices, which have none"


class Rule(NamedTuple):
    #: Tests the matrices that have factors.
    factors: Callable[[Any, Evidence], None]
    #: Tests the claim of those whose info is one of the operation's own codes, if it has any.
    failure: Callable[[Any, Evidence], None] | None = None
    #: Bounds the numbers that it computes, against a claim of overflow.
    reach: Callable[[Any, Evidence], Array] = overflow.by_norm
    #: Its own codes are these, or else the positive ones.
    codes: tuple[int, ...] = ()


RULES = {
    "lu": Rule(triangular.lu, triangular.lu_failure, overflow.lu),
    "qr": Rule(orthogonal.qr),
    "cholesky": Rule(triangular.cholesky, triangular.cholesky_failure, overflow.never),
    "svd": Rule(symmetric.svd, iteration.singular_values),
    "eigh": Rule(symmetric.eigh, iteration.eigh, overflow.eigh),
    "eig": Rule(unsymmetric.eig, iteration.eigenvalues),
    "schur": Rule(unsymmetric.schur, iteration.eigenvalues),
    "hessenberg": Rule(
        orthogonal.hessenberg, orthogonal.hessenberg_failure, codes=(INFO_OUTSIDE_RANGE,)
    ),
    "trsm": Rule(triangular.trsm, triangular.trsm_failure, overflow.trsm),
    "tridiagonal": Rule(orthogonal.tridiagonal),
    "householder-product": Rule(
        orthogonal.product_of_reflectors, reach=overflow.product_of_reflectors
    ),
    "cholesky-update": Rule(
        triangular.cholesky_update, triangular.cholesky_update_failure, overflow.cholesky_update
    ),
    "logdet": Rule(systems.logdet, systems.logdet_failure, overflow.never),
    "solve": Rule(systems.solve, systems.solve_failure, overflow.solve),
    "tridiagonal-solve": Rule(
        systems.tridiagonal_solve, systems.tridiagonal_solve_failure, overflow.tridiagonal_solve
    ),
    "inv": Rule(systems.inv, systems.inv_failure, overflow.inv),
    "lstsq": Rule(systems.lstsq, iteration.singular_values, overflow.lstsq),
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
    factors need not have lacli's signs, nor failures its fill. A missing `info` means 0, or the
    zero pivot that the factors show. The scores are the ratios, and the remarks say what could not
    be checked.
    """
    precision = bind(operation, inputs, ["info"], dtype).dtype
    rule = RULES[operation.name]
    findings = Findings(len(inputs[0]))
    arrays = finite_form({name: widened(x) for name, x in outputs.items() if name != "info"})
    if "info" in outputs:
        info = widened(outputs["info"])
    else:
        shown = zero_pivot(operation, arrays)
        info = np.zeros(findings.count, np.int64) if shown is None else shown

    read = [_entries_read(operation, position, x) for position, x in enumerate(inputs)]
    finite = all_finite(read, findings.count)
    findings.require("info", finite | (info != 0))
    if conventions:
        findings.require("info", finite | (info == INFO_NOT_FINITE))
    rounded = [widened(x.astype(precision, copy=False)) for x in read]
    if not all(np.can_cast(x.dtype, precision) for x in read):
        overflows = finite & ~all_finite(rounded, findings.count)
        findings.require("info", ~overflows | (info == INFO_OVERFLOW) | (not conventions))
        finite &= ~overflows
        for x in read:
            size = peak(x) if x.dtype.kind in "fc" else np.zeros(findings.count)
            lost = (size > 0) & (size < np.finfo(precision).tiny)
            findings.leave_undecided(f"the input as stored, which underflows in {precision}", lost)

    def evidence(mask: Array, factors: Mapping[str, Array]) -> Evidence:
        chosen = [selected(x, mask) for x in rounded]
        return Evidence(chosen, factors, info[mask], precision, conventions)

    failed = ~holds_factors(operation, info)
    findings.leave_undecided(_NO_FACTORS, failed)
    if conventions and failed.any():
        for array in arrays.values():
            filled = array == -1 if array.dtype.kind == "i" else np.isnan(array)
            findings.require("failures filled", ~failed | everywhere(filled))
    for test, claimed in _tests_of_codes(operation, info):
        if (claimed := claimed & finite).any():
            claims = evidence(claimed, {})
            test(operation, claims)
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
        if THRESHOLD * tested.rounding >= 1:
            reason = (
                f"the digits of the factors: at this size, rounding in {precision} may take all"
            )
            tested.leave_undecided(reason)
        findings.include(tested, testable)
    findings.objections = {
        f"not checked: {reason}": where
        for reason, where in findings.objections.items()
        if reason != _NO_FACTORS
    }
    if "info" in outputs:
        findings.object_to("info is not 0", info != 0)
    return findings


def _tests_of_codes(
    operation: Operation, info: Array
) -> Iterator[tuple[Callable[[Any, Evidence], None], Array]]:
    """What tests the codes of finite input, with the mask of the matrices that each is for."""
    rule = RULES[operation.name]
    possible = (info == 0) | (info == INFO_OVERFLOW)
    yield _overflows, info == INFO_OVERFLOW
    if rule.failure:
        own = np.isin(info, rule.codes) if rule.codes else info > 0
        possible |= own
        yield rule.failure, own
    if condition.min_rcond_of(operation) is not None:
        possible |= info == INFO_BELOW_MIN_RCOND
        yield condition.min_rcond, (info == 0) | (info == INFO_BELOW_MIN_RCOND)
    yield _impossible, ~possible


def _overflows(operation: Operation, e: Evidence) -> None:
    """The bound has to come within a factor of 2 of the end of the range, or be unknown."""
    reach = RULES[operation.name].reach if e.inputs[0].size else overflow.never
    e.require("info", ~(reach(operation, e) < e.range_bits - 1))


def _impossible(operation: Operation, e: Evidence) -> None:
    e.require("info", np.zeros(e.count, dtype=bool))


def _entries_read(operation: Operation, position: int, x: Array) -> Array:
    mask = operation.entries_read(position, x.shape[1:])
    return x if mask.all() else np.where(mask, x, np.zeros((), x.dtype))
