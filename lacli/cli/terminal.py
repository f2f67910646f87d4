"""What the user sees. Standard output carries data only; all else goes to standard error."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def warn(text: str) -> None:
    say(f"lacli: warning: {text}")


def print_json(report: object) -> None:
    print(json.dumps(report, indent=2))


def console(*, stderr: bool = False) -> "Console":
    """A Rich console that takes every string as plain text, never as markup."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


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
