"""`lacli plot`."""

from typing import Annotated

import typer

from lacli.cli import terminal
from lacli.cli.tool_options import NoProgress


def plot(
    result: Annotated[
        str,
        typer.Argument(
            metavar="RESULT", help="A result (.h5, .npz or DIR/), or a .npy of eigenvalues."
        ),
    ],
    picture: Annotated[str, typer.Argument(metavar="PICTURE", help="A .png, .svg or .pdf file.")],
    force: Annotated[bool, typer.Option("--force", help="Replace any existing file.")] = False,
    quiet: NoProgress = False,
) -> None:
    """Draw the spectra in a result, and where its failures lie.

    Example:
      lacli plot out.h5 spectrum.png
    """
    from lacli.formats import open_result
    from lacli.plot import Picture

    with open_result(result) as stored:
        drawing = Picture(stored)
        for warning in stored.warnings:
            terminal.warn(warning)
        with terminal.progress(drawing.work, "plot", quiet) as advance:
            drawing.save(picture, force, advance)
