"""What became of the matrices of a run."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from lacli.arrays import Array
from lacli.operations import Caveats


@dataclass
class Outcome:
    matrices: int = 0
    #: How many matrices have each info code other than 0.
    codes: Counter[int] = field(default_factory=Counter)
    #: The flat position of the first matrix with each of those codes.
    first: dict[int, int] = field(default_factory=dict)
    caveats: Caveats = field(default_factory=Caveats)

    @property
    def failed(self) -> int:
        return self.codes.total()

    def add(self, info: Array) -> None:
        """Counts the next matrices."""
        if info.any():
            found = np.unique(info, return_index=True, return_counts=True)
            for code, position, count in np.transpose(found).tolist():
                if code:
                    self.codes[code] += count
                    self.first.setdefault(code, self.matrices + position)
        self.matrices += len(info)

    def extend(self, following: "Outcome") -> None:
        """Counts the matrices of the next shard."""
        for code, position in following.first.items():
            self.first.setdefault(code, self.matrices + position)
        self.codes += following.codes
        self.caveats = self.caveats.followed_by(following.caveats, self.matrices)
        self.matrices += following.matrices
