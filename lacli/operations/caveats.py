"""What a run warns of although the info codes are 0."""

from typing import NamedTuple

from lacli.arrays import Shape, coordinates
from lacli.operations.base import Operation


class Caveats(NamedTuple):
    """The counts for a stretch of matrices."""

    #: How many contradict the assumption about the ignored triangle.
    contradictions: int = 0
    #: How many have a doubtful result: they are singular, or have lost rank.
    doubts: int = 0
    #: The flat position of the first of those.
    first_doubt: int = 0

    def followed_by(self, later: "Caveats", start: int) -> "Caveats":
        """The counts for this stretch and the next, which begins at position `start`."""
        first = start + later.first_doubt if later.doubts and not self.doubts else self.first_doubt
        return Caveats(
            self.contradictions + later.contradictions, self.doubts + later.doubts, first
        )

    def warnings(self, operation: Operation, batch: Shape) -> list[str]:
        texts = []
        if self.contradictions:
            texts.append(operation.triangle_warning(self.contradictions))
        if self.doubts:
            place = first_place(self.first_doubt, self.doubts, batch)
            texts.append(operation.doubt_warning(self.doubts, place and f" ({place})"))
        return texts


def first_place(position: int, count: int, batch: Shape) -> str:
    """Where in the batch the first of `count` matrices is; nothing if there are no batch axes."""
    index = coordinates(position, batch)
    return f"{'first ' if count > 1 else ''}at {index}" if index else ""
