"""What the tests of `verify` or `diff` find in one block."""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import everywhere, largest


class Findings:
    def __init__(self, count: int) -> None:
        self.count = count
        #: For each test, one score per matrix: 0 is perfect, and infinity a broken promise.
        self.scores: dict[str, Array] = {}
        #: For each remark, the mask of the matrices that it applies to.
        self.remarks: dict[str, Array] = {}
        #: The mask of the matrices on which the tests cannot decide.
        self.undecided: Array = np.zeros(count, dtype=bool)
        #: The mask of the matrices that have no factors to compare.
        self.blank: Array = np.zeros(count, dtype=bool)
        #: The mask of the matrices that --mask has left out.
        self.masked: Array = np.zeros(count, dtype=bool)
        #: For each reason why --strict fails matrices that pass otherwise, their mask.
        self.objections: dict[str, Array] = {}

    @property
    def worst(self) -> Array:
        """The worst score of each matrix."""
        return np.asarray(np.max([np.zeros(self.count), *self.scores.values()], axis=0))

    def score(self, test: str, values: Array) -> None:
        """Keeps the largest of each matrix's values. NaN counts as infinity."""
        worst = largest(values)
        worst = np.where(np.isnan(worst), np.inf, worst)
        self.scores[test] = np.maximum(self.scores.get(test, 0), worst)

    def require(self, test: str, holds: Array) -> None:
        """A promise that every entry keeps exactly, or breaks."""
        self.score(test, np.where(everywhere(holds), 0, np.inf))

    def remark(self, text: str, where: Array | bool = True) -> None:
        self._mark(self.remarks, text, where)

    def object_to(self, reason: str, where: Array | bool = True) -> None:
        self._mark(self.objections, reason, where)

    def leave_undecided(self, reason: str, where: Array | bool = True) -> None:
        self.undecided |= where
        self.leave_gap(reason, where)

    def leave_gap(self, reason: str, where: Array | bool = True) -> None:
        """Part of what the result holds is not put to the test."""
        self.remark(reason, where)
        self.object_to(reason, where)

    def include(self, part: "Findings", mask: Array) -> None:
        """Adds the findings on the matrices that `mask` selects."""

        def spread(values: Array) -> Array:
            whole = np.zeros(self.count, values.dtype)
            whole[mask] = values
            return whole

        for test, values in part.scores.items():
            self.score(test, spread(values))
        for text, where in part.remarks.items():
            self.remark(text, spread(where))
        for text, where in part.objections.items():
            self.object_to(text, spread(where))
        self.undecided |= spread(part.undecided)
        self.blank |= spread(part.blank)

    def _mark(self, masks: dict[str, Array], text: str, where: Array | bool) -> None:
        mask = masks.get(text, np.zeros(self.count, dtype=bool)) | where
        if mask.any():
            masks[text] = mask


def selected(x: Array, mask: Array) -> Array:
    """x[mask], without a copy in the usual case that it is all of x."""
    return x if mask.all() else x[mask]
