"""`lacli show`."""

import re
from typing import Annotated, Any, Literal

from lacli.cli import options, terminal
from lacli.cli.layouts import parse_layout, with_layout_options
from lacli.cli.options import argument, option, reading
from lacli.errors import InputError
from lacli.formats import open_stack
from lacli.formats.as_text import Bounds, selected, text_of

Select = Annotated[
    str | None, reading("--select I|START:STOP", "One index, or a slice, of the first axis.")
]


@with_layout_options
def show(
    array: Annotated[str, argument("FILE:NAME", options.SPEC_HELP)],
    select: Select = None,
    style: Annotated[
        Literal["table", "tsv", "json"] | None,
        option("--format", "table (the default) rounds to 6 digits; tsv and json keep all."),
    ] = None,
    as_json: Annotated[bool, option("--json", "The same as --format json.")] = False,
    **layouts: Any,
) -> None:
    """Print the values of an array, as a factorization would see them.

    Examples:
      lacli show out.h5:s --select 0:5
      lacli show 'out.h5:u[50,:,0]'
      lacli show model.mat:K --format tsv
    """
    if as_json and style not in (None, "json"):
        raise InputError(f"--json contradicts --format {style}; give one of them")
    bounds = parse_select(select)
    with open_stack(array, parse_layout(layouts)) as stack:
        places = selected(bounds, stack.shape, stack.label)
        terminal.warn(*stack.warnings)
        for text in text_of(stack, places, "json" if as_json else style or "table"):
            print(text, end="")


def parse_select(text: str | None) -> Bounds:
    if text is not None and re.fullmatch(options.INTEGER, text):
        return int(text)
    return options.parse_select(text, "an index or START:STOP, such as 50, 0:5 or -10:")
