"""Signals, held back where an interrupt would do harm."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def signals_deferred() -> Iterator[None]:
    """Around h5py calls on a Python file, where an interrupt would pass for a damaged file, and
    from the making of a partial file until something owns it."""
    received: list[int] = []
    handlers = {}
    if threading.current_thread() is threading.main_thread():  # the one that runs handlers
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if callable(signal.getsignal(number)):
                handlers[number] = signal.signal(number, lambda got, frame: received.append(got))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
