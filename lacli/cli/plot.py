"""`lacli plot`."""

from typing import Annotated

from lacli.cli import terminal
from lacli.cli.options import NoProgress, argument, option
from lacli.formats import open_result


def plot(
    result: Annotated[
        str, argument("RESULT", "A result (.h5, .npz or DIR/), or a .npy of eigenvalues.")
    ],
    picture: Annotated[str, argument("PICTURE", "A .png, .svg or .pdf file.")],
    force: Annotated[bool, option("--force", "Replace any existing file.")] = False,
    quiet: NoProgress = False,
) -> None:
    """Draw the spectra in a result, and where its failures lie.

    Example:
      lacli plot out.h5 spectrum.png
    """
    from lacli.plot import Picture

    with open_result(result) as stored:
        drawing = Picture(stored)
        terminal.warn(*stored.warnings)
        with terminal.progress(drawing.work, "plot", quiet) as advance:
            drawing.save(picture, force, advance)
