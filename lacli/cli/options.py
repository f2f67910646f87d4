"""Arguments and options that several commands share, and the parsing of their values."""

import re
from functools import partial
from typing import Annotated, Any, Literal

import typer

from lacli.errors import InputError

SPEC_HELP = (
    "FILE, FILE:NAME or a quoted pattern, each also with [INDEX]; a literal such as "
    "'[[2,1],[1,2]]'; or - for standard input."
)
OUTPUT_HELP = (
    "FILE.h5, .npz, .nc, .zarr, .csv, .tsv, .parquet or DIR/; for one array FILE.npy, .nii or "
    ".nii.gz; or - for standard output."
)


def argument(name: str, help: str) -> Any:
    return typer.Argument(metavar=name, help=help)


def option(usage: str, help: str, **more: Any) -> Any:
    """`usage` is what the help shows, such as `--threads N` or `--quiet -q`."""
    names = usage.split()
    value = None if names[-1].startswith("-") else names.pop()
    return typer.Option(*names, metavar=value, help=help, **more)


# The options in each panel of the help.
reading = partial(option, rich_help_panel="Reading")
tables = partial(option, rich_help_panel="Reading text and tables")
computing = partial(option, rich_help_panel="Computing")
writing = partial(option, rich_help_panel="Writing")
spreading = partial(option, rich_help_panel="Several machines")
foreign = partial(option, rich_help_panel="Results of other programs")

Output = Annotated[str, argument("OUTPUT", OUTPUT_HELP)]
Format = Annotated[
    Literal["nifti", "table", "tsv", "json"] | None,
    writing(
        "--format NAME",
        "For DIR/: nifti writes an image for each array. For -: table, tsv or json prints text.",
    ),
]
ColumnMajor = Annotated[
    bool,
    reading(
        "--column-major",
        "Matrices in unmarked HDF5 inputs, and in an HDF5 output, are stored transposed.",
    ),
]
Mask = Annotated[
    list[str] | None,
    reading(
        "--mask INPUT",
        "An array that broadcasts to the batch. Where it is 0, nothing is computed, and info "
        "is -200.",
    ),
]
Compress = Annotated[
    Literal["gzip", "zstd"] | None,
    writing("--compress", "Compress an HDF5, NetCDF or Zarr output."),
]
Force = Annotated[bool, writing("--force", "Replace an OUTPUT that is not a lacli result.")]
AllowFailures = Annotated[bool, option("--allow-failures", "Exit 0 although some info is not 0.")]
Quiet = Annotated[bool, option("--quiet -q", "No progress bar and no summary.")]
NoProgress = Annotated[bool, option("--quiet -q", "No progress bar.")]

Json = Annotated[bool, option("--json", "Print one JSON object instead of tables.")]
Junit = Annotated[str | None, option("--junit FILE", "Also write a JUnit XML report.")]
Strict = Annotated[
    bool,
    option(
        "--strict",
        "Also fail an info other than 0, and all that is unchecked, undetermined or unrecognised.",
    ),
]
TheirCommand = Annotated[
    str | None,
    foreign(
        "--command NAME",
        "The factorization whose array names the file uses. A missing info means 0.",
    ),
]
TheirOptions = Annotated[
    str | None,
    foreign(
        "--options JSON",
        'What it was computed with, such as \'{"uplo": "upper", "column_major": true}\'.',
    ),
]
TheirNames = Annotated[
    list[str] | None,
    foreign(
        "--map NAME=THEIRS",
        "What the file calls one of lacli's arrays, as in eigenvalues=w. Repeatable.",
    ),
]

INTEGER = r"\s*([-+]?[0-9]{1,30})\s*"


def parse_shard(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(f"{INTEGER}/{INTEGER}", text)
    if match and 0 <= int(match[1]) < int(match[2]):
        return int(match[1]), int(match[2])
    raise InputError(f"--shard is I/N with I from 0 to N - 1, such as 0/8 or 7/8, not {text!r}")


def parse_select(text: str | None, usage: str) -> tuple[int | None, int | None] | None:
    if text is None:
        return None
    if match := re.fullmatch(f"(?:{INTEGER})?:(?:{INTEGER})?", text):
        start, stop = (None if bound is None else int(bound) for bound in match.groups())
        return start, stop
    raise InputError(f"--select is {usage}, not {text!r}")
