"""What a run that has failed still writes, to a reader that may have gone or stalled."""

from collections.abc import Callable
from contextlib import suppress
from threading import Thread

_PATIENCE_SECONDS = 2


def write_last_words(write: Callable[[], None], *, interrupted: bool) -> None:
    """An interrupt has to end the run even if the reader, such as a pager, takes nothing more."""

    def attempt() -> None:
        with suppress(OSError):
            write()

    if not interrupted:
        return attempt()
    writing = Thread(target=attempt, daemon=True)
    writing.start()
    writing.join(_PATIENCE_SECONDS)
