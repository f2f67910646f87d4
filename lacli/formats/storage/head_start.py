"""Unpacks a gzipped image on a second core while the first is still importing Python modules.

Each takes about a quarter of a run on a whole brain's tensors. It is only a guess at what will be
read: after any surprise the reader unpacks the file in the plain way, and reports its faults.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from threading import Thread

import numpy as np

from lacli.arrays import Array
from lacli.formats.nifti import open_gzip
from lacli.formats.storage.raw import fill_from
from lacli.sizes import memory_limit

#: A smaller file is not worth a thread, and a larger one waits for the checks of its header.
_SIZES = range(4 << 20, 256 << 20)
#: By the identity of the file: the thread, and the list in which it leaves the bytes.
_started: dict[tuple[int, ...], tuple[Thread, list[Array]]] = {}


def begin(arguments: Iterable[str]) -> None:
    """Takes the first of a command's arguments that is a suitable FILE or NAME=FILE."""
    for path in (Path(x.rpartition("=")[2]) for x in arguments if x.endswith(".nii.gz")):
        with suppress(ImportError, OSError, RuntimeError):
            if path.is_file() and (size := _claimed_size(path)) in _SIZES:
                if size < memory_limit() // 8:
                    _start(path, size)
                return


def take(path: Path) -> Array | None:
    """All of the file's bytes, unpacked and with their checksum tested, or None."""
    if not _started or (started := _started.pop(_identity(path), None)) is None:
        return None
    thread, unpacked = started
    thread.join()
    return unpacked.pop() if unpacked else None


def _identity(path: Path) -> tuple[int, ...]:
    state = path.stat()
    return state.st_dev, state.st_ino, state.st_size, state.st_mtime_ns


def _claimed_size(path: Path) -> int:
    """The last four bytes, which are the unpacked size if the file is whole and has one member."""
    with path.open("rb") as file:
        file.seek(-4, os.SEEK_END)
        return int.from_bytes(file.read(), "little")


def _start(path: Path, size: int) -> None:
    identity, file = _identity(path), open_gzip(path)
    unpacked: list[Array] = []

    def unpack() -> None:
        with suppress(Exception), file:
            content = np.empty(size, np.uint8)
            if fill_from(file, content.data) == size and not file.read(1):
                unpacked.append(content)

    thread = Thread(target=unpack, daemon=True)
    thread.start()
    _started[identity] = thread, unpacked
