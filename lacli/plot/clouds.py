"""Points in a plane: each one, or their density where they would make a blot."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar
from matplotlib.colors import LogNorm

from lacli.arrays import Array
from lacli.plot.panels import BLUE, GREY, RED, colour_bar
from lacli.plot.scales import Extent, Scale, choose_scale

MOST_POINTS = 20_000
#: Odd counts of cells give the real axis of a symmetric spectrum a row of its own.
_CELLS = (301, 161)


class Cloud:
    """Takes points block by block, on axes whose scales are set."""

    def __init__(self, axes: Axes, scales: tuple[Scale, Scale], count: int) -> None:
        self._axes, self._scales = axes, scales
        self.is_dense = count > MOST_POINTS
        self._points: list[Array] = [np.empty((0, 3))]
        self._counts = np.zeros(_CELLS[0] * _CELLS[1], np.int64)

    def add(self, x: Array, y: Array, chosen: Array, shade: Array | float = 0.0) -> None:
        """The arguments broadcast. `shade` is for the colour of a point."""
        x, y, shades = (np.broadcast_to(each, chosen.shape)[chosen] for each in (x, y, shade))
        points = np.column_stack([self._scales[0].place(x), self._scales[1].place(y)])
        if not self.is_dense:
            self._points.append(np.column_stack([points, shades]))
            return
        unit = (self._axes.transScale + self._axes.transLimits).transform(points)
        seen = unit[np.maximum(*np.abs(unit - 0.5).T) <= 0.5 + 1e-9]
        columns, rows = (seen * _CELLS).astype(np.int64).T
        cells = np.ravel_multi_index((rows, columns), _CELLS[::-1], "clip")
        self._counts += np.bincount(cells, minlength=self._counts.size)

    def draw(self, noun: str, shade: str | None = None) -> Colorbar | None:
        """With the name of a `shade`, single points are coloured by it. Gives the colour bar."""
        axes = self._axes
        if self.is_dense:
            counts = self._counts.reshape(_CELLS[::-1])
            artist: Any = axes.pcolormesh(
                *(np.linspace(0, 1, cells + 1) for cells in _CELLS),
                np.where(counts > 0, counts, np.nan),
                transform=axes.transAxes,
                norm=LogNorm(1, max(counts.max(), 10)),
                rasterized=True,
                zorder=3,
                gid="points",
            )
            bar = colour_bar(axes, artist, f"{noun} per cell")
            Scale("log", 1, max(counts.max(), 10)).tick(bar.ax.yaxis, 8)
            return bar
        x, y, shades = np.concatenate(self._points).T
        area = np.clip(12_000 / max(x.size, 1), 4, 22)
        look: dict[str, Any] = {"s": area, "linewidths": 0, "zorder": 3, "gid": "points"}
        if not shade or not x.size:
            axes.scatter(x, y, c=BLUE, **look)
            return None
        scale = choose_scale(Extent().add(shades), margin=0)
        look |= {"norm": scale.norm(), "cmap": colormaps["viridis"].with_extremes(bad=GREY)}
        artist = axes.scatter(x, y, c=scale.place(shades), plotnonfinite=True, **look)
        bar = colour_bar(axes, artist, scale.label(shade, upright=True))
        scale.tick(bar.ax.yaxis, 8)
        return bar

    def draw_as_beyond(self) -> None:
        """In red and on top. A cell with a single point of a dense cloud gets a marker too."""
        if self.is_dense:
            rows, columns = np.divmod(np.flatnonzero(self._counts), _CELLS[0])
            x, y = (columns + 0.5) / _CELLS[0], (rows + 0.5) / _CELLS[1]
            mark_beyond(self._axes, x, y, transform=self._axes.transAxes, rasterized=True)
        else:
            mark_beyond(self._axes, *np.concatenate(self._points).T[:2])


def mark_beyond(axes: Axes, x: Array, y: Array, **more: Any) -> None:
    few = x.size <= 30
    area = 48 if few else np.clip(2000 / x.size, 4, 24)
    edge: dict[str, Any] = {"edgecolors": "white", "linewidths": 0.7 * few}
    axes.scatter(x, y, s=area, c=RED, zorder=5, gid="unstable", **edge, **more)
