"""Whether a run of `verify` or `diff` passes, with and without --strict."""

from collections.abc import Sequence
from dataclasses import dataclass

from lacli.arrays import coordinates
from lacli.checks.results import Claim
from lacli.checks.tally import Tally
from lacli.wording import matrices


@dataclass
class Verdict:
    tally: Tally
    claims: Sequence[Claim]
    strict: bool

    @property
    def passed(self) -> bool:
        return not self.tally.failed and not (self.strict and self.objections)

    @property
    def unrecognised(self) -> list[str]:
        return list(dict.fromkeys(name for claim in self.claims for name in claim.unrecognised))

    @property
    def objections(self) -> list[str]:
        """What --strict fails, beyond the matrices that fail anyway."""
        tally = self.tally
        found = list(dict.fromkeys(text for claim in self.claims for text in claim.objections()))
        if not tally.matrices:
            found.append("there are no matrices")
        for reason, count in tally.objections.items():
            first = coordinates(tally.first_objected[reason], tally.batch)
            where = f", {'first at' if count > 1 else 'at'} {first}" if first else ""
            found.append(f"{matrices(count)}{where}: {reason}")
        return found
