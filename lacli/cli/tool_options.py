"""The options that `check`, `verify` and the other tools share, and the parsing of their values."""

import json
from typing import Annotated, Any

import typer

from lacli.errors import InputError

FOREIGN = "Results of other programs"

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of tables.")]
NoProgress = Annotated[bool, typer.Option("--quiet", "-q", help="No progress bar.")]
Junit = Annotated[str | None, typer.Option(metavar="FILE", help="Also write a JUnit XML report.")]
Command = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="The factorization whose array names the file uses. A missing info means 0.",
        rich_help_panel=FOREIGN,
    ),
]
Options = Annotated[
    str | None,
    typer.Option(
        metavar="JSON",
        help='What it was computed with, such as \'{"uplo": "upper", "column_major": true}\'.',
        rich_help_panel=FOREIGN,
    ),
]
Map = Annotated[
    list[str] | None,
    typer.Option(
        "--map",
        metavar="NAME=THEIRS",
        help="What the file calls one of lacli's arrays, as in eigenvalues=w. Repeatable.",
        rich_help_panel=FOREIGN,
    ),
]
Strict = Annotated[
    bool,
    typer.Option(
        "--strict",
        help="Also fail an info other than 0, and all that is unchecked, undetermined or "
        "unrecognised.",
    ),
]


def parse_options(text: str | None) -> dict[str, Any]:
    try:
        options = json.loads("{}" if text is None else text)
    except ValueError:
        options = None
    if not isinstance(options, dict):
        raise InputError(f"""--options is a JSON object such as '{{"keep": 4}}', not {text!r}""")
    return {key.replace("-", "_"): value for key, value in options.items()}
