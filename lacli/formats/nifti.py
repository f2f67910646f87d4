"""What the NIfTI source and sinks share: the libraries, and what a result adds to an image."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

import numpy as np

from lacli.arrays import Shape
from lacli.errors import InputError
from lacli.formats.provenance import parsed

#: The axes i, j and k, with which every image begins.
SPATIAL_AXES = 3
#: The images of a folder end in one of these. lacli writes the first.
SUFFIXES = (".nii.gz", ".nii")
#: How lacli's header extensions begin, and their NIfTI codes.
_RECORD, _COMMENT = b'{"lacli_image"', 6
_CODES, _IGNORED = b"lacli codes ", 0


def require_libraries(label: str) -> None:
    try:
        import isal.igzip  # noqa: F401
        import nibabel  # noqa: F401
    except ModuleNotFoundError:
        raise InputError(
            f"{label} is NIfTI; install lacli's extra `nifti`, which brings nibabel and isal: "
            "pip install 'lacli[nifti]'"
        ) from None


def open_gzip(path: Path) -> IO[bytes]:
    """ISA-L unpacks about three times as fast as zlib."""
    from isal import igzip

    file: IO[bytes] = igzip.open(path, "rb")  # type: ignore[no-untyped-call]
    return file


class Placement(NamedTuple):
    """How an array lies in an image."""

    shape: Shape
    #: For each axis of the image, that of the array; None for one of length 1 that is added.
    axes: tuple[int | None, ...]

    @property
    def image_shape(self) -> Shape:
        return tuple(1 if axis is None else self.shape[axis] for axis in self.axes)

    @property
    def file_order(self) -> Shape:
        """The axes of the array, from the slowest in the file to the fastest."""
        return tuple(axis for axis in reversed(self.axes) if axis is not None)


class Codes(NamedTuple):
    """An array of codes, such as `info`, in C order and compressed with gzip."""

    shape: Shape
    dtype: np.dtype[Any]
    packed: bytes


@dataclass(frozen=True)
class Record:
    """What an image cannot say of a result. It lies in header extensions, which others skip."""

    name: str
    placement: Placement
    #: NIfTI has no booleans, so this may differ from the image's.
    dtype: np.dtype[Any]
    #: Those of the result, and its codes, if this image is all of it.
    attributes: Mapping[str, Any] = field(default_factory=dict)
    codes: Mapping[str, Codes] = field(default_factory=dict)

    @property
    def stored(self) -> np.dtype[Any]:
        return np.dtype(np.uint8) if self.dtype.kind == "b" else self.dtype

    def extensions(self) -> list[Any]:
        from nibabel.nifti1 import Nifti1Extension

        codes = {name: [each.shape, each.dtype.str] for name, each in self.codes.items()}
        image = {"name": self.name, "dtype": self.dtype.name, "codes": codes}
        text = json.dumps({"lacli_image": image | self.placement._asdict(), **self.attributes})
        # nibabel takes zero bytes at the end for padding, and gzip may end in some.
        contents = [_codes_mark(name) + each.packed + b"\n" for name, each in self.codes.items()]
        return [
            Nifti1Extension(_COMMENT, text.encode()),
            *(Nifti1Extension(_IGNORED, content) for content in contents),
        ]

    @classmethod
    def of(cls, header: Any) -> Self | None:
        """None also where another program has copied the header to an image of another kind."""
        contents = [x.content for x in header.extensions if x.get_code() in (_COMMENT, _IGNORED)]
        text = next((content for content in contents if content.startswith(_RECORD)), None)
        if text is None:
            return None
        attributes = json.loads(text)
        image = attributes.pop("lacli_image")
        codes = {
            name: Codes(tuple(shape), np.dtype(dtype), content[len(_codes_mark(name)) : -1])
            for name, (shape, dtype) in image["codes"].items()
            for content in contents
            if content.startswith(_codes_mark(name))
        }
        placement = Placement(tuple(image["shape"]), tuple(image["axes"]))
        record = cls(image["name"], placement, np.dtype(image["dtype"]), parsed(attributes), codes)
        found = header.get_data_shape(), header.get_data_dtype().name
        return record if found == (placement.image_shape, record.stored.name) else None


def is_untouched(header: Any) -> bool:
    """Other programs copy a header, lacli's record included, to their images, with a slope of 1."""
    return bool(header["scl_slope"] == 0)


def _codes_mark(name: str) -> bytes:
    return _CODES + name.encode() + b"\n"
