"""`diff`: whether two stored results are the same decomposition."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from math import inf, nextafter, prod, sqrt
from typing import Any

import numpy as np

from lacli.backends import usable_cores
from lacli.blocks import map_blocks
from lacli.checks import left_out
from lacli.checks.appeal import Appeal
from lacli.checks.arithmetic import Arrays
from lacli.checks.distances import measure_distances
from lacli.checks.findings import Findings, selected
from lacli.checks.guesses import settle_alone
from lacli.checks.results import Claim
from lacli.checks.tally import Tally
from lacli.errors import InputError


class Comparison:
    """Two results that fit together."""

    def __init__(self, first: Claim, second: Claim, rtol: float | None) -> None:
        if first.kind is not second.kind:
            raise InputError(
                f"{first.label} is a result of {first.kind.name} and {second.label} of "
                f"{second.kind.name}; only results of one command can be compared"
            )
        if rtol is not None and not 0 <= rtol < inf:
            raise InputError(f"--rtol is a finite number of at least 0, not {rtol:g}")
        # Another program's result is taken to have the options of lacli's.
        model, other = (first, second) if first.own else (second, first)
        settle_alone(model)
        settle_alone(other, like=model)
        if first.batch != second.batch:
            raise InputError(
                f"{first.label} has the batch shape {first.batch} and {second.label} has "
                f"{second.batch}; compare results of the same input and the same --select"
            )
        self.claims = (first, second)
        self.count = prod(first.batch)
        single = np.float32 in (first.precision, second.precision)
        self.dtype: np.dtype[Any] = np.dtype(np.float32 if single else np.float64)
        self.rtol = sqrt(np.finfo(self.dtype).eps) if rtol is None else rtol

    def run(self, advance: Callable[[int], None]) -> Tally:
        first, second = self.claims
        operations = (first.operation, second.operation)
        tally = Tally(first.batch, limit=nextafter(self.rtol, inf))

        def measure(*outputs: Arrays) -> tuple[Sequence[Arrays], Findings]:
            count = len(next(iter(outputs[0].values())))
            findings = left_out.in_both(count, *(arrays.get("info") for arrays in outputs))
            if (kept := ~findings.masked).any():
                parts = [{name: selected(x, kept) for name, x in own.items()} for own in outputs]
                findings.include(measure_distances(operations, parts, self.dtype, self.rtol), kept)
            return outputs, findings

        def load(start: int, stop: int) -> Callable[[], tuple[Sequence[Arrays], Findings]]:
            return partial(measure, first.read(start, stop), second.read(start, stop))

        with ExitStack() as resources:
            appeal = Appeal(self.claims, self.dtype, self.rtol, resources)
            size = first.item_bytes + second.item_bytes
            for start, (outputs, findings) in map_blocks(self.count, size, load, usable_cores()):
                appeal.hear(start, outputs, findings)
                tally.add(start, findings)
                advance(findings.count)
        first.finish()
        second.finish()
        return tally
