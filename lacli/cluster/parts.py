"""How many parts a run has, and the folder beside the output in which they lie.

    OUTPUT.lacli-parts/plan.json    while a run is unfinished; locked while it is going
    OUTPUT.lacli-parts/ID/I.h5      part I; it appears when it is whole and on disk

Each run has an ID of its own, so the parts of an earlier virtual result stay until it is replaced.
"""

import fcntl
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from lacli.backends.cuda_routes import largest_entries
from lacli.errors import InputError
from lacli.formats.sinks import disk
from lacli.formats.sinks.part_folders import RUN_ID, linked_folders, remove_folders, root_of
from lacli.formats.sinks.staging import OutputInUse
from lacli.pipeline import Inputs
from lacli.pipeline.memory import bytes_per_matrix
from lacli.pipeline.shards import difference

#: Enough to even out workers of different speeds.
_PARTS_PER_WORKER = 8
#: A long job gets more, for workers that join later: about ten seconds of a core's
#: multiplications, or so many bytes read and written, for each thread.
_WORK_PER_THREAD, _BYTES_PER_THREAD = 2e10, 4 << 30
#: A reader of a virtual result keeps every part open.
_MOST_PARTS = 1000
_MATRICES_PER_THREAD = 4


def count_parts(inputs: Inputs, workers: int, threads: int) -> int:
    """A multiple of the workers, unless the first batch axis is shorter than that."""
    problem, cores = inputs.problem, workers * threads
    work = inputs.count * largest_entries(problem) * (min(problem.operands[0].shape) + 16)
    size = inputs.count * bytes_per_matrix(inputs)
    rounds = max(_PARTS_PER_WORKER, max(work / _WORK_PER_THREAD, size / _BYTES_PER_THREAD) / cores)
    rounds = min(rounds, _MOST_PARTS // workers, inputs.count // (cores * _MATRICES_PER_THREAD))
    rows = inputs.batch[0] if inputs.batch else 1
    return max(1, min(rows, workers * max(1, int(rounds))))


class Parts:
    """Owns the folder while it is open."""

    def __init__(self, output: str, protected: Iterable[Path]) -> None:
        self._label, self._target = output, Path(os.path.realpath(output))
        self._protected = list(protected)
        self._root = root_of(self._target)
        self._root.mkdir(exist_ok=True)
        self._file = (self._root / "plan.json").open("a+")
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._file.close()
            raise OutputInUse(output) from None
        except OSError:
            pass  # NFS and Lustre may refuse locks
        self._plan = self._stored_plan()
        self._started = self._finished = False

    @property
    def folder(self) -> Path:
        return self._root / str(self._plan["id"])

    @property
    def paths(self) -> list[Path]:
        count = self._plan["parts"]
        return [self.folder / f"{part:0{len(str(count - 1))}}.h5" for part in range(count)]

    def resume(self, recipe: dict[str, Any]) -> bool:
        """Takes up the parts of an interrupted run. False if there is nothing to continue."""
        if not self._has_work():
            return False
        stored = self._plan["recipe"]
        differing = (key for key in ("device", "compress") if stored[key] != recipe[key])
        cause = difference(stored, recipe) or next((f"--{key} differs" for key in differing), None)
        if cause:
            raise InputError(
                f"cannot resume {self._label}: {cause}; repeat the interrupted run's command, "
                "or leave out --resume to start afresh"
            )
        return True

    def start(self, recipe: dict[str, Any], count: int) -> None:
        """`recipe` is what a run has to share with this one to resume it."""
        self._discard()
        self._plan = {"id": os.urandom(4).hex(), "parts": count, "recipe": recipe}
        self._started = True
        with disk.writing(self._file.name):
            self._file.truncate(0)
            json.dump(self._plan, self._file, indent=2)
            self._file.flush()
            disk.sync(self._file.fileno())
            self.folder.mkdir()
            disk.sync_names(self._root)

    def finish(self, *, virtual: bool) -> None:
        """Once the result is on the disk: removes the parts, unless it points at them."""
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
