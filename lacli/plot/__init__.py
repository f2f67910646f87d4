"""Pictures of results and arrays.

`subject` finds the values, `summaries` reduces any batch of them to what a picture can show,
and `arrangement` chooses among the panels of `curves`, `plane` and `images`.
"""

import warnings
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lacli.errors import InputError
from lacli.formats import Stack
from lacli.formats.sinks.staging import Destination, StagedFile
from lacli.plot.abscissa import given_abscissa
from lacli.plot.scales import Choices
from lacli.plot.subject import Subject, open_subject
from lacli.plot.summaries import FailureMap
from lacli.plot.values import Advance
from lacli.wording import matrices, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["Choices", "Picture", "open_subject"]

#: In the metadata of each picture, so that an earlier one is known and can be replaced.
_MARK = "lacli plot"
_METADATA: dict[str, dict[str, Any]] = {
    "png": {"Software": _MARK},
    "svg": {"Creator": _MARK, "Date": None},
    "pdf": {"Creator": _MARK, "CreationDate": None},
}
_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "0.92",
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": _MARK,
    # Names and units are the user's text, whatever a matplotlibrc says.
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "image.origin": "upper",
}
_LONGEST_NAME = 56


class Picture:
    def __init__(
        self, subject: Subject, x: Stack | None = None, choices: Choices | None = None
    ) -> None:
        try:
            import matplotlib  # noqa: F401
        except ImportError:
            raise InputError("plot needs matplotlib; install lacli with its extra `plot`") from None
        self._subject, self._choices = subject, choices or Choices()
        self._values, self._x = subject.values, None
        self._stacks = [
            *([subject.values.numbers.stack] if subject.values else []),
            *([x] if x else []),
        ]
        self._paths = (*subject.paths, *(x.paths if x else ()))
        if subject.values is None and (x or self._choices != Choices()):
            raise InputError(
                f"--x, --limits, --scale and --unstable are for values, and of {subject.label} "
                "only the failures are drawn; name one of its arrays, as in FILE:NAME"
            )
        if x and subject.values:
            self._x, self._values = given_abscissa(x, subject.values)
        #: How many items drawing will go through, in the passes that it counts.
        self.work = subject.census.matrices if subject.census else 0
        self.work += 2 * self._values.count if self._values else 0

    def save(self, path: str, force: bool, advance: Advance) -> list[str]:
        """Gives the first warning of matplotlib, if there is one."""
        import matplotlib.style

        suffix = Path(path).suffix.lower().lstrip(".")
        if suffix not in _METADATA:
            raise InputError(f"cannot tell what to write to {path}: end it in .png, .svg or .pdf")
        destination = Destination(path, force, self._paths)
        with StagedFile(destination, _is_picture) as file:
            with matplotlib.style.context(_STYLE), warnings.catch_warnings(record=True) as caught:
                # These are between Matplotlib and its own dependencies.
                warnings.simplefilter("ignore", DeprecationWarning)
                figure, image = self.draw(advance), BytesIO()
                figure.savefig(image, format=suffix, metadata=_METADATA[suffix], dpi=figure.dpi)
            file.publish_bytes(image.getvalue())
        # A font that lacks a script warns of every letter.
        return [printable(str(warning.message)) for warning in caught[:1]]

    def draw(self, advance: Advance) -> "Figure":
        import matplotlib.style
        from matplotlib.figure import Figure

        from lacli.plot import panels
        from lacli.plot.arrangement import Arrangement, Row

        subject, values = self._subject, self._values
        failures = FailureMap(subject.census, subject.places, advance) if subject.census else None
        rows: list[Row] = []
        if values:
            rows += Arrangement(values, self._x, subject.made, self._choices, advance).rows()
        if failures and (failures.failed or not values):
            height = 0.9 + 0.42 * max(len(failures.rows()), 1)
            rows.append(Row(height, lambda part: panels.failures(part.subplots(), failures)))
        heights = [row.height for row in rows]
        with matplotlib.style.context(_STYLE):
            figure = Figure(figsize=(8, 0.4 + sum(heights)), dpi=120, layout="constrained")
            parts = figure.subfigures(len(rows), squeeze=False, height_ratios=heights)
            for part, row in zip(parts.flat, rows, strict=True):
                row.draw(part)
            figure.suptitle(self._title(failures), fontsize=11, fontweight="bold")
        for stack in self._stacks:
            stack.finish()
        return figure

    def _title(self, failures: FailureMap | None) -> str:
        subject, values = self._subject, self._subject.values
        name = printable(subject.name)
        title = name if len(name) <= _LONGEST_NAME else f"…{name[-_LONGEST_NAME:]}"
        if values and not failures:
            return f"{title}: shape {values.numbers.shape}"
        assert failures
        command = subject.made.command if subject.made else ""
        count = f"{failures.count:,} items" if command == "eval" else matrices(failures.count)
        title += f": {command and f'{command} of '}{count}"
        title += f", {failures.masked:,} masked" if failures.masked else ""
        return title + (f", {failures.failed:,} failed" if failures.failed else ", none failed")


def _is_picture(path: Path) -> bool:
    return _MARK.encode() in path.read_bytes()
