"""A Zarr output whose chunks the workers write themselves.

The shards are cut at the edges of chunks. What a shard leaves in its own file is only a record that
it is done: its codes, and what a formula has gathered. The client then moves the chunks into the
output, by renaming their folders, and adds the coordinates and the metadata.
"""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from lacli.arrays import CODE_ARRAYS, Array, Shape
from lacli.errors import InputError, MachineError
from lacli.formats import Provenance
from lacli.formats.reading import shard_rows
from lacli.formats.sinks import Compression, Sink, disk, open_sink
from lacli.formats.sinks.base import Contents
from lacli.formats.sinks.interrupts import signals_deferred
from lacli.formats.sinks.staging import Destination
from lacli.formats.sinks.zarr import ZarrSink
from lacli.pipeline import Inputs, Outcome, Request
from lacli.pipeline.merge import Merge

if TYPE_CHECKING:
    from lacli.formats.sinks.zarr_chunks import Chunking


class Store(NamedTuple):
    """What the client and the workers agree on."""

    #: That of the shards. The chunks lie in it, in a folder for each array.
    folder: Path
    batch: Shape
    #: That of the chunks, along the batch.
    cell: Shape
    compress: Compression | None
    shards: int
    #: Where the selection begins in the first batch axis of the inputs.
    first_row: int

    @property
    def arrays(self) -> Path:
        return self.folder / "arrays"

    @property
    def chunking(self) -> "Chunking":
        from lacli.formats.sinks.zarr_chunks import Chunking

        return Chunking(self.batch, self.cell, self.compress)

    def rows(self, shard: int) -> range:
        """Those of the result."""
        (extent, *_), (step, *_) = self.batch or (1,), self.cell or (1,)
        edges = shard_rows(range(0, extent, step), (shard, self.shards))
        return range(edges.start, min(edges.stop, extent))

    def create(self, names: Sequence[str]) -> None:
        with disk.writing(str(self.arrays)):
            for name in names:
                (self.arrays / name).mkdir(parents=True)
            disk.sync_names(self.arrays)
            disk.sync_names(self.folder)

    def is_there(self, names: Sequence[str]) -> bool:
        """Not so if a client was killed while it moved the chunks."""
        return all((self.arrays / name).is_dir() for name in names)

    def open_shard(
        self, request: Request, inputs: Inputs, provenance: Provenance, **options: Any
    ) -> Sink:
        """In the place of `sink_of`, for a request that selects the rows of one shard."""
        owner: ExitStack = options["owner"]
        return owner.enter_context(
            _ShardSink(self, request, inputs, provenance, options["threads"])
        )


def cut(inputs: Inputs, shards: int) -> tuple[Shape, int]:
    """A cell so short that there can be about this many shards, and how many there will be."""
    from lacli.formats.sinks.zarr_chunks import Chunking

    cell = Chunking.of(inputs.batch, inputs.program.outputs, None).cell
    if not inputs.batch or not (rows := inputs.batch[0]):
        return cell, 1
    # The same number of chunks for each shard, so that none takes twice as long as another.
    each = -(-rows // (shards * cell[0]))
    step = -(-rows // (shards * each))
    return (step, *cell[1:]), min(shards, -(-rows // step))


class _ShardSink(Sink):
    def __init__(
        self, store: Store, request: Request, inputs: Inputs, provenance: Provenance, threads: int
    ) -> None:
        from lacli.formats.sinks.zarr_chunks import ChunkWriter

        outputs = inputs.program.outputs
        super().__init__(str(store.arrays), Contents(inputs.batch, outputs, provenance))
        self._store = store
        #: The flat position of its first item in the result.
        self._offset = inputs.offset - store.first_row * prod(inputs.batch[1:])
        with self._opening():
            # First, since its lock keeps out an earlier attempt at this shard.
            self._record = open_sink(
                request.output,
                inputs.batch,
                {name: item for name, item in outputs.items() if name in CODE_ARRAYS},
                provenance,
                owner=self,
                whole=inputs.program.whole_outputs(inputs.batch, shard=True),
                durable=True,
            )
            self._writer = ChunkWriter(store.arrays, store.chunking, threads, store.folder)
            self.callback(self._writer.close)

    def boundary(self, position: int) -> int:
        return self._writer.boundary(self._offset + position) - self._offset

    def write_whole(self, arrays: Mapping[str, Array]) -> None:
        self._record.write_whole(arrays)

    def _write(self, start: int, arrays: Mapping[str, Array]) -> None:
        self._record.write(start, arrays)
        for name in self.contents.arrays:
            self._writer.write(name, self._offset + start, arrays[name])

    def _commit(self) -> None:
        for name in self.contents.arrays:
            disk.sync_names(self._store.arrays / name)
        assert self.contents.provenance
        self._record.amend(self.contents.provenance)
        self._record.commit()


def open_output(
    request: Request,
    inputs: Inputs,
    provenance: Provenance,
    resources: ExitStack,
    store: Store | None = None,
) -> Sink:
    """The sink that takes over the chunks of `store`. Without one, it is only to be tried."""
    program, protected = inputs.program, tuple(inputs.paths)
    contents = Contents(
        inputs.batch,
        program.outputs,
        provenance,
        whole=program.whole_outputs(inputs.batch, shard=False),
        labels=inputs.labels,
        masked=request.mask is not None,
        kept_axes=program.kept_axes(inputs.batch),
    )
    destination = Destination(request.output, request.force, protected, durable=True)
    with signals_deferred():
        sink = ZarrSink(destination, contents, request.compress, 1, adopts=True)
        resources.enter_context(sink)
    if store:
        sink.adopt(store.arrays, store.chunking)
    if request.info is not None:
        codes = {"info": program.outputs["info"]}
        rules: dict[str, Any] = {"force": request.force, "protected": protected, "durable": True}
        with signals_deferred():
            sink.copy_info_to(open_sink(request.info, inputs.batch, codes, provenance, **rules))
    return sink


def finish(
    request: Request, inputs: Inputs, provenance: Provenance, store: Store, records: Sequence[Path]
) -> tuple[list[str], Outcome]:
    """Makes the output appear. Returns what `worker.join` does."""
    os.listdir(store.folder)  # NFS would remember for a while that the records were absent.
    whole = Merge([str(path) for path in records], arrange=list)
    made = whole.provenance
    provenance = replace(provenance, device=made.device, host_steps=made.host_steps)
    with ExitStack() as resources:
        try:
            sink = open_output(request, inputs, provenance, resources, store)
        except InputError as error:
            # It has been tried before. The chunks stay for --resume.
            raise MachineError(str(error)) from None
        if request.info is not None:
            whole.copy(sink, only_info=True)
        whole.conclude(sink, outcome := Outcome())
        sink.commit()
    return list(made.host_steps), outcome
