"""What the user sees. Data and reports go to standard output, and all else to standard error."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from lacli.wording import printable

if TYPE_CHECKING:
    from rich.console import Console


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def warn(*texts: str) -> None:
    for text in texts:
        say(f"lacli: warning: {text}")


def print_json(report: object) -> None:
    print(json.dumps(report, indent=2))


def console(*, stderr: bool = False) -> "Console":
    """A Rich console that takes every string as plain text, never as markup."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def print_table(columns: Sequence[str], rows: Iterable[tuple[Sequence[str], bool]]) -> None:
    """Each row comes with whether it is bad news. A column name that starts with > is a number."""
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name in columns:
        # Lists of indices wrap, so that a sentence beside them does not have to.
        table.add_column(
            name.lstrip(">"),
            justify="right" if ">" in name else "left",
            overflow="fold",
            max_width=max(console().width - 64, 16) if name == "First" else None,
        )
    for cells, bad in rows:
        table.add_row(*cells, style="red" if bad else None)
    console().print(table)


def print_line(text: str, style: str | None = None) -> None:
    console().print(printable(text), style=style, soft_wrap=True)


def prints_to_screen(output: str) -> bool:
    """Then a progress bar would garble the text."""
    return output == "-" and sys.stdout.isatty()


@contextmanager
def progress(
    total: int, description: str, quiet: bool = False, *, done: int = 0
) -> Iterator[Callable[[int], None]]:
    """Yields `advance(matrices)`, for any thread. The bar shows on a terminal only."""
    if quiet or not sys.stderr.isatty():
        yield lambda matrices: None
        return

    from lacli.cli.progress_bar import progress_bar

    with progress_bar(console(stderr=True)) as bar:
        task = bar.add_task(description, total=total, completed=done)
        yield lambda matrices: bar.advance(task, matrices)
