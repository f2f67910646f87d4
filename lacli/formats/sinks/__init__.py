"""Writing stacks. A file or folder appears whole or not at all."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from lacli.arrays import Item, Shape
from lacli.errors import InputError
from lacli.formats.labels import Labels
from lacli.formats.provenance import Provenance
from lacli.formats.sinks.base import Checkpoint, Compression, Contents, Sink
from lacli.formats.sinks.interrupts import signals_deferred
from lacli.formats.sinks.npy import FolderSink, NpySink, StdoutSink
from lacli.formats.sinks.staging import Destination

__all__ = ["Checkpoint", "Compression", "Sink", "open_sink", "output_kind"]

_SUFFIXES = {
    **{".h5": "hdf5", ".hdf5": "hdf5", ".npz": "npz", ".npy": "npy"},
    **{".csv": "csv", ".tsv": "tsv", ".parquet": "parquet", ".nc": "netcdf"},
    **{".zarr": "zarr", ".zarr/": "zarr", ".nii": "nifti", ".nii.gz": "nifti"},
}
TABLE_KINDS = ("csv", "tsv", "parquet")
#: Those that hold no labels.
PLAIN_KINDS = ("hdf5", "npz", "npy", "folder", "stdout")


def output_kind(output: str, format: str | None = None) -> str:
    """What is written, as the spelling of OUTPUT and --format decide.

    One of the kinds of `_SUFFIXES`, or folder, nifti-folder, stdout (NPY) or printed.
    """
    if output == "-" and format != "nifti":
        return "printed" if format or (sys.stdout and sys.stdout.isatty()) else "stdout"
    kind = next((k for suffix, k in _SUFFIXES.items() if output.lower().endswith(suffix)), None)
    if kind is None and output.endswith("/"):
        kind = "folder"
    if format == "nifti" and kind == "folder":
        return "nifti-folder"
    if format is not None and format != kind:
        place = "a folder such as maps/" if format == "nifti" else "- for standard output"
        raise InputError(f"--format {format} needs as OUTPUT {place}, not {output}")
    if kind is None:
        raise InputError(
            f"cannot tell what to write to {output}: end OUTPUT in .h5, .hdf5, .npz, .npy, .csv, "
            ".tsv, .parquet, .nc, .zarr, .nii or .nii.gz, or in / for a folder, or give - for "
            "standard output"
        )
    return kind


def open_sink(
    output: str,
    batch: Shape,
    arrays: dict[str, Item],
    provenance: Provenance | None,
    *,
    owner: ExitStack | None = None,
    info: str | None = None,
    format: str | None = None,
    labels: Labels | None = None,
    masked: bool = False,
    kept_axes: Mapping[str, tuple[int | None, ...]] | None = None,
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
    output only points at those. The `owner` will close the sink, and has it before a signal can
    leave a partial file behind. The other keywords are those of `Contents`.
    """
    kind = output_kind(output, format)
    if resume and kind not in ("hdf5", "netcdf"):
        raise InputError("--resume needs an HDF5 or NetCDF output; end OUTPUT in .h5")
    if compress and kind not in ("hdf5", "netcdf", "zarr"):
        raise InputError("--compress needs an HDF5, NetCDF or Zarr output; end OUTPUT in .h5")
    labels = labels or Labels.unnamed(len(batch))
    by_columns = column_major and kind == "hdf5"
    contents = Contents(
        batch,
        arrays,
        provenance,
        by_columns,
        whole or {},
        state_size,
        labels,
        masked,
        kept_axes or {},
    )
    destination = Destination(output, force, tuple(protected), durable)
    with signals_deferred(), ExitStack() as opened:
        # First, so that a refusal of --info leaves an interrupted run's file alone.
        if info is not None:
            codes = Contents(batch, {"info": arrays["info"]}, provenance)
            copy = opened.enter_context(NpySink(destination._replace(label=info), codes))
        sink: Sink
        if shards is not None:
            from lacli.formats.sinks.virtual import VirtualSink

            sink = VirtualSink(destination, contents, shards)
        elif kind == "printed":
            from lacli.formats.sinks.printed import PrintedSink

            sink = PrintedSink(contents, format)
        else:
            sink = _sink_of_kind(kind, destination, contents, compress, resume, threads)
        if info is not None:
            sink.copy_info_to(copy)
        opened.pop_all()
        if owner:
            owner.enter_context(sink)
    return sink


def _sink_of_kind(
    kind: str,
    destination: Destination,
    contents: Contents,
    compress: Compression | None,
    resume: bool,
    threads: int,
) -> Sink:
    """Each module but that of NPY is imported only when it is needed."""
    if kind == "hdf5":
        from lacli.formats.sinks.hdf5 import Hdf5Sink

        return Hdf5Sink(destination, contents, compress, resume, threads)
    if kind == "npz":
        from lacli.formats.sinks.npz import NpzSink

        return NpzSink(destination, contents)
    if kind in TABLE_KINDS:
        from lacli.formats.sinks.table import TableSink

        return TableSink(destination, contents, kind, threads)
    if kind == "netcdf":
        from lacli.formats.sinks.netcdf import NetcdfSink

        return NetcdfSink(destination, contents, compress, resume, threads)
    if kind == "zarr":
        from lacli.formats.sinks.zarr import ZarrSink

        return ZarrSink(destination, contents, compress, threads)
    if kind in ("nifti", "nifti-folder"):
        from lacli.formats.sinks.nifti import NiftiFolderSink, NiftiSink

        return (NiftiSink if kind == "nifti" else NiftiFolderSink)(destination, contents, threads)
    if kind == "stdout":
        return StdoutSink(contents)
    return (FolderSink if kind == "folder" else NpySink)(destination, contents)
