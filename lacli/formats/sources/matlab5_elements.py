"""The tagged elements of which a MAT file of versions 5 to 7 is made.

SciPy's `loadmat` is not used, because its values can be wrong: it takes the precision of a complex
array from the type that its real part is stored in, and loses the class of a struct's fields.
"""

import struct
from collections.abc import Iterator
from functools import partial
from math import prod

import numpy as np

from lacli.arrays import Array, Shape
from lacli.formats.sources.matlab import NUMERIC_CLASSES
from lacli.formats.storage.elements import complex_of

MATRIX, COMPRESSED = 14, 15
#: The types of elements that hold numbers.
_NUMBERS = {
    **{1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4"},
    **{7: "f4", 9: "f8", 12: "i8", 13: "u8"},
}
#: In the order of their codes, from 1.
_CLASSES = (
    *("cell", "struct", "object", "char", "sparse", "double", "single"),
    *("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"),
    *("function", "opaque"),
)
_COMPLEX, _LOGICAL = 0x800, 0x200


class _Elements:
    """Takes one element after another. Up to four bytes of data may share the place of the tag."""

    def __init__(self, data: memoryview, endian: str, at: int = 0) -> None:
        self._data, self._endian, self.at = data, endian, at

    def take(self) -> tuple[int, memoryview]:
        """The type and the bytes."""
        if self.at + 8 > len(self._data):
            raise ValueError("a variable ends before its data do")
        kind, length = struct.unpack_from(f"{self._endian}2I", self._data, self.at)
        self.at = start = self.at + 8
        if kind >> 16:
            return kind & 0xFFFF, self._data[start - 4 : start - 4 + (kind >> 16)]
        self.at += length + -length % 8
        return kind, self._data[start : start + length]

    def text(self) -> str:
        return _text(self.take()[1])

    def numbers(self) -> Array:
        kind, data = self.take()
        if kind not in _NUMBERS:
            raise ValueError(f"an element of type {kind} stands where numbers belong")
        return np.frombuffer(data, self._endian + _NUMBERS[kind])

    def variable(self) -> "Variable":
        start = self.at + 8
        kind, data = self.take()
        if kind != MATRIX:
            raise ValueError("a field or a cell holds no array")
        variable = Variable(data, self._endian)
        self.at = start + variable.length()
        return variable


class Variable:
    """A variable or a field. Its first bytes are enough for `name`, `kind` and `shape`."""

    def __init__(self, data: memoryview, endian: str) -> None:
        self._data = data
        self.name, self.kind, self._is_complex = "", "double", False
        #: With its axes reversed, as the values lie.
        self.shape: Shape | None = (0, 0)
        if not data:  # A field that holds [].
            return
        parts = _Elements(data, endian)
        flags = int(parts.numbers()[0])
        self.kind = dict(enumerate(_CLASSES, 1)).get(flags & 0xFF, "unknown")
        self._is_complex = bool(flags & _COMPLEX)
        if self.kind == "opaque":  # Such as a string or a table. It has no shape here.
            self.name, _, self.kind = (parts.text() for _ in range(3))
            self.shape = None
            return
        self.shape, self.name = tuple(parts.numbers()[::-1].tolist()), parts.text()
        self._contents = partial(_Elements, data, endian, parts.at)
        if flags & _LOGICAL and self.kind in NUMERIC_CLASSES:
            # Octave gives a sparse mask the class of a dense one. It begins with row indices.
            is_sparse = prod(self.shape) and _NUMBERS.get(parts.take()[0]) == "i4"
            self.kind = "sparse" if is_sparse else "logical"
        if min(self.shape, default=0) < 0:
            raise ValueError(f"no array has shape {self.shape[::-1]}")

    @property
    def is_one_struct(self) -> bool:
        return self.kind == "struct" and prod(self.shape or ()) == 1

    @property
    def dtype(self) -> np.dtype[np.generic]:
        """That of its class. MATLAB stores each part in the smallest type that holds it."""
        real = NUMERIC_CLASSES[self.kind]
        return complex_of(real) if self._is_complex else real

    def parts(self) -> list[Array]:
        """The real and any imaginary part, in types that convert to `dtype` without loss."""
        assert self.shape is not None
        if not prod(self.shape):
            return [np.empty(self.shape, self.dtype)]
        contents = self._contents()
        return [contents.numbers().reshape(self.shape) for _ in range(1 + self._is_complex)]

    def fields(self) -> Iterator[tuple[str, "Variable"]]:
        parts = self._contents()
        return ((name, parts.variable()) for name in _field_names(parts))

    def length(self) -> int:
        """Of its bytes. Octave overstates that of a small char matrix, and of what holds one."""
        if self.kind not in ("char", "cell", "struct") or not (count := prod(self.shape or (0,))):
            return len(self._data) + -len(self._data) % 8
        parts = self._contents()
        if self.kind == "char":
            parts.take()
            return parts.at
        for _ in range(count * (len(_field_names(parts)) if self.kind == "struct" else 1)):
            parts.variable()
        return parts.at


def _field_names(parts: _Elements) -> list[str]:
    width, names = int(parts.numbers()[0]), parts.take()[1]
    return [_text(names[start : start + width]) for start in range(0, len(names), width or 1)]


def _text(data: memoryview) -> str:
    return bytes(data).partition(b"\0")[0].decode(errors="replace")
