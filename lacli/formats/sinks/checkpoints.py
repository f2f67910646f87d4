"""The record of progress in an unfinished HDF5 result: the attribute that marks it as such."""

import os
import time
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np

from lacli.formats.provenance import UNFINISHED
from lacli.formats.sinks.base import Checkpoint

_SYNC_SECONDS = 30.0


class Record:
    """Two checkpoints: the latest, and the latest that is known to be on the disk itself.

    The system keeps what a killed process wrote, so the latest holds for as long as the machine has
    not restarted, and costs nothing. After a restart, or on another machine, only the other counts.
    """

    def __init__(self, file: h5py.File) -> None:
        self._attributes = file.attrs
        self.latest = self._synced = Checkpoint()
        self._synced_at = time.monotonic()
        if UNFINISHED in file.attrs:
            boot, *numbers = file.attrs[UNFINISHED].tolist()
            halves = numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]
            latest, self._synced = (Checkpoint(half[0], tuple(half[1:])) for half in halves)
            self.latest = latest if boot == _boot() else self._synced

    def sync_is_due(self) -> bool:
        return time.monotonic() - self._synced_at >= _SYNC_SECONDS

    def update(self, reached: Checkpoint, *, synced: bool) -> None:
        if synced:
            self._synced, self._synced_at = reached, time.monotonic()
        numbers = [x for each in (reached, self._synced) for x in (each.matrices, *each.caveats)]
        self._attributes.modify(UNFINISHED, np.array([_boot(), *numbers], np.uint64))


def _boot() -> int:
    """A number for this start of this machine; where there is none, one that never matches."""
    with suppress(OSError):
        return int(Path("/proc/sys/kernel/random/boot_id").read_text().replace("-", "")[:16], 16)
    return int.from_bytes(os.urandom(8))
