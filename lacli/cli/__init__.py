"""The command line: Typer commands and terminal output."""

import gc
import os
import sys
from typing import NoReturn

from lacli.cli.signals import interruption_behind, raise_on_signals


def main() -> NoReturn:
    """The `lacli` process."""
    # After `>&-` writing data has to fail; after `2>&-` messages must not land among the data.
    sys.stdout = sys.stdout or open(os.devnull)  # noqa: SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Importing makes many objects and no garbage; collecting meanwhile only delays the start.
    gc.set_threshold(100_000)
    try:
        raise_on_signals()
        from lacli.cli.app import run

        # Everything is closed and flushed by then. Leaving at once spares the interpreter's slow
        # teardown, and does not wait for a thread that an interrupt left in a pipe or in LAPACK.
        os._exit(run())
    except BaseException as error:
        if interrupt := interruption_behind(error):
            os._exit(128 + interrupt.signal)
        raise
