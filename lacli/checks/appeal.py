"""A second look at the matrices that `diff` finds different, with their input if it is at hand."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from math import sqrt
from typing import Any

import numpy as np

from lacli.arrays import Array
from lacli.blocks import spans
from lacli.checks.arithmetic import Arrays, widened
from lacli.checks.evidence import THRESHOLD
from lacli.checks.excuse import Excuse, Witness
from lacli.checks.findings import Findings
from lacli.checks.ratios import measure_ratios
from lacli.checks.results import Claim
from lacli.checks.rules import rule_for
from lacli.pipeline import Inputs
from lacli.pipeline.recorded import reopen_inputs


class Appeal:
    """Opens the input only once there is a difference that it may explain."""

    def __init__(
        self, claims: Sequence[Claim], dtype: np.dtype[Any], rtol: float, resources: ExitStack
    ) -> None:
        self._claims, self._dtype, self._rtol, self._resources = claims, dtype, rtol, resources
        first, second = (claim.operation for claim in claims)
        excuse = rule_for(first).excuse
        self._excuse = excuse if excuse and (excuse.across_options or first == second) else None

    def hear(self, start: int, outputs: Sequence[Arrays], findings: Findings) -> None:
        """Turns the differences in this block that rounding explains into undetermined matrices."""
        if (excuse := self._excuse) is None:
            return
        # Whoever asks for less than the default --rtol wants to hear of rounding.
        disputed = findings.worst > max(self._rtol, sqrt(np.finfo(self._dtype).eps))
        for test in findings.scores.keys() - excuse.tests:
            disputed &= findings.scores[test] <= self._rtol
        if not disputed.any():
            return
        witnesses = [
            Witness(c.operation, arrays, self._dtype if c.precision is None else c.precision)
            for c, arrays in zip(self._claims, outputs, strict=True)
        ]
        if self._inputs:
            excused = _explained(excuse, witnesses, self._inputs, start, disputed)
        else:
            recorded = (claim.origins[0].shape for claim in self._claims if claim.origins)
            shape = next((shape[-2:] for shape in recorded if len(shape) >= 2), None)
            excused = disputed & (excuse.presumed(witnesses, shape) if excuse.presumed else False)
            findings.remark(
                "only with the input, which is not where the results record it, can this "
                "difference be told from rounding; `lacli verify` can judge each result",
                disputed & ~excused,
            )
        findings.scores = {test: np.where(excused, 0, x) for test, x in findings.scores.items()}
        findings.remarks = {text: where & ~excused for text, where in findings.remarks.items()}
        findings.leave_undecided(excuse.reason, excused)

    @cached_property
    def _inputs(self) -> Inputs | None:
        """The files that a result of lacli names, if they are still there and have not changed."""
        for claim in self._claims:
            if provenance := claim.stored.provenance:
                inputs = reopen_inputs(provenance, self._resources)
                if inputs and inputs.batch == claim.batch:
                    return inputs
        return None


@np.errstate(all="ignore")
def _explained(
    excuse: Excuse, witnesses: Sequence[Witness], inputs: Inputs, start: int, disputed: Array
) -> Array:
    """The disputed matrices for which both results are right, and to which the excuse applies."""
    least = np.complex64 if inputs.program.dtype.kind == "c" else np.float32
    excused = disputed.copy()
    # The inputs of a block can be far larger than its results.
    for first, last in spans(len(disputed), 16 * inputs.entries):
        if not (chosen := first + np.flatnonzero(disputed[first:last])).size:
            continue
        given = [x[chosen - first] for x in inputs.matrices(start + first, start + last)]
        heard = []
        for operation, outputs, precision in witnesses:
            outputs = {name: x[chosen] for name, x in outputs.items()}
            dtype = np.promote_types(precision, least)
            findings = measure_ratios(operation, given, outputs, dtype=dtype, conventions=False)
            excused[chosen] &= findings.worst < THRESHOLD
            heard.append(Witness(operation, outputs, dtype))
        if excused[chosen].any():
            excused[chosen] &= excuse.applies(heard, [widened(x) * 1.0 for x in given])
    return excused
