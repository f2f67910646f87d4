"""Joins shards into the result that a single run would have written."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from lacli.arrays import CODE_ARRAYS, Array
from lacli.errors import InputError
from lacli.formats import Stack, open_result
from lacli.formats.labels import Labels
from lacli.formats.sinks import PLAIN_KINDS, TABLE_KINDS, Compression, Sink, open_sink, output_kind
from lacli.operations import Caveats
from lacli.pipeline.crew import Crew, ignore
from lacli.pipeline.one_step import recorded_formula
from lacli.pipeline.outcome import Outcome
from lacli.pipeline.recorded import reopen_inputs
from lacli.pipeline.run import close_ledger
from lacli.pipeline.shards import Shard, in_order, joined_labels

_BLOCK_BYTES = 8 << 20
#: One block is read while another is written.
_SLOTS = 2


class Merge:
    """Shards that fit together."""

    def __init__(
        self, labels: Sequence[str], arrange: Callable[[list[Shard]], list[Shard]] = in_order
    ) -> None:
        """`arrange` checks the shards, and puts them in order."""
        self.shards = arrange([Shard.at(label) for label in labels])
        first = self.shards[0]
        #: The batch axes of the result.
        self.batch = first.batch and (sum(s.batch[0] for s in self.shards), *first.batch[1:])
        self.count = prod(self.batch)
        made = [shard.provenance for shard in self.shards]
        self.provenance = replace(
            first.provenance.unsharded(),
            device=joined_devices({each.device for each in made}),
            host_steps=tuple(sorted({step for each in made for step in each.host_steps})),
            caveats=Caveats(),
        )
        #: The program of a formula; none for a command.
        self.formula = formula = recorded_formula(self.provenance)
        self._ledger = formula and formula.open_ledger(self.batch, None, shard=False)
        self.warnings = []
        if any(origin.modified_ns is None for origin in self.provenance.inputs):
            self.warnings.append("the shards were read from pipes, which may have held other data")
        if "," in self.provenance.device:
            self.warnings.append(
                f"the shards were computed on {self.provenance.device}, which round differently"
            )

    def open_output(
        self,
        output: str,
        *,
        virtual: bool,
        compress: Compression | None,
        protected: Sequence[Path] = (),
        **options: Any,
    ) -> Sink:
        """The keywords but `virtual` are those of `open_sink`."""
        if virtual:
            check_virtual_output(output)
            if compress:
                raise InputError("--virtual copies nothing; give --compress to the shards instead")
        protected = [*protected, *(path for shard in self.shards for path in shard.paths)]
        recorded = [*self.provenance.inputs, *filter(None, [self.provenance.mask])]
        # The path of a literal is its text, and may be too long for the system to look for.
        protected += [Path(x.path) for x in recorded if os.path.exists(x.path)]
        options.setdefault("masked", self.provenance.mask is not None)
        with ExitStack() as resources:
            kind = output_kind(output, options.get("format"))
            if "labels" not in options and kind not in PLAIN_KINDS:
                options["labels"] = self._labels(kind, resources)
            sink = open_sink(
                output,
                self.batch,
                self.shards[0].arrays,
                self.provenance,
                protected=protected,
                compress=compress,
                column_major=self.provenance.reading.layout.column_major,
                whole=self._ledger.arrays if self._ledger else None,
                kept_axes=self.formula.kept_axes(self.batch) if self.formula else None,
                shards=[(_hdf5_path(s), s.batch) for s in self.shards] if virtual else None,
                **options,
            )
            sink.push(resources.pop_all())
        return sink

    def _labels(self, kind: str, resources: ExitStack) -> Labels:
        """Those of the inputs if they are at hand, and else what the shards have kept of them."""
        inputs = reopen_inputs(self.provenance, resources)
        if inputs and inputs.batch == self.batch:
            return inputs.labels
        if self.provenance.reading.layout.carry and kind in TABLE_KINDS:
            raise InputError(
                f"the columns of --carry come from {self.provenance.inputs[0].spec}, which is gone "
                "or has changed; put it back, or merge to an output that is no table"
            )
        labels = joined_labels(self.shards)
        if not (any(labels.dimensions) or labels.grid):
            self.warnings.append(
                "an input is gone or has changed, so the result does without any dimension "
                "names, coordinates or affine that it had"
            )
        return labels

    def copy(
        self,
        sink: Sink,
        *,
        only_info: bool,
        advance: Callable[[int], None] = ignore,
        watch: Callable[[], None] = ignore,
    ) -> Outcome:
        """Streams the shards into the sink, and counts their codes."""
        outcome = Outcome()

        def write(start: int, arrays: Mapping[str, Array]) -> None:
            sink.write(outcome.matrices + start, arrays)
            advance(len(arrays["info"]))

        for shard in self.shards:
            outcome.extend(stream(shard, write, watch, only_info))
        return outcome

    def conclude(self, sink: Sink, outcome: Outcome) -> None:
        """Joins what the shards of a formula have gathered, and writes the arrays made of that."""
        if not (self.formula and self._ledger):
            return
        row = 0
        for shard in self.shards:
            with open_result(shard.label) as stored:
                arrays = {}
                for name, item in self.formula.whole_outputs(shard.batch, shard=True).items():
                    stack = stored.arrays.get(name)
                    if stack is None or (stack.shape, stack.dtype) != item:
                        raise InputError(
                            f"{shard.label} lacks {name}, which a shard of this formula holds; "
                            "compute it again with --shard I/N"
                        )
                    arrays[name] = stack.items((), 0, 1)[0, ...]
            self._ledger.absorb(row, shard.batch, arrays)
            row += shard.batch[0] if shard.batch else 0
        close_ledger(self._ledger, sink, outcome)


def check_virtual_output(output: str) -> None:
    if output_kind(output) != "hdf5":
        raise InputError("--virtual needs an HDF5 output; end OUTPUT in .h5")


def stream(
    shard: Shard,
    write: Callable[[int, Mapping[str, Array]], None],
    watch: Callable[[], None],
    only_info: bool,
) -> Outcome:
    """Gives `write` the start and the arrays of each block of the shard, and counts its codes."""
    outcome = Outcome(caveats=Caveats(*shard.provenance.caveats))
    count = prod(shard.batch)
    items = {name: x for name, x in shard.arrays.items() if name in CODE_ARRAYS or not only_info}
    size = max(1, min(count, _BLOCK_BYTES // sum(item.nbytes for item in items.values())))
    crew = Crew(range(0, count, size))

    def work(stacks: Mapping[str, Stack]) -> None:
        buffers = {name: np.empty((size, *item.shape), item.dtype) for name, item in items.items()}
        for number, start in crew.tasks():
            arrays = {name: buffer[: count - start] for name, buffer in buffers.items()}
            with crew.stage("read", number):
                for name, array in arrays.items():
                    stacks[name].read(start, array)
            with crew.stage("write", number):
                write(start, arrays)
                outcome.add(arrays)

    with open_result(shard.label) as stored:
        if Shard.of(stored) != shard:
            raise InputError(f"{shard.label} was replaced meanwhile; merge once all are done")
        crew.run(lambda: work(stored.arrays), _SLOTS, ignore, piped=False, watch=watch)
        for name in items:
            stored.arrays[name].finish()
    return outcome


def joined_devices(devices: set[str]) -> str:
    """Several GPUs are just `cuda`."""
    if len(devices) > 1:
        devices = {device.partition(":")[0] for device in devices}
    return ", ".join(sorted(devices))


def _hdf5_path(shard: Shard) -> Path:
    import h5py

    if not h5py.is_hdf5(shard.label):
        raise InputError(
            f"--virtual needs shards in HDF5, and {shard.label} is not; leave out --virtual"
        )
    return Path(shard.label)
