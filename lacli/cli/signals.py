"""Turns the signals that ask a process to end into an exception, so that it cleans up first."""

import os
import signal
import sys
import threading
from types import FrameType


class Interrupted(BaseException):
    """Like KeyboardInterrupt, for any signal. Typer lets it pass."""

    def __init__(self, number: int) -> None:
        self.signal = signal.Signals(number)


def raise_on_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as nohup leaves it
            signal.signal(number, _interrupt)
    sys.unraisablehook = _send_again


def interruption_behind(error: BaseException | None) -> Interrupted | None:
    """The interrupt that led to `error`: libraries wrap what is raised inside of them."""
    while error is not None and not isinstance(error, Interrupted):
        error = error.__context__
    return error


def _interrupt(number: int, frame: FrameType | None) -> None:
    # A second signal must not cut the cleaning up short; `timeout` always sends two.
    if interruption_behind(sys.exception()) is None:
        raise Interrupted(number)


def _send_again(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception that is raised in a finalizer, and h5py runs many of those."""
    if interrupt := interruption_behind(unraisable.exc_value):
        threading.Timer(0.01, os.kill, (os.getpid(), interrupt.signal)).start()
    else:
        sys.__unraisablehook__(unraisable)
