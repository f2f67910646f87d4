"""Pictures of a result. `summaries` reduces any batch to what a picture can show, `panels` draws
that, and this module chooses and arranges the panels."""

from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lacli.census import Census
from lacli.errors import InputError
from lacli.formats import StoredResult
from lacli.formats.sinks.staging import Destination, StagedFile
from lacli.plot.summaries import FailureMap, Values, values_of
from lacli.wording import matrices, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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
}


class Picture:
    """The picture of one result."""

    def __init__(self, stored: StoredResult) -> None:
        try:
            import matplotlib  # noqa: F401
        except ImportError:
            raise InputError("plot needs matplotlib; install lacli with its extra `plot`") from None
        self.stored = stored
        self.values: Values | None = values_of(stored)
        if self.values is None and "info" not in stored.arrays:
            raise InputError(
                f"{stored.label} holds neither s, eigenvalues nor info codes; plot takes a result, "
                "such as that of `lacli svd in.h5 out.h5`, or a .npy of eigenvalues"
            )
        self.census = Census(stored) if "info" in stored.arrays else None
        #: How many matrices drawing will go through, in all its passes.
        self.work = self.census.matrices if self.census else 0
        if self.values:
            self.work += self.values.count * (2 if self.values.kind == "plane" else 1)

    def save(self, path: str, force: bool, advance: Callable[[int], None]) -> None:
        import matplotlib.style

        suffix = Path(path).suffix.lower().lstrip(".")
        if suffix not in _METADATA:
            raise InputError(f"cannot tell what to write to {path}: end it in .png, .svg or .pdf")
        destination = Destination(path, force, tuple(self.stored.paths))
        with StagedFile(destination, _is_picture) as file, matplotlib.style.context(_STYLE):
            image = BytesIO()
            self.draw(advance).savefig(image, format=suffix, metadata=_METADATA[suffix])
            file.publish_bytes(image.getvalue())

    def draw(self, advance: Callable[[int], None]) -> "Figure":
        from matplotlib.figure import Figure

        from lacli.plot import panels

        census, values = self.census, self.values
        failures = FailureMap(census, advance) if census else None
        # The height of each panel in inches, and what draws it.
        rows: list[tuple[float, Callable[[Any], None]]] = []
        if values:
            rows.append((3.9, lambda axes: panels.VALUES[values.kind](axes, values, advance)))
        if failures and (failures.census.failed or not values):
            height = 0.9 + 0.42 * max(len(failures.rows()), 1)
            rows.append((height, lambda axes: panels.failures(axes, failures)))
        heights = [height for height, _ in rows]
        figure = Figure(figsize=(8, 0.4 + sum(heights)), dpi=120, layout="constrained")
        grid = figure.subplots(len(rows), squeeze=False, height_ratios=heights)
        for axes, (_, panel) in zip(grid[:, 0], rows, strict=True):
            panel(axes)
        figure.suptitle(self._title(), fontsize=11, fontweight="bold", parse_math=False)
        return figure

    def _title(self) -> str:
        name = printable(Path(self.stored.label).name)
        count = self.census.matrices if self.census else self.values.count if self.values else 0
        made = self.stored.provenance
        title = f"{name}: {f'{made.command} of ' if made else ''}{matrices(count)}"
        if self.census:
            title += f", {self.census.failed:,} failed" if self.census.failed else ", none failed"
        return title


def _is_picture(path: Path) -> bool:
    return _MARK.encode() in path.read_bytes()
