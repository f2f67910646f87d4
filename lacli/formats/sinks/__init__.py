"""Writing stacks. A file or folder appears whole or not at all."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from lacli.arrays import Item, Shape
from lacli.errors import InputError
from lacli.formats.provenance import Provenance
from lacli.formats.sinks.base import Checkpoint, Compression, Contents, Sink
from lacli.formats.sinks.npy import FolderSink, NpySink, StdoutSink
from lacli.formats.sinks.staging import Destination

__all__ = ["Checkpoint", "Compression", "Sink", "open_sink", "output_kind"]


def output_kind(output: str) -> str:
    """One of hdf5, npz, npy, folder and stdout, as the spelling of OUTPUT decides."""
    if output == "-":
        return "stdout"
    if output.endswith("/"):
        return "folder"
    suffixes = {".h5": "hdf5", ".hdf5": "hdf5", ".npz": "npz", ".npy": "npy"}
    for suffix, kind in suffixes.items():
        if output.lower().endswith(suffix):
            return kind
    raise InputError(
        f"cannot tell what to write to {output}: end OUTPUT in .h5, .hdf5, .npz or .npy, "
        "or in / for a folder, or give - for standard output"
    )


def open_sink(
    output: str,
    batch: Shape,
    arrays: dict[str, Item],
    provenance: Provenance | None,
    *,
    info: str | None = None,
    force: bool = False,
    protected: Iterable[Path] = (),
    compress: Compression | None = None,
    column_major: bool = False,
    resume: bool = False,
    threads: int = 1,
    durable: bool = False,
    shards: Sequence[tuple[Path, Shape]] | None = None,
    whole: dict[str, Item] | None = None,
    state_size: int = 0,
) -> Sink:
    """The sink for OUTPUT. Refuses at once what it could not write, or may not replace.

    `arrays` is all that will be written, `info` included; without a `provenance` it is plain data.
    The file `info` gets a copy of the codes. The `protected` files are never replaced, and
    `threads` compress. A `durable` output is on the disk when it appears. With `shards`, an HDF5
    output only points at those. `whole` and `state_size` are those of `Contents`.
    """
    kind = output_kind(output)
    if kind != "hdf5":
        for option, given in (("--compress", compress), ("--resume", resume)):
            if given:
                raise InputError(f"{option} needs an HDF5 output; end OUTPUT in .h5")
    contents = Contents(
        batch, arrays, provenance, column_major and kind == "hdf5", whole or {}, state_size
    )
    destination = Destination(output, force, tuple(protected), durable)
    with ExitStack() as opened:
        # First, so that a refusal of --info leaves an interrupted run's file alone.
        if info is not None:
            codes = Contents(batch, {"info": arrays["info"]}, provenance)
            copy = opened.enter_context(NpySink(destination._replace(label=info), codes))
        sink: Sink
        if shards is not None:
            from lacli.formats.sinks.virtual import VirtualSink

            sink = VirtualSink(destination, contents, shards)
        elif kind == "hdf5":
            from lacli.formats.sinks.hdf5 import Hdf5Sink

            sink = Hdf5Sink(destination, contents, compress, resume, threads)
        elif kind == "npz":
            from lacli.formats.sinks.npz import NpzSink

            sink = NpzSink(destination, contents)
        elif kind == "stdout":
            sink = StdoutSink(contents)
        else:
            sink = (FolderSink if kind == "folder" else NpySink)(destination, contents)
        if info is not None:
            sink.copy_info_to(copy)
        opened.pop_all()
    return sink
