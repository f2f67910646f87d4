"""The folder beside the output in which the shards of a run lie.

    OUTPUT.lacli-parts/plan.json    while a run is unfinished; locked while it is going
    OUTPUT.lacli-parts/ID/I.h5      shard I; it appears when it is whole and on disk
    OUTPUT.lacli-parts/ID/arrays/   the chunks of a Zarr output, which the shards then do not hold

Each run has an ID of its own, so the shards of an earlier virtual result stay until it is replaced.
"""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from lacli.arrays import Shape
from lacli.errors import InputError
from lacli.formats import Provenance
from lacli.formats.sinks import disk
from lacli.formats.sinks.shard_folders import RUN_ID, linked_folders, remove_folders, root_of
from lacli.formats.sinks.staging import OutputInUse


class ShardFolder:
    """Owns the folder while it is open."""

    def __init__(self, output: str, protected: Iterable[Path]) -> None:
        self._label, self._target = output, Path(os.path.realpath(output))
        self._protected = list(protected)
        self._root = root_of(self._target)
        self._root.mkdir(exist_ok=True)
        self._file = (self._root / "plan.json").open("a+")
        if not disk.lock(self._file.fileno()):
            self._file.close()
            raise OutputInUse(output)
        self._plan = self._stored_plan()
        self._started = self._finished = False

    @property
    def folder(self) -> Path:
        return self._root / str(self._plan["id"])

    @property
    def paths(self) -> list[Path]:
        count = self._plan["parts"]
        return [self.folder / f"{number:0{len(str(count - 1))}}.h5" for number in range(count)]

    @property
    def cell(self) -> Shape:
        """That of the chunks of a Zarr output, along the batch."""
        return tuple(self._plan.get("cell", ()))

    def resume(self, provenance: Provenance, compress: str | None) -> bool:
        """Takes up the shards of an interrupted run. False if there is nothing to continue."""
        if not self._has_work() or not (earlier := Provenance.recorded(self._plan["recipe"])):
            return False
        difference = earlier.difference(provenance)
        if difference or self._plan["recipe"]["compress"] != compress:
            cause = difference.detailed if difference else "--compress differs"
            raise InputError(
                f"cannot resume {self._label}: {cause}; repeat the interrupted run's command, "
                "or leave out --resume to start afresh"
            )
        return True

    def start(
        self, provenance: Provenance, compress: str | None, count: int, cell: Shape = ()
    ) -> None:
        """Makes room for `count` shards. A run has to share the first two to resume them."""
        self._discard()
        recipe = provenance.attributes() | {"compress": compress}
        self._plan = {"id": os.urandom(4).hex(), "parts": count, "cell": cell, "recipe": recipe}
        self._started = True
        with disk.writing(self._file.name):
            self._file.truncate(0)
            json.dump(self._plan, self._file, indent=2)
            self._file.flush()
            disk.sync(self._file.fileno())
            self.folder.mkdir()
            disk.sync_names(self._root)

    def finish(self, *, virtual: bool) -> None:
        """Once the result is on the disk: removes the shards, unless it points at them."""
        self._finished = True
        if not virtual:
            remove_folders({self.folder}, self._protected)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Work stays for --resume, unless this run's input proved bad."""
        with suppress(OSError), self._file:
            if not self._finished:
                if self._has_work() and not (self._started and isinstance(error, InputError)):
                    if error is not None and not isinstance(error, InputError):
                        error.add_note("add --resume to continue")
                    return
                self._discard()
            os.unlink(self._file.name)
            self._root.rmdir()

    def _stored_plan(self) -> dict[str, Any]:
        self._file.seek(0)
        with suppress(ValueError, LookupError, TypeError):
            plan: dict[str, Any] = json.load(self._file)
            if RUN_ID.fullmatch(plan["id"]):
                return plan
        return {}

    def _has_work(self) -> bool:
        return bool(self._plan) and any(self.folder.glob("*.h5*"))

    def _discard(self) -> None:
        # A run that was killed at its very end has left both its plan and its result.
        if self._plan:
            remove_folders({self.folder} - linked_folders(self._target), self._protected)
