"""One module per format. The content of a file decides which one reads it, never its name."""

import os
import re
import stat
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import IO

from lacli.errors import InputError
from lacli.formats.faults import reading
from lacli.formats.reading import Layout
from lacli.formats.sources.base import Source
from lacli.formats.sources.npy import MAGIC, NpyFile, NpyStream
from lacli.formats.storage.raw import widen_pipe

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
#: How a file begins, and the module and class that read it; imported only when needed.
_FORMATS = {
    (b"PK\x03\x04", b"PK\x05\x06"): ("npz", "Npz"),
    (b"CDF\x01", b"CDF\x02", b"CDF\x05"): ("netcdf3", "Classic"),
}
#: The size of the header in either byte order, then the magic, of NIfTI-1 and NIfTI-2.
_NIFTI = (
    rb"(?s)(?:\x5c\x01\0\0|\0\0\x01\x5c).{340}n[+i]1\0|(?:\x1c\x02\0\0|\0\0\x02\x1c)n[+i]2\0"
)
#: What makes a folder a Zarr store, of version 3 or 2.
_ZARR_MARKS = ("zarr.json", ".zgroup", ".zarray")
_HEAD_BYTES = 512
#: An editor may put a byte-order mark or blank space before the banner.
_MATRIX_MARKET = rb"(?i)(?:\xef\xbb\xbf)?\s*%%?MatrixMarket"
_FROM_OCTAVE = "in Octave, save it with `save -v7` or `save -hdf5`"
#: Files that are often given by mistake.
_MISTAKES = {
    (b"# Created by Octave", b"# name: "): f"is in Octave's text format; {_FROM_OCTAVE}",
    (b"Octave-1-",): f"is in Octave's own binary format; {_FROM_OCTAVE}",
    (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): (
        "is a compressed file; unpack it first, or pipe it in as - if it holds NPY"
    ),
    (b"\x0e\x03\x13\x01",): "is HDF4, another format than HDF5; convert it with h4toh5",
    (b"\x00\x05\x16\x07",): "holds only what macOS notes of a file; give the one without ._",
    (b"\xff\xfe%\x00", b"\xfe\xff\x00%"): "is text in UTF-16; save it as UTF-8",
    (b"version https://git-lfs",): "is a Git LFS pointer; fetch the data with `git lfs pull`",
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): (
        "is a Python pickle, which lacli never loads; save the array with numpy.save"
    ),
    (b"MATLAB 7.3", b"HDF5-based Julia"): "is truncated or damaged; write or copy it again",
}


def split_spec(spec: str) -> tuple[str, str | None]:
    """FILE:NAME as (FILE, NAME). Either may hold colons: the longest path that exists wins."""
    if spec == "-" or os.path.lexists(spec):
        return spec, None
    colon = len(spec)
    while (colon := spec.rfind(":", 0, colon)) > 0:
        if os.path.lexists(spec[:colon]):
            return spec[:colon], spec[colon + 1 :] or None
    return spec, None


def open_source(file: str, layout: Layout | None = None) -> Source:
    """Opens a path, or standard input for "-", as the format that its content shows."""
    if file == "-":
        return _standard_input()
    if not file:
        raise InputError("the name of an input is empty; is a shell variable not set?")
    path = Path(file)
    with reading(file):
        try:
            mode = os.stat(file).st_mode
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(f"{file}: no such file; check the path") from None
        if stat.S_ISDIR(mode):
            if any((path / mark).is_file() for mark in _ZARR_MARKS):
                return _open_as("zarr", "Zarr", file, path)
            return _open_as("folder", "Folder", file, path)
        if stat.S_ISREG(mode):
            return _open_file(file, path)
        stream = path.open("rb", buffering=0)
        source = _open_stream(file, path, stream)
        source.resources.enter_context(stream)
        return source


def _open_file(label: str, path: Path) -> Source:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        if MAGIC.startswith(head[: len(MAGIC)]):
            return NpyFile(label, path)
        for beginnings, (module, name) in _FORMATS.items():
            if head.startswith(beginnings):
                return _open_as(module, name, label, path)
        if re.match(_MATRIX_MARKET, head):
            return _open_as("matrix_market", "MatrixMarket", label, path)
        if _is_hdf5(file.fileno()):
            return _open_as("hdf5", "open_hdf5", label, path)
        if re.match(_NIFTI, _unpacked_head(path) if head.startswith(b"\x1f\x8b") else head):
            return _open_as("nifti", "Nifti", label, path)
        if head[124:128] in (b"\x00\x01IM", b"\x01\x00MI"):
            return _open_as("matlab5", "Matlab5", label, path)
        if import_module(f"{__name__}.matlab4").header_at(file.fileno(), 0):
            return _open_as("matlab4", "Matlab4", label, path)
    for beginnings, mistake in _MISTAKES.items():
        if head.startswith(beginnings):
            raise InputError(f"{label} {mistake}")
    if first := _first_of_family(path):
        raise InputError(f"{label} continues a family of HDF5 files; give the first, {first}")
    raise InputError(
        f"{label} is in no format that lacli reads; save the data as HDF5, NPY, NPZ, "
        "MAT, JLD2, NetCDF or Matrix Market"
    )


def _unpacked_head(path: Path) -> bytes:
    import gzip

    with gzip.open(path) as file:
        return file.read(_HEAD_BYTES)


def _first_of_family(path: Path) -> Path | None:
    """A later member has no mark of its own; the first has the same name with the number 0."""
    for number in re.finditer("[0-9]+", path.name):
        for zeros in ("0" * len(number[0]), "0"):
            first = path.with_name(path.name[: number.start()] + zeros + path.name[number.end() :])
            if first.is_file():
                with suppress(OSError), first.open("rb") as file:
                    if b"NCSAfami" in file.read(4096):
                        return first
    return None


def _is_hdf5(descriptor: int) -> bool:
    """The signature stands at 0, or after a user block of 512, 1024, 2048, ... bytes."""
    offset = 0
    while found := os.pread(descriptor, len(_HDF5_SIGNATURE), offset):
        if found == _HDF5_SIGNATURE:
            return True
        offset = max(512, 2 * offset)
    return False


def _open_as(module: str, name: str, label: str, path: Path) -> Source:
    source: Source = getattr(import_module(f"{__name__}.{module}"), name)(label, path)
    return source


def _standard_input() -> Source:
    if sys.stdin is None:
        raise InputError("standard input is closed; pipe an NPY array in, or give a file")
    # Unbuffered: a thread that waits inside a buffered reader would abort Python's exit.
    return _open_stream("standard input", None, getattr(sys.stdin.buffer, "raw", sys.stdin.buffer))


def _open_stream(label: str, path: Path | None, stream: IO[bytes]) -> Source:
    if stream.isatty():
        raise InputError(f"{label} is a terminal; pipe an NPY array in, or give a file")
    widen_pipe(stream)
    return NpyStream(label, path, stream)
