"""`lacli inspect`: what a file holds, and how lacli would read it."""

import json
from typing import Annotated, Any

from lacli.cli import terminal
from lacli.cli.layouts import parse_layout, with_layout_options
from lacli.cli.options import argument, option
from lacli.formats.report import describe
from lacli.wording import printable


@with_layout_options
def inspect(
    file: Annotated[
        str, argument("FILE", "Any input or result; or FILE:NAME, with [INDEX] or not.")
    ],
    as_json: Annotated[bool, option("--json", "Print one JSON object.")] = False,
    **layouts: Any,
) -> None:
    """List the arrays of a file with their shapes, dimension names, dtypes and conventions.

    Shapes are as a factorization with these options sees them: (batch..., rows, columns).
    For a result of lacli, it also tells how that was made.

    Examples:
      lacli inspect bands.mat
      lacli inspect out.h5 --json
    """
    report = describe(file, parse_layout(layouts))
    if as_json:
        terminal.print_json(report)
        return
    lines = [f"{report['file']}: {report['format']}", "", *_table(report["arrays"])]
    if report["result"]:
        lines += ["", *_provenance(report["result"])]
    print("\n".join(lines))
    terminal.warn(*report["warnings"])


def _table(arrays: list[dict[str, Any]]) -> list[str]:
    """Plain columns, so that no name is cut or wrapped and a line can be found with grep."""
    rows: list[tuple[str, ...]] = [("name", "shape", "dtype", "notes")]
    coordinates = {name for array in arrays for name in array.get("coordinates", ())}
    for array in arrays:
        notes = [*array["conventions"], array["storage"], *array["warnings"]]
        if array["refused"] and array["name"].rpartition("/")[2] in coordinates:
            notes = ["a coordinate that is no array of numbers"]
        elif array["refused"]:
            notes = [f"refused: {array['refused']}"]
        elif array["dtype"] != array["stored_dtype"]:
            notes.insert(0, f"stored as {array['stored_dtype']}")
        if array.get("coordinates"):
            notes.append(f"coordinates {', '.join(array['coordinates'])}")
        dtype = array["dtype"] or "-"
        row = (array["name"] or "-", _shape(array), dtype, "; ".join(filter(None, notes)))
        rows.append(tuple(map(printable, row)))
    widths = [max(len(row[column]) for row in rows) for column in range(3)]
    return ["  ".join([*map(str.ljust, row, widths), row[3]]).rstrip() for row in rows]


def _shape(array: dict[str, Any]) -> str:
    if array["shape"] is None:
        return "-"
    if not any(array.get("dimensions", ())):
        return str(tuple(array["shape"]))
    axes = zip(array["dimensions"], array["shape"], strict=True)
    return f"({', '.join(f'{name}: {extent}' if name else str(extent) for name, extent in axes)})"


def _provenance(attributes: dict[str, Any]) -> list[str]:
    width = max(map(len, attributes))
    texts = (v if isinstance(v, str) else json.dumps(v) for v in attributes.values())
    return [f"{key:<{width}}  {text}" for key, text in zip(attributes, texts, strict=True)]
