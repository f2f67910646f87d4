"""Unpacks a gzip file on a second core while the first imports the library for its header.

Importing nibabel takes about as long as unpacking a whole brain's tensors, so this saves a sixth
of such a run. It is only a guess: after any surprise the caller unpacks the file in the plain way.
"""

import os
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


class HeadStart:
    def __init__(self, path: Path) -> None:
        self._content: Array | None = None
        self._thread: Thread | None = None
        with suppress(ImportError, OSError, RuntimeError), path.open("rb") as file:
            import isal.igzip  # noqa: F401

            # The last four bytes are the unpacked size, if the file is whole and has one member.
            file.seek(-4, os.SEEK_END)
            size = int.from_bytes(file.read(), "little")
            if size in _SIZES and size < memory_limit() // 8:
                thread = Thread(target=self._unpack, args=(path, size), daemon=True)
                thread.start()
                self._thread = thread

    def take(self) -> Array | None:
        """All of the file's bytes, unpacked and with their checksum tested, or None."""
        if self._thread:
            self._thread.join()
        content, self._content = self._content, None
        return content

    def _unpack(self, path: Path, size: int) -> None:
        with suppress(Exception), open_gzip(path) as file:
            content = np.empty(size, np.uint8)
            if fill_from(file, content.data) == size and not file.read(1):
                self._content = content
