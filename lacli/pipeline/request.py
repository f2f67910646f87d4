"""A run as plain values, which can be pickled and sent to another process."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from lacli.formats import Reading
from lacli.formats.sinks import Compression
from lacli.operations import Operation

if TYPE_CHECKING:
    from lacli.formulas import Formula


@dataclass(frozen=True)
class Request:
    """The fields after `output` are the options of every factorization."""

    operation: "Operation | Formula"
    #: FILE, FILE:NAME or -, for each of the operation's inputs.
    inputs: tuple[str, ...]
    output: str

    only: tuple[str, ...] | None = None
    reading: Reading = field(default_factory=Reading)
    #: An input, as the others are given: where it is 0, nothing is computed.
    mask: str | None = None

    device: str | None = None
    threads: int | None = None
    #: Bytes for the blocks in flight.
    memory: int | None = None

    info: str | None = None
    format: str | None = None
    compress: Compression | None = None
    force: bool = False
    resume: bool = False
    #: Not an option: the output is a shard to be joined, although it may hold the whole batch.
    for_cluster: bool = False

    @property
    def is_shard(self) -> bool:
        return self.for_cluster or self.reading.shard is not None
