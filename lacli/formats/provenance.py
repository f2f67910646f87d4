"""How a result was made, the attributes that record it, and whether two are of the same run."""

import json
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from lacli.arrays import Shape
from lacli.errors import InputError
from lacli.formats.reading import Reading
from lacli.version import __version__

#: Raised only when a result changes so that an older lacli would misread it.
FORMAT_VERSION = 1
#: The attributes that mark a file as a result, and as one whose run has not ended.
FORMAT, UNFINISHED = "lacli_format", "lacli_unfinished"
#: Where an archive or a folder keeps the attributes.
ATTRIBUTES_FILE = "lacli.json"
#: The arrays that a shard of a formula holds for `merge` begin with this, as no user's name can.
INTERNAL = "lacli."
#: The attribute that says how many axes make an item of each array of a formula.
ITEM_AXES = "item_axes"
_AS_JSON = ("options", "inputs", ITEM_AXES, "reduced_failures")
_CAVEATS = ("contradictions", "doubts", "first_doubt")


class Origin(NamedTuple):
    """Where an input came from. A pipe has the path "-", and neither size nor time.

    The path of a pattern is the pattern, and that of a literal its text.
    """

    path: str
    name: str
    shape: Shape
    dtype: str
    size: int | None
    modified_ns: int | None
    #: With its brackets. `shape` is what it leaves.
    index: str = ""  # type: ignore[assignment]  # Hides tuple.index.
    #: Of the files that a pattern matches.
    digest: str = ""

    @property
    def spec(self) -> str:
        return (f"{self.path}:{self.name}" if self.name else self.path) + self.index

    def record(self) -> dict[str, Any]:
        """As JSON values, with an index and a digest only if it has them."""
        fields = self._asdict()
        return {key: x for key, x in fields.items() if x or key not in self._field_defaults}

    @classmethod
    def recorded(cls, record: Mapping[str, Any]) -> "Origin":
        fields = {**cls._field_defaults, **record}
        origin = cls(*(fields[key] for key in cls._fields))
        return origin._replace(shape=tuple(origin.shape))

    def difference(self, other: "Origin", what: str) -> str:
        if self.spec != other.spec:
            return f"the {what}s differ ({self.spec} and {other.spec})"
        if self.digest:
            return f"files that match {self.spec} were added, removed or changed in between"
        return f"the {what} {self.spec} was changed in between"


class ReducedFailure(NamedTuple):
    """Of a formula's step on reduced values, which has no item to give its code to."""

    statement: int
    info: int
    #: At how many places of the batch axes that the reduction keeps.
    count: int  # type: ignore[assignment]  # Hides tuple.count.


class Difference(NamedTuple):
    """What tells two runs apart, in a few words and with the values."""

    brief: str
    detailed: str


@dataclass(frozen=True)
class Provenance:
    """Enough to check a result, to resume it, or to join it with others."""

    command: str
    #: As JSON values: those of the command itself, `only`, those of the `reading`, and the mask.
    options: Mapping[str, Any]
    inputs: tuple[Origin, ...]
    device: str
    version: str | None = __version__
    #: What ran on the host in the place of a GPU.
    host_steps: tuple[str, ...] = ()
    #: In a shard: the counts for the warnings about the whole.
    caveats: tuple[int, ...] = (0,) * len(_CAVEATS)
    #: Of a formula, whose arrays do not all have the batch's axes.
    item_axes: Mapping[str, int] = field(default_factory=dict)
    reduced_failures: tuple[ReducedFailure, ...] = ()

    @property
    def reading(self) -> Reading:
        return Reading.recorded(self.options)

    @property
    def mask(self) -> Origin | None:
        """That of --mask."""
        with suppress(LookupError, TypeError):
            return Origin.recorded(self.options["mask"])
        return None

    def unsharded(self) -> Self:
        """That of the run which this is a shard of."""
        return replace(self, options={**self.options, "shard": None})

    def difference(self, other: "Provenance", *, any_device: bool = False) -> Difference | None:
        """None if both are of the same run: the one may continue the other, or be joined to it."""
        if self.version != other.version:
            detailed = f"the versions of lacli differ ({self.version} and {other.version})"
            return Difference("the version of lacli differs", detailed)
        if self.command != other.command:
            detailed = f"the commands differ ({self.command} and {other.command})"
            return Difference("the command differs", detailed)
        if self.mask != other.mask:
            detailed = "only one has a --mask"
            if self.mask and other.mask:
                detailed = self.mask.difference(other.mask, "mask")
            return Difference("the mask differs", detailed)
        for key in sorted({*self.options, *other.options}):
            # Through JSON, since a tuple that has been stored comes back as a list.
            values = json.loads(json.dumps([self.options.get(key), other.options.get(key)]))
            if values[0] != values[1]:
                shown = " and ".join("not given" if v is None else str(v) for v in values)
                detailed = f"the options differ in --{key.replace('_', '-')} ({shown})"
                return Difference("the options differ", detailed)
        if len(self.inputs) != len(other.inputs):
            return Difference("the input differs", "the number of inputs differs")
        for own, theirs in zip(self.inputs, other.inputs, strict=True):
            if own != theirs:
                return Difference("the input differs", own.difference(theirs, "input"))
        if self.device != other.device and not any_device:
            return Difference("the device differs", "--device differs")
        return None

    def attributes(self, *, column_major: bool = False) -> dict[str, Any]:
        """As JSON values, for a file whose matrices are stored by columns or by rows."""
        optional: dict[str, Any] = dict(
            zip(("host_steps", *_CAVEATS), (self.host_steps, *self.caveats), strict=True)
        )
        optional[ITEM_AXES] = dict(self.item_axes)
        optional["reduced_failures"] = [each._asdict() for each in self.reduced_failures]
        return {
            FORMAT: FORMAT_VERSION,
            "lacli_version": self.version,
            "command": self.command,
            "options": dict(self.options),
            "inputs": [origin.record() for origin in self.inputs],
            "device": self.device,
            "layout": "column-major" if column_major else "row-major",
        } | {key: value for key, value in optional.items() if value}

    @classmethod
    def recorded(cls, attributes: Mapping[str, Any]) -> Self | None:
        """What `parsed` attributes say; None if they are not those of a result of lacli."""
        if "command" not in attributes:
            return None
        command, device = str(attributes["command"]), str(attributes.get("device"))
        options, version = attributes.get("options", {}), attributes.get("lacli_version")
        found = cls(command, options, (), device, version)
        with suppress(LookupError, TypeError):  # Most tools can do without.
            found = replace(found, inputs=tuple(map(Origin.recorded, attributes["inputs"])))
        # Most results lack these, so a user may have added an attribute of the same name.
        with suppress(TypeError, ValueError, OverflowError):
            steps = attributes.get("host_steps", ())
            steps = tuple(json.loads(steps) if isinstance(steps, str) else steps)
            caveats = tuple(int(attributes.get(name, 0)) for name in _CAVEATS)
            found = replace(found, host_steps=steps, caveats=caveats)
        with suppress(TypeError, ValueError):
            failures = tuple(ReducedFailure(**x) for x in attributes.get("reduced_failures", ()))
            found = replace(
                found, item_axes=dict(attributes.get(ITEM_AXES, {})), reduced_failures=failures
            )
        return found


def parsed(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The attributes of a result as JSON values. HDF5 holds some of them as text."""
    texts = _AS_JSON if stored.get("command") == "eval" else _AS_JSON[:2]
    attributes = {
        key: json.loads(value) if key in texts and type(value) is str else value
        for key, value in stored.items()
    }
    if not isinstance(attributes.get("options", {}), dict):
        raise ValueError("its attribute `options` is not a JSON object")
    return attributes


def is_column_major(attributes: Mapping[str, Any]) -> bool:
    return attributes.get("layout") == "column-major"


def check_readable(label: str, attributes: Mapping[str, Any]) -> None:
    """Refuses a result of lacli whose numbers cannot be trusted."""
    if UNFINISHED in attributes:
        raise InputError(
            f"{label} is an unfinished result: its run was interrupted or is still going; "
            "repeat that command with --resume"
        )
    version = attributes.get(FORMAT, FORMAT_VERSION)
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{label} has {FORMAT} {version}, and this lacli reads up to {FORMAT_VERSION}; "
            "install a newer lacli"
        )


def fingerprint(stored: Mapping[str, Any]) -> int:
    """Of the attributes in an HDF5 shard. Virtual results store it, so it must never change."""
    keys = ("lacli_version", "command", "options", "inputs")
    return zlib.crc32(" ".join(str(stored.get(key)) for key in keys).encode())
