"""What a result does not say of itself: the options and the shapes that would give its arrays."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import product
from typing import Any

from lacli.checks.results import Claim
from lacli.errors import InputError
from lacli.operations import Operation


def expect_inputs(claim: Claim, count: int) -> None:
    """For another program's result: an input that an option names implies that option."""
    if not claim.own and count == len(claim.kind.arguments) + 1:
        for name, declared in claim.kind.declared_options().items():
            if declared.option.role == "input":
                claim.options.setdefault(name, True)


def likely_operations(claim: Claim, defaults: Mapping[str, Any] | None = None) -> list[Operation]:
    """The operations that a claim may be the result of, the likeliest first.

    Options that show in the arrays need not be given for another program's result.
    """
    guesses: list[dict[str, Any]] = [{}]
    if not claim.own:
        shown = {
            "pivoting": "permutation" in claim.arrays,
            "complex": any(claim.arrays[n].dtype.kind == "c" for n in "tz" if n in claim.arrays),
        }
        base = dict(defaults or {}) | shown
        sizes: list[dict[str, Any]] = [{"full": full, "keep": None} for full in (False, True)]
        sizes += [{"full": False, "keep": extent} for extent in _extents(claim)]
        guesses = [base, *(base | size for size in sizes)]
    operations, errors = [], []
    for guess in guesses:
        try:
            operations.append(claim.kind.recorded(guess | claim.options))
        except InputError as error:
            errors.append(error)
    if not operations:
        raise errors[0]
    return list(dict.fromkeys(operations))


def settle_alone(claim: Claim, like: Claim | None = None) -> None:
    """Without the inputs: looks for shapes of theirs that give these arrays."""
    extents = sorted({3, *_extents(claim), *(extent + 1 for extent in _extents(claim))})
    for batch in (like.batch, None) if like else (None,):
        for operation in likely_operations(claim, like.operation.options() if like else None):
            more = [operation.options().get(key) for key in ("low", "high")]
            choices = [*extents, *(extent for extent in more if isinstance(extent, int))]
            per_input = [product(choices, repeat=axes) for axes in operation.inputs.values()]
            for shapes in product(*per_input):
                with suppress(InputError):
                    if claim.fits(operation, shapes, batch):
                        return
    raise InputError(
        f"the arrays of {claim.label} do not make a result of {claim.kind.name}: "
        f"{claim.describe()}; if it was made with options, give them with --options"
    )


def _extents(claim: Claim) -> list[int]:
    return sorted({extent for stack in claim.arrays.values() for extent in stack.shape[-2:]})
