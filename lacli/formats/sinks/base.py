"""What every sink offers, and what all of them share."""

import json
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any, Literal, NamedTuple

from lacli.arrays import Array, Item, Shape
from lacli.formats.labels import Labels
from lacli.formats.provenance import INTERNAL, Provenance
from lacli.formats.sinks import disk

Compression = Literal["gzip", "zstd"]
_NO_LABELS = Labels(())


@dataclass(frozen=True, eq=False, repr=False)
class Contents:
    """All that a sink will hold, known before the first matrix."""

    batch: Shape
    arrays: dict[str, Item]
    #: None for plain data.
    provenance: Provenance | None
    column_major: bool = False
    #: The arrays that have no item for each matrix, and come in one piece at the end.
    whole: dict[str, Item] = field(default_factory=dict)
    #: How many numbers the `state` of a checkpoint has.
    state_size: int = 0
    #: Those of the batch axes. Left out, they have no names.
    labels: Labels = _NO_LABELS
    #: Whether the run has a mask.
    masked: bool = False
    #: For each reduced array, which batch axis each of its leading axes is; None if it mixes two.
    kept_axes: Mapping[str, tuple[int | None, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.labels is _NO_LABELS:
            object.__setattr__(self, "labels", Labels.unnamed(len(self.batch)))

    @property
    def every_array(self) -> dict[str, Item]:
        return self.whole | self.arrays

    def shape(self, name: str) -> Shape:
        return (
            self.whole[name].shape if name in self.whole else self.batch + self.arrays[name].shape
        )

    def is_transposed(self, name: str) -> bool:
        """Whether its last two axes are stored the other way round."""
        recorded = self.provenance.item_axes if self.provenance else {}
        item_axes = recorded.get(name, len(self.every_array[name].shape))
        return self.column_major and item_axes == 2 and not name.startswith(INTERNAL)

    @property
    def attributes(self) -> dict[str, Any]:
        return self.provenance.attributes(column_major=self.column_major) if self.provenance else {}

    def nbytes(self, *names: str) -> int:
        """The size of these arrays, or of all."""
        every = self.every_array
        return sum(prod(self.shape(name)) * every[name].dtype.itemsize for name in names or every)

    def json(self, **more: Any) -> str:
        return json.dumps(self.attributes | more, indent=2) + "\n"


class Checkpoint(NamedTuple):
    """How far a run has come."""

    matrices: int = 0
    #: The counts that the warnings of the run are made of.
    caveats: tuple[int, ...] = (0, 0, 0)
    #: What else it has gathered, as int64.
    state: Array | None = None


class Sink(ExitStack):
    """Takes the items of every array in order. Closing it without `commit` discards them."""

    #: Where an interrupted run left off; writing goes on from there.
    resumed = Checkpoint()
    #: What the user should know of how the output is written.
    warnings: Sequence[str] = ()

    def __init__(self, label: str, contents: Contents) -> None:
        super().__init__()
        self.label = label
        self.contents = contents
        self._info_copy: Sink | None = None

    def copy_info_to(self, other: "Sink") -> None:
        """`other` gets the info codes too, and is committed and closed with this sink."""
        self._info_copy = self.enter_context(other)

    def write(self, start: int, arrays: Mapping[str, Array]) -> None:
        """Writes flat items from `start` on; each array is `(count, *shape)`."""
        with disk.writing(self.label):
            self._write(start, arrays)
        if self._info_copy:
            self._info_copy.write(start, arrays)

    def write_whole(self, arrays: Mapping[str, Array]) -> None:
        """Writes all of the `whole` arrays."""
        with disk.writing(self.label):
            for name, array in arrays.items():
                self._write(0, {name: array[None]})

    def amend(self, provenance: Provenance) -> None:
        """Takes what is known only at the end, just before `commit`."""
        self.contents = replace(self.contents, provenance=provenance)

    def commit(self) -> None:
        """Makes the output appear. If either it or the copy of info fails, neither appears."""
        if self._info_copy:
            with disk.writing(self._info_copy.label):
                self._info_copy._prepare()
        with disk.writing(self.label):
            self._commit()
        if self._info_copy:
            self._info_copy.commit()

    def boundary(self, position: int) -> int:
        """The last place up to `position` where a write can end with nothing held back."""
        return position

    def checkpoint(self, reached: Checkpoint) -> None:
        """Records what has been written, up to a `boundary`, in a sink that can resume."""
        return

    def resumed_codes(self) -> Iterator[dict[str, Array]]:
        """The codes that the interrupted run wrote, in pieces. They go to the copy too."""
        yield from ()

    def _prepare(self) -> None:
        """Does ahead of `commit` what a full disk can refuse, in a sink that --info can be."""
        return

    @abstractmethod
    def _write(self, start: int, arrays: Mapping[str, Array]) -> None:
        """Writes those of the arrays that this sink holds. A whole array is one item."""

    @abstractmethod
    def _commit(self) -> None: ...

    @contextmanager
    def _opening(self) -> Iterator[None]:
        """Around a constructor's work: if that fails, it leaves nothing behind."""
        with disk.writing(self.label), ExitStack() as undo:
            undo.push(self)
            yield
            undo.pop_all()
