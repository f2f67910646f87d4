"""The inputs of a result, opened with the options that it was computed with."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from os.path import isdir, isfile
from typing import Any

from lacli.arrays import Array, Shape
from lacli.checks.results import Claim
from lacli.errors import InputError
from lacli.operations import Operation
from lacli.pipeline import Inputs, open_inputs


def open_inputs_of(
    claim: Claim, operation: Operation, specs: Sequence[str]
) -> AbstractContextManager[Inputs]:
    axes, select, shard = (_pair(claim.options, key) for key in ("axes", "select", "shard"))
    column_major = bool(claim.options.get("column_major"))
    packed, dtype = claim.options.get("packed"), claim.options.get("dtype")
    return open_inputs(operation, specs, axes, column_major, packed, None, dtype, select, shard)


def read_matrices(inputs: Inputs, start: int, stop: int) -> list[Array]:
    """One item of each input for each matrix, so with copies of those that are broadcast."""
    return [items if index is None else items[index] for items, index in inputs.read(start, stop)]


def recorded_shape(claim: Claim) -> Shape | None:
    """The shape of one A, if the result records it."""
    match claim.stored.attributes.get("inputs"):
        case [{"shape": [*_, int(rows), int(columns)]}, *_]:
            return rows, columns
    return None


@contextmanager
def open_recorded_inputs(claim: Claim) -> Iterator[Inputs | None]:
    """The files that a result of lacli names, if they are still there and have not changed."""
    recorded = claim.stored.attributes.get("inputs")
    specs = [_spec(entry) for entry in recorded] if isinstance(recorded, list) else []
    with ExitStack() as resources:
        inputs = None
        if len(specs) == len(claim.operation.inputs) and all(specs):
            with suppress(InputError):
                inputs = resources.enter_context(open_inputs_of(claim, claim.operation, specs))
        unchanged = inputs and inputs.describe() == recorded and inputs.batch == claim.batch
        yield inputs if unchanged else None


def _spec(entry: object) -> str:
    """Empty for a pipe, which has no size and would keep its reader waiting."""
    match entry:
        case {"path": str(path), "name": str(name), "size": int()} if isfile(path) or isdir(path):
            return f"{path}:{name}" if name else path
    return ""


def _pair(options: Mapping[str, Any], key: str) -> Any:
    match options.get(key):
        case None:
            return None
        case [int(first), int(second)] if key != "shard" or 0 <= first < second:
            return first, second
    raise InputError(f"the option {key} is two whole numbers such as [0, 1], not {options[key]!r}")
