"""HDF5 files that a driver spread over several: a numbered family, or metadata and raw data."""

import os
import re
from pathlib import Path
from typing import Any

import h5py

from lacli.errors import InputError
from lacli.formats.faults import truncated

_HEAD_BYTES = 4096


def open_family(label: str, path: Path) -> tuple[Any, list[Path]] | None:
    """The file whose first member is `path`, and all its members; None if it has no such mark."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if b"NCSAmult" in head:
        raise InputError(
            f"{label} is one part of a file that HDF5's split or multi driver wrote; "
            "join the parts with `h5repack --src-vfd-name=split NAME joined.h5`"
        )
    if b"NCSAfami" not in head:
        return None
    pattern = _pattern(label, path)
    members = [path]
    while (following := Path(pattern % len(members))).is_file():
        members.append(following)
    try:
        # A writer's lock has shown already, on the first member. Size 0 takes the recorded one.
        family = h5py.File(pattern, "r", driver="family", memb_size=0, locking=False)
    except OSError as error:
        if "truncated" not in str(error):
            raise
        raise InputError(
            f"{label} begins a family of HDF5 files, and {following.name} is missing or "
            f"{members[-1].name} is truncated; copy the whole family into one folder"
        ) from None
    # HDF5 checks only the total length, and reads the end of a short member as zeros. It may leave
    # empty members after the last.
    size = family.id.get_access_plist().get_fapl_family()[0]
    for member in members[: (family.id.get_filesize() - 1) // size]:
        if (found := member.stat().st_size) < size:
            family.close()
            raise truncated(f"{member}, of the family that {label} begins,", found, size)
    return family, members


def _pattern(label: str, first: Path) -> str:
    """The printf pattern of the members' names. Of several zeros, the one that goes on counts."""
    folder = os.path.join(first.parent, "")
    patterns = [
        f"%0{len(zeros[0])}d".join(
            text.replace("%", "%%")
            for text in (folder + first.name[: zeros.start()], first.name[zeros.end() :])
        )
        for zeros in re.finditer(r"0+(?!\d)", first.name)
    ][::-1]
    if not patterns:
        raise InputError(
            f"{label} begins a family of HDF5 files; give it back its name with the number 0, "
            "such as data0.h5, beside any further members"
        )
    return next((pattern for pattern in patterns if os.path.isfile(pattern % 1)), patterns[0])
