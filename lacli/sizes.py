"""Numbers of bytes as people write and read them, and how many the machine has."""

import os
import re
import resource
from contextlib import suppress
from pathlib import Path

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


def memory_limit() -> int:
    """The machine's memory, or less where a control group or `ulimit -v` says so."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers in ("", "memory"):
                name = "memory.limit_in_bytes" if controllers else "memory.max"
                group = Path(path.lstrip("/"))
                for folder in (group, *group.parents):
                    with suppress(OSError, ValueError):  # no limit is spelled "max"
                        file = Path("/sys/fs/cgroup", controllers, folder, name)
                        limits.append(int(file.read_text()))
    return min(limit for limit in limits if limit > 0)
