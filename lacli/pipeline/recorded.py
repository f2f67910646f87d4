"""The inputs that a result records, opened again."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from lacli.errors import InputError
from lacli.formats import Origin, Provenance, open_stack
from lacli.formats.reading import MASK
from lacli.formats.specs import parse_spec
from lacli.pipeline.inputs import Inputs, open_inputs
from lacli.pipeline.one_step import recorded_recipe


def reopen_inputs(provenance: Provenance, resources: ExitStack) -> Inputs | None:
    """None unless they are still there and have not changed. The mask is opened if it is so too."""
    origins = provenance.inputs
    with suppress(InputError):
        recipe = recorded_recipe(provenance)
        if len(origins) == len(recipe.inputs) and all(map(_is_stored, origins)):
            specs, mask = [origin.spec for origin in origins], unchanged_mask(provenance)
            only = provenance.options.get("only")
            opening = open_inputs(
                recipe, specs, provenance.reading, only=only, mask=mask, compare_labels=False
            )
            if (inputs := resources.enter_context(opening)).origins() == origins:
                return inputs
    return None


def unchanged_mask(provenance: Provenance) -> str | None:
    """The mask of a result as an input, if it is still there and has not changed."""
    if (origin := provenance.mask) and _is_stored(origin):
        layout = provenance.reading.layout_of(1, MASK)
        with suppress(InputError), open_stack(origin.spec, layout, vector=True) as stack:
            return origin.spec if stack.origin() == origin else None
    return None


def with_recorded_indices(specs: Sequence[str], origins: Sequence[Origin]) -> list[str]:
    """A file of the recorded name that is given without an index has the recorded one."""
    found = list(specs)
    for position, (text, origin) in enumerate(zip(specs, origins, strict=False)):
        if origin.index and not text.endswith("]"):
            spec = parse_spec(text).absolute()
            if os.path.basename(spec.file) == os.path.basename(origin.path):
                found[position] += origin.index
    return found


def _is_stored(origin: Origin) -> bool:
    """A pipe has no size, and would keep its reader waiting."""
    path = origin.path
    is_special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    return origin.size is not None and not is_special and path != "-"
