"""`--axes` and `--packed`, each for the first input or, as NAME=VALUE, for any."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from lacli.cli.options import INTEGER, parse_axes
from lacli.errors import InputError
from lacli.formats import Layout, Reading
from lacli.formats.packed import SCHEMES


def parse_layouts(
    axes: Sequence[str] | None,
    packed: Sequence[str] | None,
    column_major: bool,
    inputs: Mapping[str, int],
    *,
    is_formula: bool,
) -> Reading:
    """`inputs` has the name of each input, and how many axes make one of its items."""
    # A command's usage line calls a lone input INPUT, and writes all names in capitals.
    spellings = {name if is_formula else name.strip("-").upper(): name for name in inputs}
    if not is_formula:
        spellings.setdefault("INPUT", next(iter(inputs)))
    first = next(iter(inputs), None)
    layouts: dict[str | None, Layout] = {}
    for option, texts in (("--packed", packed), ("--axes", axes)):
        for text in texts or ():
            typed, equals, value = text.rpartition("=")
            name = spellings.get(typed if is_formula else typed.upper())
            if equals and name is None:
                raise InputError(
                    f"{option} {text} names no input that is an array; "
                    f"the names are {', '.join(spellings)}"
                )
            layout = layouts.get(name, Layout())
            if option == "--packed":
                layouts[name] = replace(layout, packed=_scheme(value))
                continue
            meant = name or first
            is_packed = any(layouts[x].packed for x in layouts if (x or first) == meant)
            lone = re.fullmatch(INTEGER, value)
            if lone and meant and (inputs[meant] == 1 or is_packed):
                layouts[meant] = replace(layouts.get(meant, Layout()), axes=(int(lone[1]),))
            else:
                layouts[name] = replace(layout, axes=parse_axes(value))
    named = sorted((name, layout) for name, layout in layouts.items() if name)
    return Reading(
        replace(layouts.get(None, Layout()), column_major=column_major), named=tuple(named)
    )


def _scheme(text: str) -> str:
    if text not in SCHEMES:
        raise InputError(f"--packed is one of {', '.join(SCHEMES)}, not {text!r}")
    return text
