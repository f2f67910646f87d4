"""What became of the matrices of a run."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from lacli.arrays import FAILED_STATEMENT, MASKED, Array
from lacli.formats.provenance import ReducedFailure
from lacli.operations import Caveats

#: An info code, and the statement of a formula that gave it, or 0.
Cause = tuple[int, int]


@dataclass
class Outcome:
    matrices: int = 0
    #: How many of them --mask has left out.
    masked: int = 0
    #: How many matrices have failed of each cause.
    causes: Counter[Cause] = field(default_factory=Counter)
    #: The flat position of the first matrix with each of those.
    first: dict[Cause, int] = field(default_factory=dict)
    caveats: Caveats = field(default_factory=Caveats)
    #: What the ledger of a formula has to say at the end.
    reduces: bool = False
    reduced_failures: tuple[ReducedFailure, ...] = ()
    warnings: list[str] = field(default_factory=list)

    @property
    def failed(self) -> int:
        return self.causes.total()

    @property
    def passed(self) -> bool:
        return not (self.causes or self.reduced_failures)

    @property
    def all_masked(self) -> bool:
        return self.masked == self.matrices > 0

    def add(self, arrays: Mapping[str, Array]) -> None:
        """Counts the codes of the next matrices."""
        info = arrays["info"]
        if coded := np.count_nonzero(info):
            masked = int(np.count_nonzero(info == MASKED))
            self.masked += masked
            if coded > masked:
                self._add_failures(arrays, np.flatnonzero((info != 0) & (info != MASKED)))
        self.matrices += len(info)

    def extend(self, following: "Outcome") -> None:
        """Counts the matrices of the next shard."""
        for cause, position in following.first.items():
            self.first.setdefault(cause, self.matrices + position)
        self.causes += following.causes
        self.masked += following.masked
        self.caveats = self.caveats.followed_by(following.caveats, self.matrices)
        self.matrices += following.matrices

    def _add_failures(self, arrays: Mapping[str, Array], places: Array) -> None:
        keys = arrays["info"][places].astype(np.int64) << 32
        if FAILED_STATEMENT in arrays:
            keys |= arrays[FAILED_STATEMENT][places]
        keys, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
        for key, position, count in np.transpose([keys, places[firsts], counts]).tolist():
            self.causes[cause := divmod(key, 1 << 32)] += count
            self.first.setdefault(cause, self.matrices + position)
