"""The options that say where the matrices lie: for the first input or, as NAME=VALUE, for any."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, TypeVar

from lacli.cli.options import INTEGER, ColumnMajor, reading, tables
from lacli.errors import InputError
from lacli.formats import Layout, Reading
from lacli.formats.packed import SCHEMES
from lacli.formats.reading import MASK, NO_HEADER

Command = TypeVar("Command", bound=Callable[..., Any])

_DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}
_DECIMALS = {"point": ".", "comma": ",", ".": ".", ",": ","}
_COUNT = r"\s*[0-9]{1,18}\s*"


def _axes(text: str) -> tuple[int | str, ...]:
    words = [word.strip() for word in text.split(",")]
    if len(words) > 2 or not all(words):
        raise _not_two_axes(text)
    return tuple(int(word) if re.fullmatch(INTEGER, word) else word for word in words)


def _not_two_axes(text: str) -> InputError:
    return InputError(f"--axes is two axis numbers such as 0,1, or two names, not {text!r}")


def _scheme(text: str) -> str:
    if text not in SCHEMES:
        raise InputError(f"--packed is one of {', '.join(SCHEMES)}, not {text!r}")
    return text


def _reshape(text: str) -> tuple[int, ...]:
    words = re.split("[,x×]", text)
    if len(words) > 2 or not all(re.fullmatch(_COUNT, word) and int(word) for word in words):
        raise InputError(f"--reshape is M,N such as 3,3, or N for vectors, not {text!r}")
    return tuple(map(int, words))


def _columns(text: str) -> str:
    if not text.strip():
        raise InputError("--columns is A,B,C or FIRST:LAST, and it is empty")
    return text


def _delimiter(text: str) -> str:
    character = _DELIMITERS.get(text.lower(), text)
    if len(character) != 1 or not character.isascii() or character.isalnum() or text in '\r\n"':
        raise InputError(
            f"--delimiter is comma, semicolon, tab, space or one character such as |, not {text!r}"
        )
    return character


def _decimal(text: str) -> str:
    if text.lower() not in _DECIMALS:
        raise InputError(f"--decimal is point or comma, not {text!r}")
    return _DECIMALS[text.lower()]


def _header(text: str) -> int:
    if text.lower() == "none":
        return NO_HEADER
    if not re.fullmatch(_COUNT, text) or not int(text):
        raise InputError(f"--header is the number of a line, counted from 1, or none, not {text!r}")
    return int(text)


def _row_labels(text: str) -> int:
    if not re.fullmatch(_COUNT, text):
        raise InputError(f"--row-labels is a number of columns, such as 1 or 0, not {text!r}")
    return int(text)


#: For each field of `Layout` that takes NAME=: the parser of its value, and its option.
_OF_EACH: dict[str, tuple[Callable[[str], Any], Any]] = {
    "axes": (
        _axes,
        reading(
            "--axes [NAME=]I,J",
            "The row and column axes, by number or dimension name, of the first input or of the "
            "one named; 0,1 reads (m, n, batch). Repeatable.",
        ),
    ),
    "packed": (
        _scheme,
        reading(
            "--packed [NAME=]ORDER",
            "The last axis of the first input, or of the one named, holds one triangle of a "
            f"Hermitian matrix: {', '.join(SCHEMES)}. Repeatable.",
        ),
    ),
    "reshape": (
        _reshape,
        tables("--reshape [NAME=]M,N", "The values, in reading order, fill M×N matrices."),
    ),
    "columns": (
        _columns,
        tables("--columns [NAME=]A,B,C", "The columns that hold the data; or FIRST:LAST."),
    ),
    "delimiter": (
        _delimiter,
        tables("--delimiter [NAME=]SIGN", "comma, semicolon, tab, space or one character."),
    ),
    "decimal": (_decimal, tables("--decimal [NAME=]SIGN", "point or comma.")),
    "header": (
        _header,
        tables("--header [NAME=]LINE", "The number of the line that names the columns, or none."),
    ),
    "row_labels": (
        _row_labels,
        tables("--row-labels [NAME=]N", "How many leading columns are labels, not data."),
    ),
}


def with_layout_options(command: Command) -> Command:
    """Gives a command the layout options, which arrive in its `**layouts`."""
    annotations: dict[str, Any] = {
        name: Annotated[list[str] | None, shown] for name, (_, shown) in _OF_EACH.items()
    }
    added = [
        Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=None)
        for name, annotation in annotations.items()
    ]
    added.insert(
        1, Parameter("column_major", Parameter.KEYWORD_ONLY, annotation=ColumnMajor, default=False)
    )
    own = signature(command).parameters.values()
    before = [each for each in own if each.kind < each.KEYWORD_ONLY]
    after = [each for each in own if each.kind == each.KEYWORD_ONLY]
    vars(command).update(__signature__=Signature([*before, *added, *after]))
    return command


def parse_layout(given: Mapping[str, Any]) -> Layout:
    """For a tool that reads one array."""
    return parse_layouts(given, {"INPUT": 2}, is_formula=False).layout_of(0, "INPUT")


def parse_layouts(
    given: Mapping[str, Any], inputs: Mapping[str, int], *, is_formula: bool, masked: bool = False
) -> Reading:
    """`inputs` has the name of each input, and how many axes make one of its items."""
    # A command's usage line calls a lone input INPUT, and writes all names in capitals.
    spellings = {name if is_formula else name.strip("-").upper(): name for name in inputs}
    if not is_formula:
        spellings.setdefault("INPUT", next(iter(inputs)))
    if masked:
        spellings.setdefault("mask" if is_formula else "MASK", MASK)
        inputs = {**inputs, MASK: 1}
    layouts: dict[str | None, Layout] = {}
    for field, (parse, _) in _OF_EACH.items():
        for text in given.get(field) or ():
            typed, equals, value = text.partition("=")
            name = spellings.get(typed if is_formula else typed.upper()) if equals else None
            if name is None:
                # The name of a column may hold an equals sign, and a delimiter may be one.
                if equals and typed and field != "columns":
                    raise InputError(
                        f"--{field.replace('_', '-')} {text} names no input that is an array; "
                        f"the names are {', '.join(spellings)}"
                    )
                value = text
            layouts[name] = replace(layouts.get(name, Layout()), **{field: parse(value)})
    _settle_lone_axes(layouts, inputs)
    named = sorted((name, layout) for name, layout in layouts.items() if name)
    layout = replace(layouts.get(None, Layout()), column_major=bool(given.get("column_major")))
    return Reading(layout, named=tuple(named))


def _settle_lone_axes(layouts: dict[str | None, Layout], inputs: Mapping[str, int]) -> None:
    """One axis is that of a vector or of a triangle. It always goes with the input's name."""
    first = next(iter(inputs), None)
    for name, layout in list(layouts.items()):
        if layout.axes is None or len(layout.axes) == 2:
            continue
        meant = name or first
        is_packed = any(layouts[x].packed for x in layouts if (x or first) == meant)
        if meant is None or not (inputs[meant] == 1 or is_packed):
            raise _not_two_axes(str(layout.axes[0]))
        layouts[name] = replace(layouts[name], axes=None)
        layouts[meant] = replace(layouts.get(meant, Layout()), axes=layout.axes)
