"""One module per format. The content of a file decides which one reads it, never its name."""

import os
import re
import stat
import sys
from contextlib import ExitStack, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import IO, TYPE_CHECKING, cast

from lacli.errors import InputError
from lacli.formats.faults import reading
from lacli.formats.reading import Layout
from lacli.formats.sources.base import Source
from lacli.formats.sources.npy import (
    MAGIC,
    NpyCompressed,
    NpyFile,
    NpyStream,
    empty,
    first_bytes,
    is_array_file,
)
from lacli.formats.storage.raw import widen_pipe

if TYPE_CHECKING:
    from lacli.formats.sources.table import Table

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
#: How a file begins, and the module and class that read it; imported only when needed.
_FORMATS = {
    (b"PK\x03\x04", b"PK\x05\x06"): ("npz", "Npz"),
    (b"CDF\x01", b"CDF\x02", b"CDF\x05"): ("netcdf3", "Classic"),
}
#: The size of the header in either byte order, then the magic, of NIfTI-1 and NIfTI-2.
_NIFTI = rb"(?s)(?:\x5c\x01\0\0|\0\0\x01\x5c).{340}n[+i]1\0|(?:\x1c\x02\0\0|\0\0\x02\x1c)n[+i]2\0"
#: What makes a folder a Zarr store, of version 3 or 2.
_ZARR_MARKS = ("zarr.json", ".zgroup", ".zarray")
_HEAD_BYTES = 512
#: An editor may put a byte-order mark or blank space before the banner.
_MATRIX_MARKET = rb"(?i)(?:\xef\xbb\xbf)?\s*%%?MatrixMarket"
#: A table's first name could begin alike, so these go on to what text never has.
_PARQUET, _COMPRESSED = (
    rb"PAR[1E](?s:.{0,2})[\0-\x08\x0e-\x1f]",
    rb"\x1f\x8b|BZh[1-9](?:1AY&SY|\x17rE8P)",
)
#: A zip archive, by the first member that Excel, LibreOffice or openpyxl writes.
_WORKBOOK = rb"(?s)PK\x03\x04.{26}(?:\[Content_Types\]|_rels/|docProps/|xl/|mimetypeapplication/)"
_LITERAL = rb"(?:\xef\xbb\xbf)?\s*\[\s*[-+.0-9[]"
#: Control characters that no text holds.
_BINARY = rb"[\0-\x08\x0e-\x19\x1c-\x1f]"
_PIPE_IN = "pipe an NPY array or text in, or give a file"
_FROM_OCTAVE = "in Octave, save it with `save -v7` or `save -hdf5`"
#: Files that are often given by mistake.
_MISTAKES = {
    (b"# Created by Octave", b"# name: "): f"is in Octave's text format; {_FROM_OCTAVE}",
    (b"Octave-1-",): f"is in Octave's own binary format; {_FROM_OCTAVE}",
    (b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): (
        "is a compressed file; unpack it first, or pipe it in as - if it holds NPY or text"
    ),
    (b"\xd0\xcf\x11\xe0",): 'is an Excel workbook; save its sheet as "CSV UTF-8"',
    (b"ARROW1\0", b"FEA1\0"): "is an Arrow (Feather) file; save the table as Parquet or CSV",
    (b"\x0e\x03\x13\x01",): "is HDF4, another format than HDF5; convert it with h4toh5",
    (b"\x00\x05\x16\x07",): "holds only what macOS notes of a file; give the one without ._",
    (b"\xff\xfe", b"\xfe\xff"): "is text in UTF-16; save it as UTF-8",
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


def open_source(file: str, layout: Layout | None = None, vector: bool = False) -> Source:
    """Opens a path, a literal, or standard input for "-", as the format that its content shows.

    With `vector`, a table of one column has one axis.
    """
    source = _open(file, layout or Layout())
    if source.is_table:
        cast("Table", source).wants_vector = vector
    return source


def _open(file: str, layout: Layout) -> Source:
    if file == "-":
        return _standard_input(layout)
    if not file:
        raise InputError("the name of an input is empty; is a shell variable not set?")
    if file.lstrip().startswith("[") and not os.path.lexists(file):
        return _open_as("literal", "Literal", file)
    path = Path(file)
    with reading(file):
        try:
            mode = os.stat(file).st_mode
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(f"{file}: no such file; check the path") from None
        if stat.S_ISDIR(mode):
            return _open_as(*_folder_format(path), file, path)
        with ExitStack() as opened:
            stream = opened.enter_context(path.open("rb", buffering=0))
            if stat.S_ISREG(mode) and (source := _open_by_path(file, path, stream, layout)):
                return source
            source = _open_stream(file, path, stream, layout)
            source.resources.enter_context(opened.pop_all())
            return source


def _folder_format(path: Path) -> tuple[str, str]:
    if any((path / mark).is_file() for mark in _ZARR_MARKS):
        return "zarr", "Zarr"
    names = [name for name in os.listdir(path) if not name.startswith("._")]
    has_images = any(name.endswith((".nii", ".nii.gz")) for name in names)
    if has_images and not any(map(is_array_file, names)):
        return "nifti", "NiftiFolder"
    return "folder", "Folder"


def _open_by_path(label: str, path: Path, file: IO[bytes], layout: Layout) -> Source | None:
    """None for a file that is read in order, as a pipe would be."""
    head = os.pread(file.fileno(), _HEAD_BYTES, 0)
    if not head:
        return None
    if MAGIC.startswith(head[: len(MAGIC)]):
        return NpyFile(label, path)
    if re.match(_WORKBOOK, head):
        raise InputError(f'{label} is a workbook or a document; save its table as "CSV UTF-8"')
    for beginnings, (module, name) in _FORMATS.items():
        if head.startswith(beginnings):
            return _open_as(module, name, label, path)
    if re.match(_MATRIX_MARKET, head):
        return _open_as("matrix_market", "MatrixMarket", label, path, partial(path.open, "rb"))
    if _is_hdf5(file.fileno()):
        return _open_as("hdf5", "open_hdf5", label, path)
    if re.match(_PARQUET, head):
        return _open_as("parquet", "Parquet", label, path, layout)
    if re.match(_COMPRESSED, head):
        from lacli.formats.sources.streams import unpacked

        with unpacked(path, head) as content:
            inner = content.read(_HEAD_BYTES)
        if inner.startswith(MAGIC):
            return NpyCompressed(label, path, partial(unpacked, path, head))
        is_image = head.startswith(b"\x1f") and re.match(_NIFTI, inner)
        return _open_as("nifti", "Nifti", label, path) if is_image else None
    if re.match(_NIFTI, head):
        return _open_as("nifti", "Nifti", label, path)
    if head[124:128] in (b"\x00\x01IM", b"\x01\x00MI"):
        return _open_as("matlab5", "Matlab5", label, path)
    if b"\0" in head and import_module(f"{__name__}.matlab4").header_at(file.fileno(), 0):
        return _open_as("matlab4", "Matlab4", label, path)
    _refuse_mistakes(label, head)
    if not re.search(_BINARY, head):
        return None
    if first := _first_of_family(path):
        raise InputError(f"{label} continues a family of HDF5 files; give the first, {first}")
    raise InputError(
        f"{label} is in no format that lacli reads; save the data as HDF5, NPY, NPZ, "
        "MAT, JLD2, NetCDF, Zarr, NIfTI, Matrix Market, Parquet or CSV"
    )


def _refuse_mistakes(label: str, head: bytes) -> None:
    for beginnings, mistake in _MISTAKES.items():
        if head.startswith(beginnings):
            raise InputError(f"{label} {mistake}")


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


def _open_as(module: str, name: str, *arguments: object) -> Source:
    source: Source = getattr(import_module(f"{__name__}.{module}"), name)(*arguments)
    return source


def _standard_input(layout: Layout) -> Source:
    if sys.stdin is None:
        raise InputError(f"standard input is closed; {_PIPE_IN}")
    # Unbuffered: a thread that waits inside a buffered reader would abort Python's exit.
    stream = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
    with reading("standard input"):
        return _open_stream("standard input", None, stream, layout)


def _open_stream(label: str, path: Path | None, stream: IO[bytes], layout: Layout) -> Source:
    if stream.isatty():
        raise InputError(f"{label} is a terminal; {_PIPE_IN}")
    widen_pipe(stream)
    head = first_bytes(stream, len(MAGIC))
    if not head:
        raise empty(label)
    if MAGIC.startswith(head):
        return NpyStream(label, path, stream, head)
    from lacli.formats.sources import streams

    head += first_bytes(stream, _HEAD_BYTES - len(head))
    if is_compressed := bool(re.match(_COMPRESSED, head)):
        content = streams.Unpacked(label, head, stream)
        head = first_bytes(content.stream, len(MAGIC))
        if not head:
            raise empty(label)
        if MAGIC.startswith(head):
            return NpyStream(label, path, content.stream, head)
        head += first_bytes(content.stream, _HEAD_BYTES - len(head))
        text = content.bounded(head)
    else:
        text = streams.rejoined(head, stream)
    if re.match(_MATRIX_MARKET, head):
        return _open_as("matrix_market", "from_stream", label, path, text)
    if not head.startswith((b"MATLAB", b"HDF5-based Julia")):
        _refuse_mistakes(label, head)
    if re.search(_BINARY, head):
        if is_compressed and not re.match(_NIFTI, head):
            raise InputError(
                f"{label} is a compressed file of neither text nor NPY; unpack it first"
            )
        raise InputError(
            f"{label} is not NPY or text, the formats that can be streamed; "
            "save any other to a file and give its path"
        )
    if re.match(_LITERAL, head):
        return _open_as("literal", "from_stream", label, path, text)
    return _open_as("text.table", "TextTable", label, path, text, layout)
