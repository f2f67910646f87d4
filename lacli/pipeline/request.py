"""A run as plain values, which can be pickled and sent to another process."""

from dataclasses import dataclass, field

from lacli.formats import Reading
from lacli.formats.sinks import Compression
from lacli.operations import Operation


@dataclass(frozen=True)
class Request:
    """The fields after `output` are the options of every factorization."""

    operation: Operation
    #: FILE, FILE:NAME or -, for each of the operation's inputs.
    inputs: tuple[str, ...]
    output: str

    only: tuple[str, ...] | None = None
    reading: Reading = field(default_factory=Reading)

    device: str | None = None
    threads: int | None = None
    #: Bytes for the blocks in flight.
    memory: int | None = None

    info: str | None = None
    compress: Compression | None = None
    force: bool = False
    resume: bool = False
    #: Not an option: the output is synced like a shard, although it holds the whole batch.
    durable: bool = False
