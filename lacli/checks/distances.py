"""How far two results are from being the same decomposition, for a block in memory.

What all operations share is done here: info codes, non-finite data, and factors that are stored
twice or in one result only. The rest is up to the operation's rule.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import Arrays, all_finite, anywhere, widened
from lacli.checks.findings import Findings, selected
from lacli.checks.mathematics import condition
from lacli.checks.pair import Pair, Side
from lacli.checks.rules import rule_for
from lacli.checks.scaling import disagreement
from lacli.errors import InputError
from lacli.operations import Operation


@np.errstate(all="ignore")
def measure_distances(
    operations: tuple[Operation, Operation],
    outputs: Sequence[Arrays],
    dtype: np.dtype[Any],
    rtol: float,
) -> Findings:
    """Compares two results, of which the coarser has precision `dtype`. A missing `info` means 0,
    or the zero pivot that the factors show.

    Axis 0 of each array counts the matrices. A score above `rtol` is a difference.
    """
    rule, other_rule = map(rule_for, operations)
    outputs = rule.finite_form(outputs[0]), other_rule.finite_form(outputs[1])
    findings = Findings(len(next(iter(outputs[0].values()))))
    info, other_info = (widened(x.get("info", np.zeros(findings.count, int))) for x in outputs)
    factored = rule.holds_factors(info) & rule.holds_factors(other_info)
    findings.require("info", factored | (info == other_info))
    findings.object_to("info is not 0", (info != 0) | (other_info != 0))
    findings.blank |= ~factored
    finite = all_finite([x for arrays in outputs for x in arrays.values()], findings.count)
    findings.require("finite", finite | ~factored)

    mask = factored & finite
    stored = [
        {name: widened(selected(x, mask)) for name, x in arrays.items() if name != "info"}
        for arrays in outputs
    ]
    copies = rule.copies(stored[0]), other_rule.copies(stored[1])
    first, second = (
        Side(operation, {name: copy[0] for name, copy in factors.items()})
        for operation, factors in zip(operations, copies, strict=True)
    )
    pair = Pair(first, second, int(mask.sum()), dtype, rtol)
    if not pair.shared and any(stored):
        names = [", ".join(arrays) or "only info" for arrays in stored]
        raise InputError(
            f"the results share no factor: one holds {names[0]}, the other {names[1]}; "
            "write both with the same --only"
        )
    if not any(stored):
        findings.blank[:] = True
        findings.leave_gap("no factors were compared, since the results hold only info", factored)
    if pair.shared:
        rule.compare(pair)
    condition.same_rcond(pair)
    for name in pair.shared:
        if name not in pair.covered:
            pair.same_entries(name)
    if stored[0].keys() == stored[1].keys() and operations[0] == operations[1]:
        _acquit_equal(pair, *stored)
    for factors in copies:
        for name, (copy, *others) in factors.items():
            for other in others:
                pair.score(f"copies of {name}", disagreement(copy, other, pair.tiny))
    for name in sorted(stored[0].keys() ^ stored[1].keys()):
        if name not in pair.shared:
            report = pair.remark if name in pair.covered else pair.leave_gap
            report(f"only one result holds {name}")
    if operations[0].valid_when_singular:
        stated = [selected(x["info"], mask) if "info" in x else None for x in outputs]
        _same_zero_pivot(pair, stated)
    findings.include(pair, mask)
    return findings


def _same_zero_pivot(pair: Pair[Any], stated: list[Array | None]) -> None:
    """Rounding decides whether a pivot of a singular matrix is exactly zero, so where the codes
    differ, each is held against the factors of its own result."""
    first, second = (0 if info is None else info for info in stated)
    differ = np.broadcast_to(first != second, pair.count)
    for side, info in zip(pair.sides, stated, strict=True):
        if info is not None:
            shown = rule_for(side.operation).implied_info(side.factors, info)
            pair.require("info", ~differ | (shown is not None and shown == info))
    if all(info is not None for info in stated):
        pair.leave_undecided("info differs, since rounding decides which pivot is zero", differ)


def _acquit_equal(pair: Pair[Any], first: Arrays, second: Arrays) -> None:
    """Equal numbers are the same result, however ill-conditioned, and whatever `rtol` is."""
    unequal = np.zeros(pair.count, dtype=bool)
    for name in first:
        unequal |= anywhere(first[name] != second[name])
    pair.undecided &= unequal
    pair.scores = {test: np.where(unequal, x, 0) for test, x in pair.scores.items()}
    pair.remarks = {text: where & unequal for text, where in pair.remarks.items()}
    pair.objections = {text: where & unequal for text, where in pair.objections.items()}
