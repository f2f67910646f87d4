"""`lacli generate`."""

import re
from contextlib import ExitStack
from functools import partial
from math import prod
from typing import Annotated

import numpy as np

from lacli.arrays import Item, Shape
from lacli.backends import usable_cores
from lacli.blocks import map_blocks
from lacli.cli import terminal
from lacli.cli.options import OUTPUT_HELP, Format, NoProgress, argument, option
from lacli.errors import InputError
from lacli.formats.faults import check_fits
from lacli.formats.sinks import open_sink
from lacli.formats.stack import MOST_AXES
from lacli.generate import Kind, Recipe
from lacli.operations import DTYPES


def generate(
    kind: Annotated[Kind, argument("KIND", "general, hermitian, positive, triangular or unitary.")],
    output: Annotated[str, argument("OUTPUT", OUTPUT_HELP)],
    shape: Annotated[str, option("--shape BATCH...,M,N", "Such as 1000,8,8.")],
    dtype: Annotated[str, option("--dtype NAME", f"{', '.join(DTYPES)}.")] = "float64",
    seed: Annotated[int, option("--seed N", "The same seed, the same stack.")] = 0,
    cond: Annotated[
        float | None, option("--cond C", "Singular values fall geometrically from 1 to 1/C.")
    ] = None,
    rank: Annotated[int | None, option("--rank R", "All but R singular values are zero.")] = None,
    format: Format = None,
    force: Annotated[bool, option("--force", "Replace an existing file.")] = False,
    quiet: NoProgress = False,
) -> None:
    """Write a seeded stack of random matrices, as the dataset `a`.

    Example:
      lacli generate positive - --shape 1000,8,8 --cond 1e6 | lacli cholesky - out.h5
    """
    if dtype not in DTYPES:
        raise InputError(f"--dtype is one of {', '.join(DTYPES)}, not {dtype!r}")
    *batch, rows, columns = _parse_shape(shape)
    recipe = Recipe(kind, rows, columns, np.dtype(dtype), seed, cond, rank)
    if recipe.blurred:
        terminal.warn(f"--cond {cond:g} is more than {dtype} can hold; rounding will change it")
    count, item = prod(batch), Item((rows, columns), recipe.dtype)
    if count:
        check_fits(
            f"making one {rows}×{columns} matrix", recipe.work_bytes, "give a smaller --shape"
        )
    with ExitStack() as resources:
        sink = open_sink(
            output, tuple(batch), {"a": item}, None, owner=resources, format=format, force=force
        )
        no_bar = quiet or terminal.prints_to_screen(output)
        advance = resources.enter_context(terminal.progress(count, "generate", no_bar))
        for start, block in map_blocks(
            count if item.nbytes else 0,
            item.nbytes,
            lambda start, stop: partial(recipe.matrices, start, stop),
            usable_cores(),
        ):
            sink.write(start, {"a": block})
            advance(len(block))
        sink.commit()


def _parse_shape(text: str) -> Shape:
    if not re.fullmatch(r"[0-9]{1,18}(,[0-9]{1,18})+", text.replace(", ", ",")):
        raise InputError(
            f"--shape is the batch axes, the rows and the columns, such as 1000,8,8, not {text!r}"
        )
    shape = tuple(map(int, text.split(",")))
    if len(shape) > MOST_AXES or prod(extent or 1 for extent in shape) >= 1 << 58:
        raise InputError(f"--shape {text} is more than a file can hold; give a smaller one")
    return shape
