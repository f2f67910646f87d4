"""`lacli plot`."""

import re
from contextlib import ExitStack
from typing import Annotated, Any, Literal

from lacli.cli import terminal
from lacli.cli.layouts import parse_layouts, with_layout_options
from lacli.cli.options import NoProgress, argument, option
from lacli.cli.show import Select, parse_select
from lacli.errors import InputError
from lacli.formats import open_stack

#: Beyond this, matplotlib overflows on the way from an axis to pixels.
_FARTHEST = 1e300


@with_layout_options
def plot(
    result: Annotated[
        str, argument("INPUT", "A result, or any array as FILE, FILE:NAME or FILE:NAME[INDEX].")
    ],
    picture: Annotated[str, argument("PICTURE", "A .png, .svg or .pdf file.")],
    select: Select = None,
    x: Annotated[
        str | None,
        option(
            "--x INPUT",
            "The horizontal axis: a number for each place along a batch axis, or a path of "
            "points with two or three components.",
        ),
    ] = None,
    limits: Annotated[
        str | None,
        option(
            "--limits LOW:HIGH",
            "The range of the values; or two ranges, horizontal first, as in 0:1,-1:0.1. "
            "An end may be left out.",
        ),
    ] = None,
    scale: Annotated[
        Literal["linear", "log", "symlog"] | None,
        option("--scale", "Of the values. Default: the one that shows them best."),
    ] = None,
    unstable: Annotated[
        Literal["real", "imag", "abs", "none"] | None,
        option(
            "--unstable",
            "What means growth: Re > 0, Im > 0 or |z| > 1. Default: the likeliest; the picture "
            "says which.",
        ),
    ] = None,
    force: Annotated[bool, option("--force", "Replace any existing file.")] = False,
    quiet: NoProgress = False,
    **layouts: Any,
) -> None:
    """Draw the spectra and the failures of a result, or any array.

    Examples:
      lacli plot out.h5 spectrum.png
      lacli plot bands.h5:eigenvalues bands.png --x model.h5:/path/k --limits -6:12
      lacli plot 'fa.nii.gz[:,:,70]' slice.png
    """
    from lacli.plot import Choices, Picture, open_subject

    choices = Choices(scale, _parse_limits(limits), unstable)
    reading = parse_layouts(layouts, {"INPUT": 2} | ({"X": 1} if x else {}), is_formula=False)
    if result == "-" == x:
        raise InputError("standard input can hold only one of INPUT and --x; save one to a file")
    with ExitStack() as opened:
        layout, bounds = reading.layout_of(0, "INPUT"), parse_select(select)
        subject = opened.enter_context(open_subject(result, layout, bounds))
        across = None
        if x is not None:
            across = opened.enter_context(open_stack(x, reading.layout_of(1, "X"), vector=True))
        drawing = Picture(subject, across, choices)
        terminal.warn(*subject.warnings, *(across.warnings if across else ()))
        with terminal.progress(drawing.work, "plot", quiet) as advance:
            warnings = drawing.save(picture, force, advance)
    terminal.warn(*warnings)


def _parse_limits(text: str | None) -> tuple[tuple[float | None, float | None], ...]:
    if text is None:
        return ()
    usage = f"--limits is LOW:HIGH, such as -6:12 or 0:, or two such as 0:1,-1:0.1, not {text!r}"
    try:
        ends = [float(end) if end.strip() else None for end in re.split("[:,]", text)]
    except ValueError:
        raise InputError(usage) from None
    if len(ends) not in (2, 4):
        raise InputError(usage)
    if not all(end is None or abs(end) < _FARTHEST for end in ends):
        raise InputError(f"--limits is LOW:HIGH, within ±{_FARTHEST:g}; leave out an end for none")
    ranges = tuple(zip(ends[::2], ends[1::2], strict=True))
    if any(low is not None and high is not None and low >= high for low, high in ranges):
        raise InputError(f"--limits {text} has a LOW that is not below its HIGH")
    return ranges
