"""Zarr, version 3, as xarray writes it.

The metadata come last, and those of the group last of all: until then nothing opens the store.
"""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lacli.arrays import Array, Item
from lacli.errors import MachineError
from lacli.formats.sinks import disk
from lacli.formats.sinks.base import Compression, Contents, Sink
from lacli.formats.sinks.staging import Destination
from lacli.formats.sinks.variables import Variables, text_attributes
from lacli.formats.sinks.zarr_staging import METADATA, StagedStore
from lacli.formats.storage.zarr_library import require_library
from lacli.silence import warnings_ignored

if TYPE_CHECKING:
    from lacli.formats.sinks.zarr_chunks import Chunking


class ZarrSink(Sink):
    def __init__(
        self,
        destination: Destination,
        contents: Contents,
        compress: Compression | None,
        threads: int,
        *,
        adopts: bool = False,
    ) -> None:
        """One that `adopts` gets the arrays with the batch's axes from others, ready made."""
        super().__init__(destination.label, contents)
        require_library(f"{self.label} is written as Zarr")
        from lacli.formats.sinks.zarr_chunks import Chunking, ChunkWriter

        self._variables = Variables(contents)
        self.warnings = self._variables.warnings
        self._chunking = Chunking.of(contents.batch, contents.arrays, compress)
        #: The arrays without an item for each place in the batch, coordinates among them.
        self._unbatched = dict(contents.whole)
        #: Where the chunks of the other arrays lie, if a cluster has written them.
        self._adopted: Path | None = None
        with self._opening():
            self._staged = StagedStore(destination)
            self.push(self._staged)
            # The compressed size is not known. Deflate shrinks nothing beyond a thousandth.
            size = 0 if adopts else contents.nbytes() // (1000 if compress else 1)
            disk.check_room(self._staged.path, size, self.label)
            self._writer = ChunkWriter(self._staged.path, self._chunking, threads)
            self.callback(self._writer.close)
            for name in (*contents.every_array, *self._variables.coordinates):
                (self._staged.path / name).mkdir()
            for name in self._variables.coordinates:
                values = self._variables.values(name)
                self._unbatched[name] = Item(values.shape, values.dtype)
                self._writer.write_whole(name, values)

    def adopt(self, folder: Path, chunking: "Chunking") -> None:
        """Takes the synced chunks that others have written there, in a folder for each array."""
        for name, item in self.contents.arrays.items():
            sides = zip(self.contents.shape(name), chunking.chunks(item), strict=True)
            needed = prod(-(-extent // step) for extent, step in sides)
            with disk.writing(self.label), os.scandir(folder / name) as entries:
                found = sum(entry.name.partition(".")[0] == "c" for entry in entries)
            if found != needed:
                raise MachineError(
                    f"{folder / name} has only {found:,} of the {needed:,} chunks that the workers "
                    f"wrote; remove {folder}, and run the command again"
                )
        self._adopted, self._chunking = folder, chunking

    def boundary(self, position: int) -> int:
        return self._writer.boundary(position)

    def _write(self, start: int, arrays: Mapping[str, Array]) -> None:
        for name, items in arrays.items():
            if name in self.contents.whole:
                self._writer.write_whole(name, items[0, ...])
            elif name in self.contents.arrays and not self._adopted:
                self._writer.write(name, start, items)

    def _commit(self) -> None:
        from lacli.formats.sinks.zarr_chunks import write_file

        # xarray asks for consolidated metadata, and zarr-python warns that they are an extension.
        with warnings_ignored():
            documents = self._writer.runner.run(self._metadata)
        root, path = documents.pop(METADATA), self._staged.path
        for name in self.contents.arrays if self._adopted else ():
            self._move_in(name)
        for key, document in documents.items():
            (path / key).unlink(missing_ok=True)  # An interrupted commit may have left it.
            write_file(path / key, document, sync=bool(self._adopted))
        write_file(path / METADATA, root)
        self._staged.publish()

    def _move_in(self, name: str) -> None:
        assert self._adopted
        theirs, own = self._adopted / name, self._staged.path / name

        def give_back() -> None:
            """For --resume, unless it has been published."""
            with suppress(OSError):
                if not self._staged.is_renamed:
                    (own.parent / METADATA).unlink(missing_ok=True)
                    own.rename(theirs)

        own.rmdir()
        self.callback(give_back)
        theirs.rename(own)
        self._staged.synced.add(name)

    async def _metadata(self) -> dict[str, bytes]:
        from zarr.api.asynchronous import consolidate_metadata, create_group
        from zarr.storage import MemoryStore

        files: dict[str, Any] = {}
        store = MemoryStore(files)
        await create_group(store=store, zarr_format=3, attributes=text_attributes(self.contents))
        items = self._unbatched | self.contents.arrays
        for name, variable in (self._variables.coordinates | self._variables.arrays).items():
            await self._chunking.describe(
                store,
                name,
                items[name],
                batched=name in self.contents.arrays,
                dimension_names=variable.dimensions,
                attributes=_as_json(variable.attributes, items[name]),
            )
        await consolidate_metadata(store)
        return {key: content.to_bytes() for key, content in files.items()}


def _as_json(attributes: dict[str, Any], item: Item) -> dict[str, Any]:
    text = json.dumps(attributes, default=lambda x: x.tolist() if np.isrealobj(x) else str(x))
    found: dict[str, Any] = json.loads(text)
    if item.dtype.kind not in "iu" or not isinstance(found.get("_FillValue"), int):
        found.pop("_FillValue", None)  # xarray would fail on it.
    return found
