"""Writing stacks. A file or folder appears whole or not at all."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from lacli.arrays import Item, Shape
from lacli.errors import InputError
from lacli.formats.sinks.base import Checkpoint, Compression, Contents, Sink, commit_together
from lacli.formats.sinks.staging import Destination

__all__ = ["Checkpoint", "Compression", "Sink", "commit_together", "open_sink", "output_kind"]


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
    attributes: dict[str, Any] | None,
    *,
    force: bool = False,
    protected: Iterable[Path] = (),
    compress: Compression | None = None,
    column_major: bool = False,
    resume: bool = False,
    threads: int = 1,
    durable: bool = False,
    parts: Sequence[tuple[Path, Shape]] | None = None,
) -> Sink:
    """The sink for OUTPUT. Refuses at once what it could not write, or may not replace.

    `arrays` is all that will be written, `info` included. `attributes` (command, options, inputs,
    device) make it a result; the format's version and the layout are added here. None writes
    plain data. The `protected` files are never replaced, and `threads` compress. A `durable`
    output is on the disk when it appears. With `parts`, an HDF5 output only points at those.
    """
    kind = output_kind(output)
    if kind != "hdf5":
        for option, given in (("--compress", compress), ("--resume", resume)):
            if given:
                raise InputError(f"{option} needs an HDF5 output; end OUTPUT in .h5")
    contents = Contents.of(batch, arrays, attributes, column_major and kind == "hdf5")
    destination = Destination(output, force, tuple(protected), durable)
    if parts is not None:
        from lacli.formats.sinks.virtual import VirtualSink

        return VirtualSink(destination, contents, parts)
    if kind == "hdf5":
        from lacli.formats.sinks.hdf5 import Hdf5Sink

        return Hdf5Sink(destination, contents, compress, resume, threads)
    if kind == "npz":
        from lacli.formats.sinks.npz import NpzSink

        return NpzSink(destination, contents)
    from lacli.formats.sinks.npy import FolderSink, NpySink, StdoutSink

    if kind == "stdout":
        return StdoutSink(contents)
    return (FolderSink if kind == "folder" else NpySink)(destination, contents)
