"""An HDF5 result whose datasets are virtual: they point at the shards, and copy nothing."""

import io
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lacli.arrays import Array, Item, Shape
from lacli.errors import InputError
from lacli.formats.provenance import fingerprint
from lacli.formats.sinks.base import Contents, Sink
from lacli.formats.sinks.hdf5 import is_result, root_attributes, stored_dtype, stored_items
from lacli.formats.sinks.interrupts import signals_deferred
from lacli.formats.sinks.shard_folders import replacing_shards
from lacli.formats.sinks.staging import Destination, StagedFile
from lacli.formats.storage.hdf5 import open_file
from lacli.formats.storage.hdf5_parts import FINGERPRINTS

#: What other programs read in the place of a missing shard. Zero would pass for success in `info`.
_FILL = {"b": False, "i": -1, "f": np.nan, "c": complex(np.nan, np.nan)}


class VirtualSink(Sink):
    """`shards` are HDF5 results with their batch shapes, in the order of the first batch axis."""

    def __init__(
        self, destination: Destination, contents: Contents, shards: Sequence[tuple[Path, Shape]]
    ) -> None:
        super().__init__(destination.label, contents)
        self._shards = [(path, batch) for path, batch in shards if 0 not in batch]
        self._whole: dict[str, Array] = {}
        with self._opening():
            self._staged = self.enter_context(StagedFile(destination, is_result))

    def _write(self, start: int, arrays: Mapping[str, Array]) -> None:
        """The shards hold the items already."""
        self._whole |= {
            name: x[0, ...] for name, x in arrays.items() if name in self.contents.whole
        }

    def _commit(self) -> None:
        image = io.BytesIO()
        links = [self._link(path) for path, _ in self._shards]
        marks = np.array([_fingerprint_of(path) for path, _ in self._shards], np.uint32)
        with signals_deferred(), h5py.File(image, "w", libver=("v110", "v110")) as file:
            file.attrs.update(root_attributes(self.contents))
            for name, item in stored_items(self.contents).items():
                if name in self._whole:
                    data = (
                        self._whole[name].mT
                        if self.contents.is_transposed(name)
                        else self._whole[name]
                    )
                    file.create_dataset(
                        name, data=data.copy().view(stored_dtype(item)), track_times=False
                    )
                    continue
                shape = self.contents.batch + item.shape
                mapping = None if 0 in shape else self._mapping(name, item, links)
                dataset = file.create_dataset(
                    name, shape, stored_dtype(item), dcpl=mapping, track_times=False
                )
                if mapping:
                    dataset.attrs[FINGERPRINTS] = marks
        with signals_deferred(), replacing_shards(self._staged):
            self._staged.publish_bytes(image.getvalue())

    def _mapping(self, name: str, item: Item, links: Sequence[bytes]) -> Any:
        properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        fill = np.array([_FILL[item.dtype.kind]], item.dtype)
        properties.set_fill_value(fill.view(stored_dtype(item)))
        region = h5py.h5s.create_simple(self.contents.batch + item.shape)
        row = 0
        for (_, batch), link in zip(self._shards, links, strict=True):
            shape = batch + item.shape
            if batch:
                zeros = (0,) * (len(shape) - 1)
                region.select_hyperslab((row, *zeros), (1,) * len(shape), block=shape)
                row += batch[0]
            properties.set_virtual(region, link, name.encode(), h5py.h5s.create_simple(shape))
        return properties

    def _link(self, shard: Path) -> bytes:
        """HDF5 counts a relative name from the virtual file's folder, and expands % in it."""
        name = os.path.relpath(shard.resolve(), self._staged.target.parent)
        try:
            return name.replace("%", "%%").encode()
        except UnicodeEncodeError:
            raise InputError(f"--virtual needs names in UTF-8; rename {name!r}") from None


def _fingerprint_of(path: Path) -> int:
    with open_file(str(path), path) as file:
        return fingerprint(file.attrs)
