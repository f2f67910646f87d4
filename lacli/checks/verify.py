"""`verify`: a stored result against the inputs that it was computed from."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from math import inf, prod
from typing import Any

import numpy as np

from lacli.backends import Block
from lacli.blocks import map_blocks
from lacli.checks.findings import Findings
from lacli.checks.ratios import measure_ratios
from lacli.checks.results import Claim, files_of, open_claim
from lacli.checks.tally import Tally
from lacli.errors import InputError
from lacli.operations import Array, bind
from lacli.pipeline import Inputs, open_inputs


class Verification:
    """A result and inputs that fit together."""

    def __init__(self, claim: Claim, inputs: Inputs) -> None:
        self.claim, self.inputs = claim, inputs
        self.paths = [*files_of(claim.stored), *(p for s in inputs.stacks for p in s.paths)]
        self._settle()
        #: The precision that ratios are measured in. Another program's shows in its arrays.
        self.dtype = inputs.problem.dtype
        if not claim.own and not claim.options.get("dtype") and claim.precision is not None:
            least = np.complex64 if self.dtype.kind == "c" else np.float32
            self.dtype = np.promote_types(claim.precision, least)

    def run(self, threshold: float, threads: int, advance: Callable[[int], None]) -> Tally:
        if not 0 < threshold < inf:
            raise InputError(f"--threshold is a finite number above 0, not {threshold:g}")
        claim, inputs = self.claim, self.inputs
        entries = sum(prod(operand.shape) for operand in inputs.problem.operands)
        tally = Tally(inputs.batch, limit=threshold)
        for start, findings in map_blocks(
            inputs.count,
            claim.item_bytes + entries * (16 if self.dtype.kind == "c" else 8),
            lambda start, stop: (inputs.read(start, stop), claim.read(start, stop)),
            self._measure,
            threads,
        ):
            tally.add(start, findings)
            advance(findings.count)
        inputs.finish()
        claim.finish()
        return tally

    def _measure(self, block: tuple[list[Block], dict[str, Array]]) -> Findings:
        inputs = [items if index is None else items[index] for items, index in block[0]]
        return measure_ratios(
            self.claim.operation, inputs, block[1], dtype=self.dtype, conventions=self.claim.own
        )

    def _settle(self) -> None:
        claim, inputs = self.claim, self.inputs
        shapes = [operand.shape for operand in inputs.problem.operands]
        for operation in claim.operations():
            operation = operation.resolved([stack.shape for stack in inputs.stacks])
            with suppress(InputError):
                if claim.fits(operation, shapes, inputs.batch):
                    return
        expected = bind(inputs.problem.operation, inputs.stacks, dtype=inputs.problem.dtype)
        wanted = ", ".join(
            f"{name} {inputs.batch + item.shape} {item.dtype}"
            for name, item in expected.outputs.items()
        )
        hint = "give the input that it was computed from"
        if not claim.own:
            hint += ", and with --options what it was computed with"
        raise InputError(
            f"{claim.label} does not fit {' and '.join(stack.label for stack in inputs.stacks)}: "
            f"it holds {claim.describe()}, where {claim.kind.name} gives {wanted}; {hint}"
        )


@contextmanager
def open_verification(
    specs: Sequence[str], result: str, command: str | None, options: Mapping[str, Any]
) -> Iterator[Verification]:
    """`command` and `options` stand in for the attributes that another program's result lacks."""
    if result == "-" and "-" in specs:
        raise InputError("only one file can come from standard input")
    with ExitStack() as resources:
        if command == "eigh" and len(specs) == 2:
            options = {"metric": True, **options}
        claim = resources.enter_context(open_claim(result, command, options))
        operation = claim.operations()[0]
        if len(specs) != len(operation.inputs):
            names = " ".join(operation.inputs).replace("--", "").upper()
            raise InputError(
                f"{claim.label} is a result of {operation.name}, so the call is "
                f"`lacli verify {names} RESULT`"
            )
        axes, select, shard = (_pair(claim.options, key) for key in ("axes", "select", "shard"))
        column_major = bool(claim.options.get("column_major"))
        packed, dtype = claim.options.get("packed"), claim.options.get("dtype")
        inputs = resources.enter_context(
            open_inputs(operation, specs, axes, column_major, packed, None, dtype, select, shard)
        )
        if column_major and not claim.own and claim.info is None and result != "-":
            # Only the inputs tell which of its arrays are matrices, and so are transposed.
            reopened = open_claim(result, command, options, batch_axes=len(inputs.batch))
            claim = resources.enter_context(reopened)
        yield Verification(claim, inputs)


def _pair(options: Mapping[str, Any], key: str) -> Any:
    match options.get(key):
        case None:
            return None
        case [int(first), int(second)] if key != "shard" or 0 <= first < second:
            return first, second
    raise InputError(f"the option {key} is two whole numbers such as [0, 1], not {options[key]!r}")
