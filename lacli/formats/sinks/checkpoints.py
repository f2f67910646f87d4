"""The record of progress in an unfinished HDF5 result: the attribute that marks it as such."""

import os
import time
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np

from lacli.formats.provenance import INTERNAL, UNFINISHED
from lacli.formats.sinks.base import Checkpoint

_SYNC_SECONDS = 30.0
#: The dataset with the `state` of both checkpoints, where there is one.
_STATES = f"{INTERNAL}checkpoints"


class Record:
    """Two checkpoints: the latest, and the latest that is known to be on the disk itself.

    The system keeps what a killed process wrote, so the latest holds for as long as the machine has
    not restarted, and costs nothing. After a restart, or on another machine, only the other counts.
    """

    def __init__(self, file: h5py.File) -> None:
        self._file = file
        self.latest = self._synced = Checkpoint()
        self._synced_at = time.monotonic()
        if UNFINISHED in file.attrs:
            boot, *numbers = file.attrs[UNFINISHED].tolist()
            halves = numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]
            states = file[_STATES][()] if _STATES in file else (None, None)
            latest, self._synced = (
                Checkpoint(half[0], tuple(half[1:]), state)
                for half, state in zip(halves, states, strict=True)
            )
            self.latest = latest if boot == _boot() else self._synced

    def sync_is_due(self) -> bool:
        return time.monotonic() - self._synced_at >= _SYNC_SECONDS

    def update(self, reached: Checkpoint, *, synced: bool) -> None:
        if synced:
            self._synced, self._synced_at = reached, time.monotonic()
        numbers = [x for each in (reached, self._synced) for x in (each.matrices, *each.caveats)]
        self._file.attrs.modify(UNFINISHED, np.array([_boot(), *numbers], np.uint64))
        if reached.state is not None:
            shape = (2, reached.state.size)
            states = self._file.require_dataset(_STATES, shape, np.int64, track_times=False)
            for row in range(1 + synced):
                states[row] = reached.state

    def remove(self) -> None:
        del self._file.attrs[UNFINISHED]
        if _STATES in self._file:
            del self._file[_STATES]


def _boot() -> int:
    """A number for this start of this machine; where there is none, one that never matches."""
    with suppress(OSError):
        return int(Path("/proc/sys/kernel/random/boot_id").read_text().replace("-", "")[:16], 16)
    return int.from_bytes(os.urandom(8))
