"""A run as plain values, which can be pickled and sent to another process."""

from dataclasses import dataclass

from lacli.formats.sinks import Compression
from lacli.operations import Operation

#: START and STOP of a slice of the first batch axis, as Python takes them.
Selection = tuple[int | None, int | None]


def shard_rows(rows: range, shard: tuple[int, int]) -> range:
    """Part i of n. The parts differ by at most one row, and may be empty."""
    part, parts = shard
    return rows[len(rows) * part // parts : len(rows) * (part + 1) // parts]


@dataclass(frozen=True)
class Job:
    """The fields after `output` are the options of every factorization."""

    operation: Operation
    #: FILE, FILE:NAME or -, for each of the operation's inputs.
    inputs: tuple[str, ...]
    output: str

    only: tuple[str, ...] | None = None
    dtype: str | None = None
    axes: tuple[int, int] | None = None
    column_major: bool = False
    packed: str | None = None
    select: Selection | None = None
    #: Part i of n of the selection.
    shard: tuple[int, int] | None = None

    device: str | None = None
    threads: int | None = None
    #: Bytes for the blocks in flight.
    memory: int | None = None

    info: str | None = None
    compress: Compression | None = None
    force: bool = False
    resume: bool = False
    #: Not an option: the output is a part that is synced like a shard, although it is the only one.
    durable: bool = False
