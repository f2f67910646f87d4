"""OUTPUT.lacli-parts/ID/ holds the shards of one cluster run, and goes with its virtual result."""

import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import h5py

from lacli.formats.provenance import FORMAT
from lacli.formats.sinks.interrupts import signals_deferred
from lacli.formats.sinks.staging import StagedFile, beside

RUN_ID = re.compile("[0-9a-f]{8}")


def root_of(target: Path) -> Path:
    return beside(target, ".lacli-parts")


def linked_folders(target: Path) -> set[Path]:
    """The folders of the virtual result at `target`; none if there is anything else, or nothing.

    Shards that `merge --virtual` found elsewhere are the user's, and do not count.
    """
    root = root_of(target)
    if not root.is_dir():
        return set()
    folders = {(target.parent / name).parent for name in _linked_names(target)}
    return {folder for folder in folders if folder.parent == root and RUN_ID.fullmatch(folder.name)}


def remove_folders(folders: set[Path], protected: Iterable[Path]) -> None:
    """One that holds an input stays."""
    for folder in folders - {path.resolve().parent for path in protected}:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def replacing_shards(staged: StagedFile) -> Iterator[None]:
    """Around `publish`: if that replaces a virtual result, its shards go afterwards."""
    earlier = linked_folders(staged.target)
    # A power cut must not bring the earlier result back without them.
    staged.durable |= bool(earlier)
    yield
    if earlier:
        remove_folders(earlier, staged.protected)
        with suppress(OSError):  # another run may have shards there
            root_of(staged.target).rmdir()


def _linked_names(path: Path) -> list[str]:
    if not path.is_file():
        return []
    with (
        suppress(OSError, KeyError),
        signals_deferred(),
        path.open("rb") as stream,
        h5py.File(stream) as file,
    ):
        info = file["info"]
        if FORMAT in file.attrs and isinstance(info, h5py.Dataset) and info.is_virtual:
            properties = info.id.get_create_plist()
            names = map(properties.get_virtual_filename, range(properties.get_virtual_count()))
            return [name.replace("%%", "%") for name in names]
    return []
