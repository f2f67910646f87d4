"""`lacli show`."""

import re
from typing import Annotated, Literal

from lacli.cli import options, terminal
from lacli.cli.options import argument, option, reading
from lacli.errors import InputError
from lacli.formats import Layout, open_stack
from lacli.formats.as_text import STYLES, Lines


def show(
    array: Annotated[str, argument("FILE:NAME", options.SPEC_HELP)],
    select: Annotated[
        str | None,
        reading("--select I|START:STOP", "One index, or a slice, of the first axis."),
    ] = None,
    style: Annotated[
        Literal["table", "tsv", "json"] | None,
        option("--format", "table (the default) rounds to 6 digits; tsv and json keep all."),
    ] = None,
    as_json: Annotated[bool, option("--json", "The same as --format json.")] = False,
    axes: options.Axes = None,
    column_major: options.ColumnMajor = False,
    packed: options.Packed = None,
) -> None:
    """Print the values of an array, as a factorization would see them.

    Examples:
      lacli show out.h5:s --select 0:5
      lacli show out.h5:u --select 50
      lacli show model.mat:K --format tsv
    """
    if as_json and style not in (None, "json"):
        raise InputError(f"--json contradicts --format {style}; give one of them")
    bounds = _parse_select(select)
    with open_stack(array, Layout(options.parse_axes(axes), column_major, packed)) as stack:
        lines = Lines(stack, bounds, whole_matrices=packed is not None)
        terminal.warn(*stack.warnings)
        for text in STYLES["json" if as_json else style or "table"](lines):
            print(text, end="")


def _parse_select(text: str | None) -> int | tuple[int | None, int | None] | None:
    if text is not None and re.fullmatch(options.INTEGER, text):
        return int(text)
    return options.parse_select(text, "an index or START:STOP, such as 50, 0:5 or -10:")
