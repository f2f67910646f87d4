"""How far two results are from being the same decomposition, for a block in memory.

Arrays are compared entry by entry, which is right for all that is unique. A factorization with
freedom in its factors needs one rule, `rule(pair)`, and one line in `RULES`.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import all_finite, anywhere, widened
from lacli.checks.distances import products, spectra, systems
from lacli.checks.distances.pair import Pair, Side
from lacli.checks.factors import (
    copies_of_factors,
    disagreement,
    finite_form,
    holds_factors,
    zero_pivot,
)
from lacli.checks.findings import Findings, selected
from lacli.errors import InputError
from lacli.operations import Operation

__all__ = ["RULES", "measure_distances"]

RULES: dict[str, Callable[[Pair[Any]], None]] = {
    "lu": products.lu,
    "qr": products.qr,
    "cholesky": products.cholesky,
    "svd": spectra.svd,
    "eigh": spectra.eigh,
    "eig": spectra.eig,
    "schur": products.schur,
    "hessenberg": products.hessenberg,
    "tridiagonal": products.tridiagonal,
    "cholesky-update": products.cholesky,
    "logdet": systems.logdet,
    "solve": systems.solve,
    "inv": systems.inv,
    "lstsq": systems.lstsq,
}


@np.errstate(all="ignore")
def measure_distances(
    operations: tuple[Operation, Operation],
    outputs: tuple[Mapping[str, Array], Mapping[str, Array]],
    dtype: np.dtype[Any],
    rtol: float,
) -> Findings:
    """Compares two results, of which the coarser has precision `dtype`. A missing `info` means 0,
    or the zero pivot that the factors show.

    Axis 0 of each array counts the matrices. A score above `rtol` is a difference.
    """
    outputs = finite_form(outputs[0]), finite_form(outputs[1])
    findings = Findings(len(next(iter(outputs[0].values()))))
    info, other_info = (widened(x.get("info", np.zeros(findings.count, int))) for x in outputs)
    factored = holds_factors(operations[0], info) & holds_factors(operations[0], other_info)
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
    copies = list(map(copies_of_factors, operations, stored))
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
    if pair.shared and operations[0].name in RULES:
        RULES[operations[0].name](pair)
    systems.same_rcond(pair)
    for name in list(pair.untouched):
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
        _same_zero_pivot(
            pair, [selected(x["info"], mask) if "info" in x else None for x in outputs]
        )
    findings.include(pair, mask)
    return findings


def _same_zero_pivot(pair: Pair[Any], stated: list[Array | None]) -> None:
    """Rounding decides whether a pivot of a singular matrix is exactly zero, so where the codes
    differ, each is held against the factors of its own result."""
    first, second = (0 if info is None else info for info in stated)
    differ = np.broadcast_to(first != second, pair.count)
    for side, info in zip(pair.sides, stated, strict=True):
        shown = zero_pivot(side.operation, side.factors)
        if info is not None:
            as_shown = np.minimum(info, 1) if side.operation.name == "logdet" else info
            pair.require("info", ~differ | (shown is not None and shown == as_shown))
    if all(info is not None for info in stated):
        pair.leave_undecided("info differs, since rounding decides which pivot is zero", differ)


def _acquit_equal(pair: Pair[Any], first: Mapping[str, Array], second: Mapping[str, Array]) -> None:
    """Equal numbers are the same result, however ill-conditioned, and whatever `rtol` is."""
    unequal = np.zeros(pair.count, dtype=bool)
    for name in first:
        unequal |= anywhere(first[name] != second[name])
    pair.undecided &= unequal
    pair.scores = {test: np.where(unequal, x, 0) for test, x in pair.scores.items()}
    pair.remarks = {text: where & unequal for text, where in pair.remarks.items()}
    pair.objections = {text: where & unequal for text, where in pair.objections.items()}
