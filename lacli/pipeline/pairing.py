"""Inputs are paired by position. What happens if their labels say that they do not fit so."""

from collections.abc import Iterator, Sequence
from itertools import chain, combinations

from lacli.errors import InputError
from lacli.formats.agreement import Mismatch, disagreements, item_disagreements
from lacli.pipeline.labels import Labelled

#: Scripts rely on these being paired by position, into an output without labels.
_POSITIONAL_FORMATS = ("HDF5", "NetCDF")
_WAYS_OUT = {
    Mismatch.REORDERED: "reverse that axis of one with an index, as [:,::-1] does the second, or "
    "sort both alike and save them again",
    Mismatch.CROSSED: "add the axes that one lacks with an index such as [:,None], or save both "
    "with their dimensions in one order",
}
_WAYS_OUT_FOR_A_MASK = {
    Mismatch.REORDERED: "reverse that axis of the mask with an index, as [:,::-1] does the second, "
    "or sort it as the data",
    Mismatch.CROSSED: "add the axes that the mask lacks with an index such as [:,None], or list "
    "its last two in the order of the data, as in --axes mask=1,0",
    Mismatch.ELSEWHERE: "bring the mask to the places of the data, with an index such as [::-1] or "
    "by resampling, or save it as NPY if it does fit by position",
}


def pairing_warnings(inputs: Sequence[Labelled], *, plain_output: bool) -> Iterator[str]:
    """One for each input at most. Refuses what cannot be meant."""
    heard = set()
    for first, second in combinations(inputs, 2):
        both = f"{first.stack.label} and {'the mask ' * second.is_mask}{second.stack.label}"
        # Where the inputs differ from each other, the mask can fit only the first.
        if second.is_mask and first.stack in heard:
            continue
        for text, mismatch in chain(
            disagreements(first.labels, second.labels, (first.shape, second.shape)),
            item_disagreements(first.item, second.item),
        ):
            if way_out := _refusal(mismatch, (first, second), plain_output):
                raise InputError(f"{both} {text}; lacli pairs by position, so {way_out}")
            if second.stack not in heard:
                yield f"{both} {text}; they are paired by position all the same"
            heard.add(second.stack)


def _refusal(mismatch: Mismatch, pair: tuple[Labelled, Labelled], plain_output: bool) -> str | None:
    if pair[1].is_mask:
        return _WAYS_OUT_FOR_A_MASK.get(mismatch)
    if plain_output and all(x.stack.source.format in _POSITIONAL_FORMATS for x in pair):
        return None
    return _WAYS_OUT.get(mismatch)
