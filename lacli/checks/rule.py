"""What `verify` and `diff` have to be told about an operation. The rules are in `rules/`."""

from abc import ABC, abstractmethod
from typing import ClassVar, Generic

from lacli.arrays import Array
from lacli.checks.arithmetic import Arrays
from lacli.checks.evidence import Evidence
from lacli.checks.excuse import Excuse
from lacli.checks.pair import Op, Pair


class Rule(ABC, Generic[Op]):
    """A `Rule[Op]` judges the results of `Op`. Axis 0 of every array counts the matrices."""

    #: Which input --min-rcond is about. Required if the operation has that option.
    conditioned_input: ClassVar[int]

    def __init__(self, operation: Op) -> None:
        self.operation = operation

    @abstractmethod
    def test_factors(self, e: Evidence) -> None:
        """Scores the arrays of the matrices that have them. The result may hold only some."""

    @abstractmethod
    def test_failure(self, e: Evidence) -> None:
        """Scores the claims of `own_codes`. An operation that has none calls `e.refute()`."""

    @abstractmethod
    def reach(self, e: Evidence) -> Array:
        """log₂ of a bound on the numbers that are computed, against a claim of overflow."""

    @abstractmethod
    def compare(self, pair: Pair[Op]) -> None:
        """Scores the distance of two results. Arrays that it leaves alone have to be equal, entry
        by entry, to within the tolerance."""

    @property
    @abstractmethod
    def excuse(self) -> Excuse | None:
        """The differences that only the input can show to be rounding, if there are any."""

    def meant(self, inputs: list[Array]) -> list[Array]:
        """The matrices that the inputs stand for, given with zeros where they are not read."""
        return inputs

    def own_codes(self, info: Array) -> Array:
        """The mask of the codes that are not common to all operations."""
        return info > 0

    def implied_info(self, arrays: Arrays, stated: Array | int = 0) -> Array | None:
        """The info that goes with these arrays, if they tell; where several do, the `stated` one.
        Required if the operation is `valid_when_singular`."""
        return None

    def finite_form(self, arrays: Arrays) -> Arrays:
        """The arrays, such that all of a sound result is finite."""
        return arrays

    def unpacked(self, arrays: Arrays) -> Arrays:
        """The factors that packed arrays stand for, such as L inside `lu`."""
        return {}

    def copies(self, arrays: Arrays) -> dict[str, list[Array]]:
        """Every copy of each factor. The first is tested, and the others are held against it."""
        copies = {name: [array] for name, array in arrays.items()}
        for name, factor in self.unpacked(arrays).items():
            copies.setdefault(name, []).append(factor)
        return copies

    def holds_factors(self, info: Array) -> Array:
        return info >= 0 if self.operation.valid_when_singular else info == 0
