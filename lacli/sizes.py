"""Numbers of bytes as people write and read them."""

import re

from lacli.errors import InputError

_PREFIXES = "KMGTPE"


def format_size(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, len(_PREFIXES))
    return f"{size / 1024**power:,.1f} {_PREFIXES[power - 1]}iB" if power else f"{size} bytes"


def parse_size(text: str, option: str) -> int:
    """`2GiB` and `2G` count in powers of 1024, `2GB` in powers of 1000; a bare number is bytes."""
    pattern = rf"([0-9]{{1,30}}(?:\.[0-9]*)?) ?(?:([{_PREFIXES}])(I?))?(B?)"
    match = re.fullmatch(pattern, text.strip().upper())
    if match is None:
        raise InputError(f"{option} is a size such as 512MiB or 2GiB, not {text!r}")
    number, prefix, binary, unit = match.groups()
    power = _PREFIXES.index(prefix) + 1 if prefix else 0
    base = 1000 if unit and not binary else 1024
    return int(float(number) * base**power)
