"""The inputs of a result, opened with the options that it was computed with."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from os.path import isdir, isfile

from lacli.arrays import Array, Shape
from lacli.checks.results import Claim
from lacli.errors import InputError
from lacli.formats import Origin
from lacli.pipeline import Inputs, open_inputs


def read_matrices(inputs: Inputs, start: int, stop: int) -> list[Array]:
    """One item of each input for each matrix, so with copies of those that are broadcast."""
    return [items if index is None else items[index] for items, index in inputs.read(start, stop)]


def recorded_shape(claim: Claim) -> Shape | None:
    """The shape of one A, if the result records it."""
    shape = claim.origins[0].shape if claim.origins else ()
    return shape[-2:] if len(shape) >= 2 else None


@contextmanager
def open_recorded_inputs(claim: Claim) -> Iterator[Inputs | None]:
    """The files that a result of lacli names, if they are still there and have not changed."""
    specs = [origin.spec for origin in claim.origins]
    with ExitStack() as resources:
        inputs = None
        if len(specs) == len(claim.operation.inputs) and all(map(_is_stored, claim.origins)):
            with suppress(InputError):
                inputs = resources.enter_context(open_inputs(claim.operation, specs, claim.reading))
        unchanged = inputs and inputs.origins() == claim.origins and inputs.batch == claim.batch
        yield inputs if unchanged else None


def _is_stored(origin: Origin) -> bool:
    """A pipe has no size, and would keep its reader waiting."""
    return origin.size is not None and (isfile(origin.path) or isdir(origin.path))
