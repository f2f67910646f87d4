"""The values of a stack as text, streamed in bounded memory."""

import json
from collections.abc import Iterator
from math import prod

import numpy as np

from lacli.arrays import Array
from lacli.errors import InputError
from lacli.formats.stack import Stack

_BLOCK_VALUES = 1 << 14
_NOT_FINITE = {"nan": '"NaN"', "inf": '"Infinity"', "-inf": '"-Infinity"'}


class Lines:
    """The selection from a stack as lines of text will show it: one for each row, or for each
    value where there are fewer than two axes."""

    def __init__(
        self,
        stack: Stack,
        bounds: int | tuple[int | None, int | None] | None,
        whole_matrices: bool,
    ) -> None:
        if bounds is not None and not stack.shape:
            raise InputError(f"--select needs an axis, and {stack.label} is a single number")
        self.stack = stack
        self.has_rows = len(stack.shape) > 1
        first_axis, *others = stack.shape[:-1] if self.has_rows else stack.shape or (1,)
        if isinstance(bounds, int):
            if not -first_axis <= bounds < first_axis:
                raise InputError(
                    f"--select {bounds} is outside {stack.label}, whose first axis has length "
                    f"{first_axis:,}; indices count from 0"
                )
            bounds = bounds, bounds + 1 or None
        chosen = range(first_axis)[slice(*bounds or (None,))]
        self.shape = (len(chosen), *stack.shape[1:]) if stack.shape else ()
        self.numbers = range(
            chosen.start * prod(others), (chosen.start + len(chosen)) * prod(others)
        )
        self._width = stack.shape[-1] if self.has_rows else 1
        #: Lines are read in multiples of this.
        self._unit = self._width if whole_matrices else 1
        self._item = (self._unit, self._width) if whole_matrices else (self._width,)

    def blocks(self) -> Iterator[tuple[int, Array]]:
        """The number of a line in the whole array, and the values from that line on."""
        start, stop, unit = self.numbers.start, self.numbers.stop, self._unit
        if prod(self.shape):
            step = max(1, _BLOCK_VALUES // (unit * self._width))
            end = -(-stop // unit)
            for item in range(start // unit, end, step):
                dtype = np.promote_types(self.stack.dtype, np.uint8)  # Booleans as 0 and 1.
                values = np.empty((min(step, end - item), *self._item), dtype)
                self.stack.read(item, values)
                skipped = max(0, start - item * unit)
                yield (
                    item * unit + skipped,
                    values.reshape(-1, self._width)[skipped : stop - item * unit],
                )
        self.stack.finish()


def _table(lines: Lines) -> Iterator[str]:
    shape = lines.stack.shape
    yield f"shape {lines.shape}, {lines.stack.dtype}\n"
    spec = ".6g" if lines.stack.dtype.kind in "fc" else "d"
    width, digits = 0, len(str(lines.numbers.stop))
    for first, values in lines.blocks():
        texts = [[format(value, spec) for value in row] for row in values.tolist()]
        width = max(width, *(len(text) for row in texts for text in row))
        for number, row in enumerate(texts, first):
            if len(shape) > 2 and number % shape[-2] == 0:
                index = np.unravel_index(number // shape[-2], shape[:-2])
                yield f"\n[{', '.join(map(str, index))}]\n"
            label = f"{f'[{number}]':>{digits + 2}}" if len(shape) in (1, 2) else ""
            yield "  ".join([label, *(text.rjust(width) for text in row)]) + "\n"


def _tsv(lines: Lines) -> Iterator[str]:
    for _, values in lines.blocks():
        rows = values.astype(str).tolist()  # The shortest digits that give the same bits back.
        yield "".join("\t".join(text.strip("()") for text in row) + "\n" for row in rows)


def _json(lines: Lines) -> Iterator[str]:
    stack = lines.stack
    head = {"name": stack.name, "shape": lines.shape, "dtype": stack.dtype.name}
    yield json.dumps(head).removesuffix("}") + ', "values": '
    outer = lines.shape[:-1] if lines.has_rows else lines.shape
    # A list of lines closes, and the next opens, after each multiple of these.
    periods = [prod(outer[axis:]) for axis in range(1, len(outer))]
    depth = len(outer) if prod(lines.shape) else 1
    yield "[" * depth
    for first, values in lines.blocks():
        for number, row in enumerate(_json_values(values), first - lines.numbers.start):
            closed = sum(number % period == 0 for period in periods)
            separator = "]" * closed + ",\n" + "[" * closed if number else ""
            yield separator + (f"[{', '.join(row)}]" if lines.has_rows else row[0])
    yield "]" * depth + "}\n"


def _json_values(values: Array) -> list[list[str]]:
    """JSON has no complex numbers, NaN or infinity: they become pairs and strings."""
    if values.dtype.kind == "c":
        rows = zip(_json_values(values.real), _json_values(values.imag), strict=True)
        return [[f"[{re}, {im}]" for re, im in zip(*parts, strict=True)] for parts in rows]
    return [[_NOT_FINITE.get(text, text) for text in row] for row in values.astype(str).tolist()]


STYLES = {"table": _table, "tsv": _tsv, "json": _json}
