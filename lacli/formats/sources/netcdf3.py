"""How long a classic NetCDF file has to be. Past its end the library reads zeros, with no error."""

import os
from collections.abc import Iterator
from math import prod
from typing import IO

#: Bytes per element of the types 1 (byte) to 11 (unsigned 64-bit integer).
_TYPE_BYTES = dict(enumerate((1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8), start=1))


def needed_length(file: IO[bytes]) -> int:
    """The end of the last variable according to the header; 0 if the file is not classic."""
    magic = file.read(4)
    if not magic.startswith(b"CDF"):
        return 0
    count_bytes, offset_bytes = {1: (4, 4), 2: (4, 8), 5: (8, 8)}[magic[3]]

    def number(width: int = count_bytes) -> int:
        if len(data := file.read(width)) < width:
            raise EOFError("it ends inside its header")
        return int.from_bytes(data, "big")

    def skip_values(width: int = 1) -> None:
        file.seek(_padded(number() * width), os.SEEK_CUR)

    def named_items() -> Iterator[None]:
        number(4)  # The tag of the list.
        for _ in range(number()):
            skip_values()
            yield

    def skip_attributes() -> None:
        for _ in named_items():
            skip_values(_TYPE_BYTES[number(4)])

    records = number()
    dimensions = [number() for _ in named_items()]  # That of the records is 0.
    skip_attributes()
    fixed: list[tuple[int, int]] = []
    recorded: list[tuple[int, int]] = []
    for _ in named_items():
        shape = [dimensions[number()] for _ in range(number())]
        skip_attributes()
        size = prod(filter(None, shape)) * _TYPE_BYTES[number(4)]
        number()  # The size again, but capped at 32 bits.
        (recorded if 0 in shape else fixed).append((number(offset_bytes), size))
    # A record holds one padded slice of each record variable; a lone one is not padded.
    stride = sum(_padded(size) if len(recorded) > 1 else size for _, size in recorded)
    last_record = [(start + (records - 1) * stride, size) for start, size in recorded if records]
    return max((start + size for start, size in fixed + last_record), default=0)


def _padded(size: int) -> int:
    return -(-size // 4) * 4
