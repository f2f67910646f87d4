"""NPY: one array in a file or on standard output, or several in a folder."""

import json
import os
import struct
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from lacli.arrays import CODE_ARRAYS, Array
from lacli.errors import InputError
from lacli.formats.provenance import ATTRIBUTES_FILE, INTERNAL
from lacli.formats.sinks import disk
from lacli.formats.sinks.base import Contents, Sink
from lacli.formats.sinks.staging import Destination, StagedFile, StagedFolder
from lacli.formats.storage.raw import widen_pipe

_MAGIC = b"\x93NUMPY\x01\x00"
#: NPY has no room for attributes. These spaces, which no reader minds, mark a file as a result.
_RESULT_MARK = "),    }"


def header(contents: Contents, name: str) -> bytes:
    item, shape = contents.every_array[name], tuple(map(int, contents.shape(name)))
    text = f"{{'descr': '{item.dtype.str}', 'fortran_order': False, 'shape': {shape}, }}"
    if contents.provenance:
        text = text.replace("), }", _RESULT_MARK)
    # The data start at a multiple of 64 bytes.
    text += " " * (-(len(_MAGIC) + 2 + len(text) + 1) % 64) + "\n"
    return _MAGIC + struct.pack("<H", len(text)) + text.encode()


class _ArrayFiles(Sink):
    """Each array in a file of its own."""

    def __init__(self, label: str, contents: Contents) -> None:
        super().__init__(label, contents)
        #: The descriptor and the header of each.
        self._files: dict[str, tuple[int, bytes]] = {}

    def _add(self, name: str, descriptor: int) -> None:
        self._files[name] = descriptor, (beginning := header(self.contents, name))
        disk.reserve(descriptor, len(beginning) + self.contents.nbytes(name))

    def _write(self, start: int, arrays: Mapping[str, Array]) -> None:
        for name, (descriptor, beginning) in self._files.items():
            if name in arrays:
                offset = len(beginning) + start * self.contents.every_array[name].nbytes
                disk.write_at(descriptor, arrays[name], offset)

    def _finish(self) -> None:
        """The headers come last, so that nothing loads half an array. Each is written once."""
        while self._files:
            descriptor, beginning = self._files.popitem()[1]
            disk.write_at(descriptor, beginning, 0)


class NpySink(_ArrayFiles):
    def __init__(self, destination: Destination, contents: Contents) -> None:
        super().__init__(destination.label, contents)
        name = single_array(contents, self.label)
        with self._opening():
            self._staged = self.enter_context(StagedFile(destination, _is_result))
            disk.check_room(self._staged.path, contents.nbytes(name), self.label)
            self._add(name, self._staged.descriptor)

    def _prepare(self) -> None:
        self._finish()
        self._staged.seal()

    def _commit(self) -> None:
        self._finish()
        self._staged.publish()


class FolderSink(_ArrayFiles):
    def __init__(self, destination: Destination, contents: Contents) -> None:
        super().__init__(destination.label, contents)
        with self._opening():
            staged = StagedFolder(destination, is_result_folder, self._members)
            self._staged = self.enter_context(staged)
            disk.check_room(staged.path, contents.nbytes(), self.label)
            self._unclosed: list[int] = []
            self.callback(self._abandon)
            for name in contents.every_array:
                path = staged.path / f"{name}.npy"
                self._unclosed.append(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666))
                self._add(name, self._unclosed[-1])

    def _abandon(self) -> None:
        for descriptor in self._unclosed:
            with suppress(OSError):
                os.close(descriptor)

    def _members(self, folder: Path) -> set[str]:
        listed = listed_arrays(folder)
        names = {f"{name}.npy" for name in listed or self.contents.every_array}
        return names | {ATTRIBUTES_FILE} if listed else names

    def _commit(self) -> None:
        self._finish()
        while self._unclosed:
            os.close(self._unclosed.pop())  # where NFS reports a full quota
        if self.contents.provenance:
            text = self.contents.json(arrays=list(self.contents.every_array))
            (self._staged.path / ATTRIBUTES_FILE).write_text(text)
        self._staged.publish()


class StdoutSink(Sink):
    """What has gone down a pipe cannot be taken back, but its reader sees a stream cut short."""

    def __init__(self, contents: Contents) -> None:
        super().__init__("standard output", contents)
        self._name = single_array(contents, self.label)
        if sys.stdout.isatty():
            raise InputError("- writes binary NPY, and this is a terminal; redirect or pipe it")
        self._descriptor = sys.stdout.fileno()
        self._unsent_header = header(contents, self._name)
        widen_pipe(sys.stdout)

    def _write(self, start: int, arrays: Mapping[str, Array]) -> None:
        if self._name in arrays:
            self._send(arrays[self._name])

    def _commit(self) -> None:
        self._send(b"")
        disk.confirm_writes(self._descriptor)  # The shell may have redirected it to a file on NFS.

    def _send(self, data: Array | bytes) -> None:
        for rest in map(disk.as_bytes, (self._unsent_header, data)):
            while rest:
                rest = rest[os.write(self._descriptor, rest) :]
        self._unsent_header = b""


def single_array(contents: Contents, label: str, elsewhere: str = ".h5, .npz or a folder") -> str:
    names = [name for name in contents.every_array if name not in CODE_ARRAYS]
    if not names:
        only = contents.provenance.options.get("only") if contents.provenance else None
        names = [name for name in contents.arrays if name in (only or ())] or ["info"]
    if any(name.startswith(INTERNAL) for name in names):
        raise InputError(f"{label} cannot hold a shard of a formula; write {elsewhere}")
    if len(names) > 1:
        raise InputError(
            f"{label} takes one array; pick it with --only (one of {', '.join(names)}), "
            f"or write to {elsewhere}"
        )
    return names[0]


def _is_result(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(1024)
    return start.startswith(_MAGIC) and _RESULT_MARK.encode() in start.partition(b"}")[0] + b"}"


def listed_arrays(folder: Path) -> list[str]:
    """The arrays of the result in a folder; none if it is not one."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        return list(json.loads((folder / ATTRIBUTES_FILE).read_bytes())["arrays"])
    return []


def is_result_folder(folder: Path) -> bool:
    return bool(listed_arrays(folder)) or not any(folder.iterdir())
