"""The range and the sizes of a stream of numbers, and a scale that shows them."""

from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from lacli.arrays import Array
from lacli.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.colors import Normalize

Kind = Literal["linear", "log", "symlog"]

#: A linear scale hides what is this many times smaller than its end.
_SQUEEZED = 100
#: Of float64, as frexp gives them.
_LEAST_EXPONENT, _EXPONENTS = -1073, 2098
_TINY, _HUGE = 5e-324, float(np.finfo(float).max)


class Wish(NamedTuple):
    """What the user has asked of one axis."""

    kind: Kind | None = None
    low: float | None = None
    high: float | None = None


ANY = Wish()


class Wishes(NamedTuple):
    """For the horizontal axis, and for the vertical one or the colours."""

    x: Wish
    y: Wish


class Choices(NamedTuple):
    """The options that change the look of a picture."""

    scale: Kind | None = None
    #: None, one or two ranges.
    limits: tuple[tuple[float | None, float | None], ...] = ()
    unstable: str | None = None

    def wishes(self, is_plane: bool) -> Wishes:
        """Both axes of the complex plane hold values, and a lone range is for the real part."""
        unlimited = [(None, None)] * (2 - len(self.limits))
        x, y = (*self.limits, *unlimited) if is_plane else (*unlimited, *self.limits)
        return Wishes(Wish(self.scale if is_plane else None, *x), Wish(self.scale, *y))


class Extent:
    """What a scale has to know of some real numbers. It is exact, but for the quantiles."""

    def __init__(self, wish: Wish = ANY) -> None:
        self.wish = wish
        self.low, self.high, self.least_positive = np.inf, -np.inf, np.inf
        #: Where the least and the greatest came, among all that were added.
        self.low_at = self.high_at = 0
        self.count = self.missing = self.positive = self.outside = 0
        self._exponents = np.zeros(_EXPONENTS, np.int64)

    def add(self, values: Array, noise: Array | float = 0.0) -> "Extent":
        """Sizes up to `noise` are due to rounding, and have no say in the scale."""
        flat, seen = values.ravel(), self.count + self.missing
        finite = flat[~np.isnan(flat)]
        self.count, self.missing = self.count + finite.size, self.missing + flat.size - finite.size
        if not finite.size:
            return self
        if (low := float(finite.min())) < self.low:
            self.low, self.low_at = low, seen + int(np.argmax(flat == low))
        if (high := float(finite.max())) > self.high:
            self.high, self.high_at = high, seen + int(np.argmax(flat == high))
        positive = finite[finite > 0]
        self.positive += positive.size
        self.least_positive = float(positive.min(initial=self.least_positive))
        self.outside += int(np.count_nonzero(self.is_outside(finite)))
        exponents = np.frexp(values[np.abs(values) > noise])[1] - _LEAST_EXPONENT
        self._exponents += np.bincount(exponents, minlength=_EXPONENTS)
        return self

    def including(self, low: float, high: float) -> "Extent":
        wider = copy(self)
        wider.low, wider.high = min(self.low, low), max(self.high, high)
        return wider

    def is_outside(self, values: Array) -> Array:
        _, low, high = self.wish
        below = values < (-np.inf if low is None else low)
        return below | (values > (np.inf if high is None else high))

    def size_below(self, share: float) -> float:
        """Within a factor of two, the size that this share of the numbers stay below. Zeros do
        not count, and without others it is 0."""
        counts = np.cumsum(self._exponents)
        place = int(np.searchsorted(counts, max(1, share * counts[-1])))
        return float(np.ldexp(0.75, place + _LEAST_EXPONENT)) if counts[-1] else 0.0


@dataclass(frozen=True)
class Scale:
    """An axis or a colour bar. All lengths are in `unit`s, which keeps matplotlib from overflow."""

    kind: Kind
    low: float
    high: float
    unit: float = 1.0
    #: Where a symmetric logarithmic scale stops being linear.
    linear: float = 1.0
    #: What the picture has to say about it.
    notes: tuple[str, ...] = ()

    def place(self, values: Array) -> Array:
        """What a logarithmic scale has no place for lies on its lower edge."""
        with np.errstate(over="ignore"):
            scaled = np.asarray(values) / self.unit
        if self.kind == "log":
            return np.where(scaled <= 0, self.low, scaled)
        reach = 1e6 * max(-self.low, self.high)  # Far outside --limits.
        return np.asarray(np.clip(scaled, -reach, reach))

    def label(self, name: str, upright: bool) -> str:
        unit = f" / {number(self.unit)}" if self.unit != 1 else ""
        bent = f"(logarithmic beyond ±{number(self.linear)})" if self.kind == "symlog" else ""
        return ("\n" if upright else " ").join(filter(None, [name + unit, bent]))

    def apply(self, axes: "Axes", direction: Literal["x", "y"], name: str) -> None:
        more = self._symlog_options() if self.kind == "symlog" else {}
        # Limits first, or the new scale would begin by looking for ticks in the data.
        getattr(axes, f"set_{direction}lim")(self.low, self.high)
        getattr(axes, f"set_{direction}scale")(self.kind, **more)
        axis = getattr(axes, f"{direction}axis")
        axis.set_label_text(self.label(name, upright=direction == "y"))
        self.tick(axis, 11)

    def tick(self, axis: "Axis", most: int) -> None:
        from matplotlib.ticker import FixedLocator, FuncFormatter, NullLocator

        if self.kind != "linear":
            axis.set_major_locator(FixedLocator(self._ticks(most)))
            axis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
            axis.set_minor_locator(NullLocator())

    def norm(self) -> "Normalize":
        from matplotlib.colors import LogNorm, Normalize, SymLogNorm

        if self.kind == "symlog":
            linear, stretch = self._symlog_options().values()
            return SymLogNorm(linear, stretch, self.low, self.high)
        return (LogNorm if self.kind == "log" else Normalize)(self.low, self.high)

    def _symlog_options(self) -> dict[str, float]:
        return {"linthresh": self.linear, "linscale": _stretch(self.low, self.high, self.linear)}

    def _ticks(self, most: int) -> list[float]:
        if self.kind == "log":
            return _powers(self.low, self.high, most)
        sides = (-1, -self.low), (1, self.high)
        ends = [(sign, end) for sign, end in sides if end > 0.999 * self.linear]
        decades = sum(np.log10(end / self.linear) for _, end in ends)
        stride = max(1, int(np.ceil(decades / (most - 3))))
        steps = [
            sign * self.linear * 10.0**power
            for sign, end in ends
            for power in range(0, int(np.log10(end / self.linear) + 1e-9) + 1, stride)
        ]
        ticks = sorted(tick for tick in [0.0, *steps] if self.low <= tick <= self.high)
        return ticks if len(ticks) > 1 else _evenly(self.low, self.high)


def choose_scale(
    extent: Extent,
    *,
    usual: Kind | None = None,
    share: float = 0.5,
    must_show: float | None = None,
    margin: float = 0.04,
    least_span: float = 0.0,
) -> Scale:
    """Linear, unless that would squeeze a `share` of the numbers, or the size `must_show`, onto
    zero. With `must_show`, zero is in view."""
    kind, wished_low, wished_high = extent.wish
    low, high = (extent.low, extent.high) if extent.count else (0.0, 1.0)
    if must_show is not None:
        low, high = min(low, 0.0), max(high, 0.0)
    low = low if wished_low is None else wished_low
    high = high if wished_high is None else wished_high
    if low > high:  # All lies beyond the one limit that is given.
        low, high = (high, high) if wished_low is None else (low, low)
    size = max(-low, high)
    if kind is None:
        sizes = (extent.size_below(share), must_show)
        is_noise = size < 1e-14 * least_span and not must_show
        squeezed = not is_noise and any(each and each < size / _SQUEEZED for each in sizes)
        framed = wished_low is not None and wished_high is not None
        kind = "linear" if not squeezed else "log" if low > 0 else "linear" if framed else "symlog"
        if usual == "log" and extent.positive and high > 0 and (wished_low is None or low > 0):
            kind = "log"
    notes = (f"{extent.outside:,} outside the limits",) if extent.outside else ()
    if kind == "log":
        return _log_scale(extent, low, high, margin, notes)
    unit = 1.0
    if size and not (1e-4 < size < 1e6 if kind == "linear" else 1e-100 < size < 1e100):
        unit = 10.0 ** max(int(np.floor(np.log10(size))), -307)
    low, high, size = low / unit, high / unit, size / unit
    linear = 1.0
    if kind == "symlog":
        # Sizes that are spread over many decades leave nothing for a linear part to show.
        is_spread = extent.size_below(0.25) < extent.size_below(0.75) / _SQUEEZED
        small = extent.size_below(0.02 if is_spread else 0.25)
        bend = min(small or np.inf, must_show or np.inf) / unit
        linear = 10.0 ** np.floor(np.log10(np.clip(bend, 1e-16 * size, size) or 1))
        transform = Scale(kind, low, high, linear=linear)._symlog_options()
        from matplotlib.scale import SymmetricalLogTransform

        bent = SymmetricalLogTransform(10, *transform.values())
        ends = bent.transform(np.array([low, high]))
    else:
        ends = np.array([low, high])
    span = ends[1] - ends[0]
    # Numbers that are all the same still need some room.
    if high - low <= max(1e-13 * size, 1e-9 * least_span / unit):
        room = 0.04 * max(size, least_span if unit == 1 and 1e-4 < least_span < 1e6 else 0) or 1
        padded = low - room, high + room
    else:
        ends += margin * span * np.array([-1, 1])
        padded = tuple(bent.inverted().transform(ends) if kind == "symlog" else ends)
    low = padded[0] if wished_low is None else low
    high = padded[1] if wished_high is None else high
    return Scale(kind, float(low), float(high), unit, float(linear), notes)


def _log_scale(
    extent: Extent, low: float, high: float, margin: float, notes: tuple[str, ...]
) -> Scale:
    _, wished_low, wished_high = extent.wish
    if high <= 0 or (low <= 0 and (wished_low is not None or not extent.positive)):
        what = "limits above 0" if extent.positive else "positive numbers"
        raise InputError(f"--scale log needs {what}; give --scale symlog or linear")
    unplaced = extent.count - extent.positive if wished_low is None else 0
    if unplaced:
        what = "zeros" if extent.low == 0 else f"{unplaced:,} values of 0 or less"
        notes = (*notes, f"{what} lie on the lower edge")
    bottom, top = np.log10([low if low > 0 else min(extent.least_positive, high), high])
    room = max(top - bottom, 0.5) * (margin if top > bottom else 0.06)
    below = max(room, 0.04 * (top - bottom), 0.02) * 3 if unplaced else room
    shift = -100 if top < -200 else 100 if bottom > 200 else 0
    with np.errstate(over="ignore"):
        # matplotlib takes the logarithm of a limit and raises it again, which may round up.
        ends = np.clip(10 ** (np.array([bottom - below, top + room]) - shift), _TINY, _HUGE / 1.001)
    unit = 10.0**shift
    low, high = (wished_low or 0) / unit or ends[0], (wished_high or 0) / unit or ends[1]
    return Scale("log", float(low), float(high), unit, notes=notes)


def _stretch(low: float, high: float, linear: float) -> float:
    """How many decades' length each half of the linear part gets."""
    decades = sum(np.log10(max(end / linear, 1)) for end in (-low, high))
    return float(max(0.9, decades / 8))


def _powers(low: float, high: float, most: int) -> list[float]:
    bottom, top = np.log10([low, high])
    stride = max(1, int(np.ceil((top - bottom) / most)))
    digits = (1,) if top - bottom > 2.5 else (1, 2, 5) if top - bottom > 1 else (1, 1.5, 2, 3, 5, 7)
    powers = [power for power in range(int(np.floor(bottom)), int(top) + 1) if power % stride == 0]
    ticks = [float(f"{digit}e{power}") for power in powers for digit in digits]
    inside = [tick for tick in ticks if low <= tick <= high]
    return inside if len(inside) > 1 else _evenly(low, high)


def _evenly(low: float, high: float) -> list[float]:
    from matplotlib.ticker import MaxNLocator

    return [float(tick) for tick in MaxNLocator(5).tick_values(low, high) if low <= tick <= high]


def number(value: float, digits: int = 6) -> str:
    """As people write them: 0.25, 300, 3e5, −7e8."""
    if value == 0 or 1e-3 <= abs(value) < 1e4:
        text = f"{float(f'{value:.{digits}g}') + 0.0:.12g}"
    else:
        mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
        text = f"{mantissa.rstrip('0').rstrip('.')}e{int(exponent)}"
    return text.replace("-", "−")
