"""LAPACK's test ratios and the promised structure, for a block of matrices in memory.

What all operations share is done here: precision, non-finite data, the common info codes, and
factors that are stored twice. The rest is up to the operation's rule.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from lacli.arrays import Array
from lacli.checks.arithmetic import Arrays, all_finite, everywhere, widened
from lacli.checks.evidence import THRESHOLD, Evidence
from lacli.checks.findings import Findings, selected
from lacli.checks.mathematics import condition, overflow
from lacli.checks.rule import Rule
from lacli.checks.rules import rule_for
from lacli.checks.scaling import disagreement, peak
from lacli.operations import Operation, bind
from lacli.operations.base import INFO_BELOW_MIN_RCOND, INFO_NOT_FINITE, INFO_OVERFLOW

_NO_FACTORS = "the factors of failed matrices, which have none"


@np.errstate(all="ignore")
def measure_ratios(
    operation: Operation,
    inputs: Sequence[Array],
    outputs: Arrays,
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
    rule = rule_for(operation)
    findings = Findings(len(inputs[0]))
    arrays = rule.finite_form({name: widened(x) for name, x in outputs.items() if name != "info"})
    if "info" in outputs:
        info = widened(outputs["info"])
    else:
        shown = rule.implied_info(arrays)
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

    def evidence(mask: Array, factors: Arrays) -> Evidence:
        chosen = rule.meant([selected(x, mask) for x in rounded])
        return Evidence(chosen, factors, info[mask], precision, conventions)

    failed = ~rule.holds_factors(info)
    findings.leave_undecided(_NO_FACTORS, failed)
    if conventions and failed.any():
        for array in arrays.values():
            filled = array == -1 if array.dtype.kind == "i" else np.isnan(array)
            findings.require("failures filled", ~failed | everywhere(filled))
    for test, claimed in _tests_of_codes(rule, info):
        if (claimed := claimed & finite).any():
            claims = evidence(claimed, {})
            test(claims)
            findings.include(claims, claimed)

    sound = finite & all_finite(list(arrays.values()), findings.count)
    findings.require("finite", failed | sound)
    testable = sound & ~failed
    if not arrays:
        findings.leave_undecided("the factors, since the result holds only info", ~failed)
    elif testable.any():
        stored = {name: selected(array, testable) for name, array in arrays.items()}
        copies = rule.copies(stored)
        tested = evidence(testable, {name: copy[0] for name, copy in copies.items()})
        rule.test_factors(tested)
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
    rule: Rule[Any], info: Array
) -> Iterator[tuple[Callable[[Evidence], None], Array]]:
    """What tests the codes of finite input, with the mask of the matrices that each is for."""
    own = rule.own_codes(info)
    possible = own | (info == 0) | (info == INFO_OVERFLOW)
    yield partial(_overflows, rule), info == INFO_OVERFLOW
    yield rule.test_failure, own
    if (least := getattr(rule.operation, "min_rcond", None)) is not None:
        below = info == INFO_BELOW_MIN_RCOND
        possible |= below
        yield partial(condition.min_rcond, rule.conditioned_input, least), below | (info == 0)
    yield Evidence.refute, ~possible


def _overflows(rule: Rule[Any], e: Evidence) -> None:
    """The bound has to come within a factor of 2 of the end of the range, or be unknown."""
    reach = rule.reach(e) if e.inputs[0].size else overflow.never(e)
    e.require("info", ~(reach < e.range_bits - 1))


def _entries_read(operation: Operation, position: int, x: Array) -> Array:
    mask = operation.entries_read(position, x.shape[1:])
    return x if mask.all() else np.where(mask, x, np.zeros((), x.dtype))
