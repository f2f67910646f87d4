"""What every sink offers, and what all of them share."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from math import prod
from typing import Any, Literal, NamedTuple, Self

from lacli.arrays import Array, Item, Shape
from lacli.formats.sinks import disk
from lacli.version import __version__

Compression = Literal["gzip", "zstd"]

#: Raised only when a result changes so that an older lacli would misread it.
FORMAT_VERSION = 1
#: Where an archive or a folder keeps the attributes.
ATTRIBUTES_FILE = "lacli.json"


@dataclass(frozen=True)
class Contents:
    """All that a sink will hold, known before the first matrix."""

    batch: Shape
    arrays: dict[str, Item]
    #: Empty for plain data.
    attributes: dict[str, Any]
    column_major: bool

    @classmethod
    def of(
        cls, batch: Shape, arrays: dict[str, Item], own: dict[str, Any] | None, column_major: bool
    ) -> Self:
        if own is None:
            return cls(batch, arrays, {}, column_major)
        versions = {"lacli_format": FORMAT_VERSION, "lacli_version": __version__}
        layout = {"layout": "column-major" if column_major else "row-major"}
        return cls(batch, arrays, versions | own | layout, column_major)

    def nbytes(self, *names: str) -> int:
        """The size of these arrays, or of all."""
        return prod(self.batch) * sum(self.arrays[name].nbytes for name in names or self.arrays)

    def json(self, **more: Any) -> str:
        return json.dumps(self.attributes | more, indent=2) + "\n"


class Checkpoint(NamedTuple):
    """How far a run has come."""

    matrices: int = 0
    #: The counts that the warnings of the run are made of.
    caveats: tuple[int, ...] = (0, 0, 0)


class Sink(ABC):
    """Takes the items of every array in order. Closing it without `commit` discards them."""

    #: Where an interrupted run left off; writing goes on from there.
    resumed = Checkpoint()

    def __init__(self, label: str, contents: Contents) -> None:
        self.label = label
        self.contents = contents
        self._resources = ExitStack()

    def write(self, start: int, arrays: Mapping[str, Array]) -> None:
        """Writes flat items from `start` on; each array is `(count, *shape)`."""
        with disk.writing(self.label):
            self._write(start, arrays)

    def annotate(self, attributes: Mapping[str, Any]) -> None:
        """Adds attributes that are known only at the end, just before `commit`."""
        self.contents.attributes.update(attributes)

    def prepare(self) -> None:
        """Does ahead of `commit` what a full disk can refuse, in a sink that --info can be."""
        return

    def commit(self) -> None:
        """Makes the output appear."""
        with disk.writing(self.label):
            self._commit()

    def boundary(self, position: int) -> int:
        """The last place up to `position` where a write can end with nothing held back."""
        return position

    def checkpoint(self, reached: Checkpoint) -> None:
        """Records what has been written, up to a `boundary`, in a sink that can resume."""
        return

    def resumed_info(self) -> Iterator[tuple[int, Array]]:
        """The info codes that the interrupted run wrote, in pieces, each with its start."""
        yield from ()

    @abstractmethod
    def _write(self, start: int, arrays: Mapping[str, Array]) -> None: ...

    @abstractmethod
    def _commit(self) -> None: ...

    @contextmanager
    def _opening(self) -> Iterator[None]:
        """Around a constructor's work: if that fails, it leaves nothing behind."""
        with disk.writing(self.label), self._resources:
            yield
            opened = self._resources.pop_all()
        self._resources = opened

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self._resources.__exit__(*exception)


def commit_together(output: Sink, info: Sink | None = None) -> None:
    """If either OUTPUT or --info cannot be written, neither appears."""
    if info:
        info.prepare()
    output.commit()
    if info:
        info.commit()
