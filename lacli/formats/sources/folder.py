"""A folder of NPY files, as lacli writes for the output DIR/."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from lacli.errors import InputError
from lacli.formats.provenance import ATTRIBUTES_FILE, parsed
from lacli.formats.sources.base import Entry
from lacli.formats.sources.npy import NpyFile, is_array_file


class Folder(NpyFile):
    format = "folder of NPY files"

    def __init__(self, label: str, path: Path) -> None:
        super().__init__(label, path)
        self._members = sorted(
            file for file in path.iterdir() if is_array_file(file.name) and not file.is_dir()
        )
        if not self._members and ".zarr" in path.suffixes:
            raise InputError(
                f"{label} has no zarr.json or .zgroup, so it is no whole Zarr store; write it "
                "again, or copy it again with its hidden files"
            )
        if not self._members:
            raise InputError(f"{label} is a folder with no .npy file in it; give a file")
        if (record := path / ATTRIBUTES_FILE).is_file():
            self.attributes = parsed(json.loads(record.read_bytes()))
        present = {file.stem for file in self._members}
        if lost := [name for name in self.attributes.get("arrays", ()) if name not in present]:
            self.warnings.append(
                f"{label} has lost {', '.join(f'{name}.npy' for name in lost)}; "
                "copy it again, unless you removed that"
            )

    def scan(self) -> Iterator[Entry]:
        for file in self._members:
            yield self.member_entry(file.stem, partial(self.entry_of, file.stem, file))

    def find(self, name: str) -> Entry | None:
        found = (file for file in self._members if name.lstrip("/") in (file.stem, file.name))
        return next((self.entry_of(file.stem, file) for file in found), None)
