"""HDF5: one dataset per array. The one kind of output that can be compressed or resumed.

h5py lays the file out. Uncompressed data are then written at their offsets, outside its lock.
"""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lacli.arrays import CODE_ARRAYS, Array, Item, Shape
from lacli.errors import InputError
from lacli.formats.provenance import FORMAT, Provenance, parsed
from lacli.formats.sinks import disk
from lacli.formats.sinks.base import Checkpoint, Compression, Contents, Sink
from lacli.formats.sinks.checkpoints import Record
from lacli.formats.sinks.interrupts import signals_deferred
from lacli.formats.sinks.journal import JournaledFile
from lacli.formats.sinks.shard_folders import replacing_shards
from lacli.formats.sinks.staging import Destination, StagedFile
from lacli.formats.storage.boxes import cells, run_cell, whole

_MOST_AXES = 32
_INFO_BLOCK = 1 << 18
_FILE_OPTIONS = {
    "libver": ("earliest", "v110"),  # HDF5 1.10 tools read the file
    "rdcc_nbytes": 0,  # chunks are written whole
}


class Hdf5Sink(Sink):
    def __init__(
        self,
        destination: Destination,
        contents: Contents,
        compress: Compression | None,
        resume: bool,
        threads: int,
    ) -> None:
        super().__init__(destination.label, contents)
        self._items = stored_items(contents)
        if any(len(contents.shape(name)) > _MOST_AXES for name in self._items):
            raise InputError(f"HDF5 holds at most {_MOST_AXES} axes; write to .npz or a folder")
        self._chunking = None
        self._inherited = resume
        with self._opening():
            if compress and contents.nbytes(*contents.arrays):
                from lacli.formats.sinks.chunks import ChunkWriter

                items = {name: self._items[name] for name in contents.arrays}
                self._chunking = ChunkWriter(compress, contents.batch, items, threads)
                self.callback(self._chunking.close)
            self._staged = self.enter_context(StagedFile(destination, is_result, reuse=resume))
            self.push(self._leave)
            if not (resume and self._reopen()):
                self._create()
            self._writers = {name: self._writer(name) for name in self._items}

    def boundary(self, position: int) -> int:
        return self._chunking.boundary(position) if self._chunking else position

    def checkpoint(self, reached: Checkpoint) -> None:
        # Chunks change the file's index, which a power cut must not find half written.
        durable = self._chunking is not None
        with disk.writing(self.label):
            disk.confirm_writes(self._staged.descriptor)
            if not durable and self._record.sync_is_due():
                self._sync()
                durable = True
            self._record.update(reached, synced=durable)
            self._file.flush()
            self._journal.settle(durable=durable)
        self._staged.resumable = True

    def resumed_codes(self) -> Iterator[dict[str, Array]]:
        batch, start = self.contents.batch, 0
        names = [name for name in CODE_ARRAYS if name in self._items]
        boxes = cells(whole(batch), run_cell(batch, _INFO_BLOCK))
        while start < self.resumed.matrices:
            box, left = next(boxes), self.resumed.matrices - start
            with signals_deferred():
                codes = {name: np.ravel(self._file[name][box])[:left] for name in names}
            if self._info_copy:
                self._info_copy.write(start, codes)
            yield codes
            start += len(codes["info"])

    def _write(self, start: int, arrays: Mapping[str, Array]) -> None:
        for name, write in self._writers.items():
            if name in arrays:
                write(start, arrays[name].mT if self.contents.is_transposed(name) else arrays[name])
        self._journal.raise_failure()

    def _commit(self) -> None:
        # The long wait for the disk comes while the file can still be resumed.
        disk.confirm_writes(self._staged.descriptor)
        if self._staged.replaces() or self._staged.durable:
            self._sync()
        with signals_deferred(), replacing_shards(self._staged):
            for key, value in root_attributes(self.contents).items():
                if key not in self._file.attrs:
                    self._file.attrs[key] = value
            self._record.remove()
            self._file.close()
            self._journal.settle(durable=self._chunking is not None and self._staged.resumable)
            self._staged.resumable = False
            self._staged.publish()

    def _sync(self) -> None:
        try:
            disk.sync(self._staged.descriptor)
        except OSError:
            # The system drops what it could not write, and says so only once. That may lie before
            # the last checkpoint, unless each one was synced.
            self._staged.resumable &= self._chunking is not None
            raise

    def _leave(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """A file with a checkpoint stays for --resume, unless this run's input proved bad."""
        if isinstance(error, InputError):
            self._staged.resumable &= self._inherited
        elif error is not None and self._staged.resumable:
            error.add_note("add --resume to continue")

    def _open(self, mode: str) -> None:
        journal = JournaledFile(self._staged.descriptor)
        self._file, self._journal = h5py.File(journal, mode, **_FILE_OPTIONS), journal
        self.callback(self._file.close)
        self.callback(journal.freeze)
        self._record = Record(self._file)

    def _create(self) -> None:
        self._staged.resumable = self._inherited = False
        if os.fstat(self._staged.descriptor).st_size:
            os.ftruncate(self._staged.descriptor, 0)
        # The compressed size is not known. Deflate shrinks nothing beyond a thousandth.
        size = self.contents.nbytes() // (1000 if self._chunking else 1)
        disk.check_room(self._staged.path, size, self.label)
        self._lay_out()
        size = self.contents.state_size
        self._record.update(
            Checkpoint(state=np.zeros(size, np.int64) if size else None), synced=True
        )
        self._file.flush()
        self._journal.settle()
        disk.reserve(self._staged.descriptor, self._journal.size)

    def _lay_out(self) -> None:
        self._open("w")
        self._file.attrs.update(root_attributes(self.contents))
        for name, item in self._items.items():
            shape = stored_shape(self.contents, name)
            layout = self._keywords(name) or {"dcpl": _allocated_at_once()}
            dtype = stored_dtype(item)
            dataset = self._file.create_dataset(name, shape, dtype, track_times=False, **layout)
            if not shape:
                # h5py drops the creation properties of a scalar; only a write gives it storage.
                dataset[()] = np.zeros((), dtype)

    def _reopen(self) -> bool:
        """Takes up the file that an interrupted run left. False if there is nothing to continue."""
        try:
            self._open("r+")
        except (OSError, KeyError):
            return False
        if not self._record.latest.matrices:
            self._journal.freeze()
            self._file.close()
            return False
        if difference := self._difference():
            raise InputError(
                f"cannot resume {self.label}: {difference} from the interrupted run; "
                "repeat that run's command, or leave out --resume to start afresh"
            )
        self.resumed = self._record.latest
        return True

    def _difference(self) -> str | None:
        earlier, own = Provenance.recorded(parsed(self._file.attrs)), self.contents.provenance
        if earlier is None or own is None:
            return "the command differs"
        if difference := earlier.difference(own):
            return difference.brief
        for name in self._items:
            dataset, asked = self._file[name], self._keywords(name)
            stored = dataset.chunks, dataset.compression == "gzip"
            if stored != (asked.get("chunks"), asked.get("compression") == "gzip"):
                return "--compress differs"
        return None

    def _keywords(self, name: str) -> dict[str, Any]:
        chunking = None if name in self.contents.whole else self._chunking
        return chunking.keywords(self._items[name]) if chunking else {}

    def _writer(self, name: str) -> Callable[[int, Array], None]:
        dataset, item = self._file[name], self._items[name]
        if self._chunking and dataset.chunks:
            return partial(self._chunking.write, dataset)
        descriptor = self._staged.descriptor
        offset = dataset.id.get_offset() if dataset.size else 0
        return lambda start, items: disk.write_at(descriptor, items, offset + start * item.nbytes)


def stored_items(contents: Contents) -> dict[str, Item]:
    return {
        name: item._replace(shape=(*item.shape[:-2], item.shape[-1], item.shape[-2]))
        if contents.is_transposed(name)
        else item
        for name, item in contents.every_array.items()
    }


def stored_shape(contents: Contents, name: str) -> Shape:
    shape = contents.shape(name)
    return (*shape[:-2], shape[-1], shape[-2]) if contents.is_transposed(name) else shape


def root_attributes(contents: Contents) -> dict[str, str | int]:
    return {
        key: value if isinstance(value, str | int) else json.dumps(value)
        for key, value in contents.attributes.items()
    }


def is_result(path: Path) -> bool:
    # Through a Python file, HDF5 takes no lock and minds none.
    try:
        with signals_deferred(), path.open("rb") as stream, h5py.File(stream) as file:
            return FORMAT in file.attrs
    except (OSError, KeyError):
        return False


def _allocated_at_once() -> h5py.h5p.PropDCID:
    """A dataset so created has its offset from the start, and HDF5 writes nothing there."""
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    properties.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
    return properties


def stored_dtype(item: Item) -> np.dtype[Any]:
    """Complex is the {r, i} compound, whatever h5py comes to prefer."""
    if item.dtype.kind != "c":
        return item.dtype
    part = np.finfo(item.dtype).dtype
    return np.dtype([("r", part), ("i", part)])
