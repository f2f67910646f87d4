"""Arguments and options that several commands share, and the parsing of their values."""

import re
from typing import Annotated, Literal

import typer

from lacli.errors import InputError

READING, COMPUTING, WRITING = "Reading", "Computing", "Writing"
SPREADING = "Several machines"

SPEC_HELP = "FILE, FILE:NAME, or - for NPY on standard input."

Output = Annotated[
    str,
    typer.Argument(
        metavar="OUTPUT", help="FILE.h5, FILE.npz, DIR/, or for one array FILE.npy or -."
    ),
]
Axes = Annotated[
    str | None,
    typer.Option(
        metavar="I,J",
        help="The row and column axes of the first input; 0,1 reads (m, n, batch).",
        rich_help_panel=READING,
    ),
]
ColumnMajor = Annotated[
    bool,
    typer.Option(
        "--column-major",
        help="Matrices in unmarked HDF5 inputs, and in an HDF5 output, are stored transposed.",
        rich_help_panel=READING,
    ),
]
Packed = Annotated[
    Literal["upper", "lower", "diagonal-first", "voigt"] | None,
    typer.Option(
        metavar="ORDER",
        help="The first input's last axis holds one triangle of a Hermitian matrix, row by row: "
        "upper, lower, diagonal-first or voigt.",
        rich_help_panel=READING,
    ),
]
Select = Annotated[
    str | None,
    typer.Option(
        metavar="START:STOP", help="A slice of the first batch axis.", rich_help_panel=READING
    ),
]
Compress = Annotated[
    Literal["gzip", "zstd"] | None,
    typer.Option(help="Compress an HDF5 output.", rich_help_panel=WRITING),
]
Force = Annotated[
    bool,
    typer.Option(
        "--force", help="Replace an OUTPUT that is not a lacli result.", rich_help_panel=WRITING
    ),
]
AllowFailures = Annotated[
    bool, typer.Option("--allow-failures", help="Exit 0 although some info is not 0.")
]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="No progress bar and no summary.")]

_INTEGER = r"\s*([-+]?[0-9]{1,30})\s*"


def parse_axes(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if match := re.fullmatch(f"{_INTEGER},{_INTEGER}", text):
        return int(match[1]), int(match[2])
    raise InputError(f"--axes is two axis numbers such as 0,1, not {text!r}")


def parse_shard(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(f"{_INTEGER}/{_INTEGER}", text)
    if match and 0 <= int(match[1]) < int(match[2]):
        return int(match[1]), int(match[2])
    raise InputError(f"--shard is I/N with I from 0 to N - 1, such as 0/8 or 7/8, not {text!r}")


def parse_select(text: str | None) -> tuple[int | None, int | None] | None:
    if text is None:
        return None
    if match := re.fullmatch(f"(?:{_INTEGER})?:(?:{_INTEGER})?", text):
        start, stop = (None if bound is None else int(bound) for bound in match.groups())
        return start, stop
    raise InputError(f"--select is START:STOP, such as 0:1000, 500: or -10:, not {text!r}")
