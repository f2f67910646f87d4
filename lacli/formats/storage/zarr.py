"""The chunks of a Zarr array, decoded by zarr-python on all cores."""

from collections.abc import Iterator
from functools import cache
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from zarr import AsyncArray
from zarr.buffer.cpu import NDBuffer
from zarr.storage import StorePath

from lacli.arrays import Array
from lacli.formats.faults import check_fits
from lacli.formats.storage.base import Storage
from lacli.formats.storage.boxes import Box, grown, views
from lacli.formats.storage.elements import place
from lacli.formats.storage.zarr_files import SurveyedStore, survey
from lacli.formats.storage.zarr_library import Runner

#: Small chunks are asked for together, up to these limits.
_PIECE_BYTES, _PIECE_CHUNKS = 1 << 20, 256
#: NumPy copies shorter rows several times faster if each is one element.
_SHORT_ROW_BYTES = 64
#: Shared by all arrays, since a pattern may open thousands.
_runner = cache(Runner)


def codec_names(document: dict[str, Any]) -> list[str]:
    """All that the metadata of an array name, in the order in which they encode."""

    def inside(node: Any) -> Iterator[str]:
        if isinstance(node, dict):
            # In version 3, an `id` among the options would choose another codec than the name.
            yield from (node[key] for key in ("name", "id") if isinstance(node.get(key), str))
            node = list(node.values())
        for each in node if isinstance(node, list) else ():
            yield from inside(each)

    lists = [document.get(key) for key in ("filters", "compressor", "codecs")]
    return [name.removeprefix("numcodecs.") for name in inside(lists)]


def open_array(folder: Path, document: dict[str, Any]) -> Any:
    """With these very metadata, whatever the folder may hold by now. Reads nothing."""
    return AsyncArray.from_dict(StorePath(SurveyedStore(folder, read_only=True)), document)


def surveyed(label: str, folder: Path, document: dict[str, Any]) -> Any:
    """The array, ready to be read. Refuses chunks that are too large, or plainly damaged."""
    array = open_array(folder, document)
    # The chunk as it is in the file, decoded, and in its place.
    size = 3 * prod(array.chunks) * array.dtype.itemsize
    check_fits(f"one chunk of {label}", size, "save it with smaller chunks")
    store, codecs = array.store, codec_names(document)
    store.label, store.survey = label, survey(label, folder, array)
    store.is_blosc = codecs[-1:] == ["blosc"] and not array.shards
    return array


def load_whole(array: Any) -> Array:
    return np.asarray(_runner(1).run(lambda: array.getitem(...)), array.dtype)


class ZarrChunks(Storage):
    """A chunk that is absent reads as the fill value."""

    def __init__(self, array: Any, codecs: list[str]) -> None:
        chunks = tuple(step or 1 for step in array.chunks)
        super().__init__(array.shape, array.dtype, chunks)
        self._array = array
        size = min(_PIECE_BYTES // self.dtype.itemsize, _PIECE_CHUNKS * prod(chunks))
        self._piece = grown(chunks, self.shape, size)
        self.state = array.store.survey.size, array.store.survey.modified_ns
        shards = [f"shards {array.shards}"] if array.shards else []
        named = [name for name in codecs if name not in ("bytes", "sharding_indexed")]
        self.description = ", ".join([f"chunks {array.chunks}", *shards, *dict.fromkeys(named)])

    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        _runner(threads).map(self._read_piece, views(box, self._piece, out))

    async def _read_piece(self, task: tuple[Box, Array]) -> None:
        piece, target = task
        alike = target.ndim and target.dtype == self._array.dtype
        if alike and target.flags.c_contiguous:
            into = NDBuffer(target)  # type: ignore[arg-type]
            await self._array.get_orthogonal_selection(piece, out=into)
            return
        values = np.asarray(await self._array.getitem(piece))
        # Left to itself, zarr-python cuts the matrices too, into pieces such as 2×2.
        in_rows = alike and target.strides[-1] == values.strides[-1] == target.itemsize
        if in_rows and 0 < (row := target.shape[-1] * target.itemsize) < _SHORT_ROW_BYTES:
            target, values = target.view(f"V{row}"), values.view(f"V{row}")
        place(target, values)
