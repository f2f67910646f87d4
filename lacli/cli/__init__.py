"""The command line: Typer commands and terminal output."""

import gc
import os
import sys
from typing import NoReturn

from lacli.cli.signals import interruption_behind, raise_on_signals

#: NumPy's own modules, and what is imported before it.
_OTHER_MODULES_BYTES = 32 << 20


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
        _fit_into_limits()
        from _lacli.host import DefaultFloatMode

        if any(word.endswith(".nii.gz") for word in sys.argv):
            from lacli.formats.storage import head_start

            head_start.begin(sys.argv)
        from lacli.cli.app import run

        # Everything is closed and flushed by then. Leaving at once spares the interpreter's slow
        # teardown, and does not wait for a thread that an interrupt left in a pipe or in LAPACK.
        with DefaultFloatMode():  # A preloaded library may have set another.
            os._exit(run())
    except BaseException as error:
        if interrupt := interruption_behind(error):
            os._exit(128 + interrupt.signal)
        raise


def _fit_into_limits() -> None:
    """Under `ulimit` and the like, keeps threads that may never work from taking the job's room."""
    from _lacli import host

    from lacli import headroom
    from lacli.errors import MachineError

    try:
        headroom.require_room(headroom.LOADED_BYTES + _OTHER_MODULES_BYTES, "NumPy")
    except MachineError as error:
        print(f"lacli: error: {error}", file=sys.stderr, flush=True)
        os._exit(error.exit_code)
    if not headroom.openblas_threads_fit():
        headroom.keep_openblas_to_one_thread()
    if host.mappings_are_limited():
        host.share_one_heap()
