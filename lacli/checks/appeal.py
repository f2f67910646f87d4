"""A second look at the matrices that `diff` finds different, with their input if it is at hand."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from math import prod, sqrt
from typing import Any

import numpy as np

from lacli.arrays import Array
from lacli.blocks import spans
from lacli.checks.distances.second_look import Excuse, Witness, excuse_for, explained
from lacli.checks.findings import Findings
from lacli.checks.recorded_inputs import open_recorded_inputs, read_matrices, recorded_shape
from lacli.checks.results import Claim
from lacli.pipeline import Inputs


class Appeal:
    """Opens the input only once there is a difference that it may explain."""

    def __init__(self, claims: Sequence[Claim], dtype: np.dtype[Any], rtol: float) -> None:
        self._claims, self._dtype, self._rtol = claims, dtype, rtol
        self._excuse = excuse_for(*(claim.operation for claim in claims))
        self._resources = ExitStack()

    def hear(self, start: int, outputs: Sequence[Mapping[str, Array]], findings: Findings) -> None:
        """Turns the differences in this block that rounding explains into undetermined matrices."""
        if (excuse := self._excuse) is None:
            return
        # Whoever asks for less than the default --rtol wants to hear of rounding.
        disputed = findings.worst > max(self._rtol, sqrt(np.finfo(self._dtype).eps))
        for test in findings.scores.keys() - excuse.tests:
            disputed &= findings.scores[test] <= self._rtol
        if not disputed.any():
            return
        if self._inputs:
            excused = self._explained(excuse, self._inputs, start, outputs, disputed)
        else:
            excused = disputed & self._presumed(excuse, outputs)
            findings.remark(
                "only with the input, which is not where the results record it, can this "
                "difference be told from rounding; `lacli verify` can judge each result",
                disputed & ~excused,
            )
        findings.scores = {test: np.where(excused, 0, x) for test, x in findings.scores.items()}
        findings.remarks = {text: where & ~excused for text, where in findings.remarks.items()}
        findings.leave_undecided(excuse.reason, excused)

    def close(self) -> None:
        self._resources.close()

    @cached_property
    def _inputs(self) -> Inputs | None:
        opened = (self._resources.enter_context(open_recorded_inputs(c)) for c in self._claims)
        return next(filter(None, opened), None)

    def _explained(
        self,
        excuse: Excuse,
        inputs: Inputs,
        start: int,
        outputs: Sequence[Mapping[str, Array]],
        disputed: Array,
    ) -> Array:
        # The inputs of a block can be far larger than its results.
        entries = sum(prod(operand.shape) for operand in inputs.program.operands)
        least = np.dtype(np.complex64 if inputs.program.dtype.kind == "c" else np.float32)
        excused = np.zeros(len(disputed), dtype=bool)
        for first, last in spans(len(disputed), 16 * entries):
            if (chosen := first + np.flatnonzero(disputed[first:last])).size:
                block = read_matrices(inputs, start + first, start + last)
                witnesses = self._witnesses(outputs, chosen, least)
                excused[chosen] = explained(excuse, witnesses, [x[chosen - first] for x in block])
        return excused

    def _presumed(self, excuse: Excuse, outputs: Sequence[Mapping[str, Array]]) -> Array | bool:
        if excuse.presumed is None:
            return False
        shape = next(filter(None, map(recorded_shape, self._claims)), None)
        return excuse.presumed(self._witnesses(outputs, slice(None), np.dtype(np.float32)), shape)

    def _witnesses(
        self, outputs: Sequence[Mapping[str, Array]], chosen: Array | slice, least: np.dtype[Any]
    ) -> list[Witness]:
        return [
            Witness(
                claim.operation,
                {name: x[chosen] for name, x in arrays.items()},
                np.promote_types(
                    self._dtype if claim.precision is None else claim.precision, least
                ),
            )
            for claim, arrays in zip(self._claims, outputs, strict=True)
        ]
