"""`verify`: a stored result against the inputs that it was computed from."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from math import inf

import numpy as np

from lacli.arrays import Array
from lacli.backends import usable_cores
from lacli.blocks import map_blocks
from lacli.checks import left_out
from lacli.checks.findings import Findings, selected
from lacli.checks.guesses import expect_inputs, likely_operations
from lacli.checks.hints import Given, Hints
from lacli.checks.ratios import measure_ratios
from lacli.checks.results import Claim, claims_of, open_stored
from lacli.checks.tally import Tally
from lacli.errors import InputError
from lacli.formats import Stack, StoredResult
from lacli.pipeline import Inputs, open_inputs
from lacli.pipeline.recorded import with_recorded_indices


class Verification:
    """A result and inputs that fit together."""

    def __init__(self, claim: Claim, inputs: Inputs) -> None:
        self.claim, self.inputs = claim, inputs
        self.paths = [*claim.stored.paths, *inputs.paths]
        self._settle()
        # Another program may keep its input and its factors in one file.
        for stack in inputs.stacks:
            held = claim.stored.arrays.get(name := stack.name.lstrip("/"))
            if held and name in claim.unrecognised and _same_file(held, stack):
                claim.unrecognised.remove(name)
        #: The precision that ratios are measured in. Another program's shows in its arrays.
        self.dtype = inputs.program.dtype
        if not claim.own and not inputs.reading.dtype and claim.precision is not None:
            least = np.complex64 if self.dtype.kind == "c" else np.float32
            self.dtype = np.promote_types(claim.precision, least)

    def run(self, threshold: float, advance: Callable[[int], None]) -> Tally:
        if not 0 < threshold < inf:
            raise InputError(f"--threshold is a finite number above 0, not {threshold:g}")
        claim, inputs = self.claim, self.inputs
        tally = Tally(inputs.batch, limit=threshold)
        measure = partial(measure_ratios, claim.operation, dtype=self.dtype, conventions=claim.own)

        def judge(given: list[Array], arrays: dict[str, Array], stays: Array | None) -> Findings:
            factors = (x for name, x in arrays.items() if name != "info")
            findings = left_out.in_result(
                len(given[0]), arrays.get("info"), factors, stays, claim.stored.provenance
            )
            if (kept := ~findings.masked).any():
                arrays = {name: selected(x, kept) for name, x in arrays.items()}
                findings.include(measure([selected(x, kept) for x in given], arrays), kept)
            return findings

        def load(start: int, stop: int) -> Callable[[], Findings]:
            given, stays = inputs.matrices(start, stop), inputs.stays(start, stop)
            return partial(judge, given, claim.read(start, stop), stays)

        size = claim.item_bytes + inputs.entries * (16 if self.dtype.kind == "c" else 8)
        for start, findings in map_blocks(inputs.count, size, load, usable_cores()):
            tally.add(start, findings)
            advance(findings.count)
        inputs.finish()
        claim.finish()
        return tally

    def _settle(self) -> None:
        claim, inputs = self.claim, self.inputs
        shapes = [operand.shape for operand in inputs.program.operands]
        for operation in likely_operations(claim):
            operation = operation.resolved([stack.shape for stack in inputs.stacks])
            with suppress(InputError):
                if claim.fits(operation, shapes, inputs.batch):
                    return
        wanted = ", ".join(
            f"{name} {inputs.batch + item.shape} {item.dtype}"
            for name, item in inputs.program.outputs.items()
        )
        hint = "give the input that it was computed from"
        if indexed := [origin.spec for origin in claim.origins if origin.index]:
            hint += f", which was {' and '.join(indexed)}"
        if not claim.own:
            hint += ", and with --options what it was computed with"
        raise InputError(
            f"{claim.label} does not fit {' and '.join(stack.label for stack in inputs.stacks)}: "
            f"it holds {claim.describe()}, where {claim.kind.name} gives {wanted}; {hint}"
        )


@contextmanager
def open_verification(
    specs: Sequence[str], result: str, stored: StoredResult, hints: Hints, given: Given
) -> Iterator[Verification]:
    """`stored` is the `result`, opened."""
    with ExitStack() as resources:
        [claim] = claims_of([stored], hints)
        expect_inputs(claim, len(specs))
        operation = likely_operations(claim)[0]
        if len(specs) != len(operation.inputs):
            names = " ".join(operation.inputs).replace("--", "").upper()
            raise InputError(
                f"{claim.label} is a result of {operation.name}, so the call is "
                f"`lacli verify {names} RESULT`"
            )
        specs, reading = with_recorded_indices(specs, claim.origins), claim.reading
        mask, warnings = left_out.mask_to_open(given.mask, stored.provenance)
        reading = reading.overlaid(given.reading_for(operation.inputs, False))
        inputs = resources.enter_context(open_inputs(operation, specs, reading, mask=mask))
        inputs.warnings += warnings
        column_major = inputs.reading.layout.column_major
        if column_major and not claim.own and claim.info is None and result != "-":
            # Only the inputs tell which of its arrays are matrices, and so are transposed.
            hints = hints._replace(options=claim.options)
            stored = resources.enter_context(open_stored(result, hints, len(inputs.batch)))
            [claim] = claims_of([stored], hints)
        yield Verification(claim, inputs)


def _same_file(first: Stack, second: Stack) -> bool:
    return bool(first.path and second.path and first.path.samefile(second.path))
