"""The verdict of `verify` or `diff`, with and without --strict, and the reports that give it."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from lacli.checks.hints import Hints
from lacli.checks.results import Claim
from lacli.checks.tally import Score, Tally
from lacli.cli import terminal
from lacli.operations.caveats import first_place
from lacli.wording import index_text, matrices


class Judged(Protocol):
    """The result of a command or of a formula."""

    unrecognised: list[str]

    def objections(self) -> Iterator[str]: ...


def warn_about(claims: Sequence[Claim], hints: Hints) -> None:
    if hints.options and all(claim.own for claim in claims):
        terminal.warn("--options is ignored: a result of lacli records its own")
    for claim in claims:
        terminal.warn(*claim.stored.warnings)
        if claim.unrecognised:
            terminal.warn(
                f"{claim.label} also holds {', '.join(claim.unrecognised)}, which was not looked "
                f"at: the arrays of {claim.kind.name} are {', '.join(claim.kind.array_names)}, "
                "and --map NAME=THEIRS takes other names"
            )


def score_text(value: float) -> str:
    return "violated" if value >= sys.float_info.max else f"{value:.3g}"


@dataclass
class Verdict:
    tally: Tally
    claims: Sequence[Judged]
    strict: bool
    #: The command's own words for a score, and for a matrix whose score is too high.
    score: str
    failed: str
    #: For each array of a formula that belongs to no item, a tally of its own places.
    wholes: Mapping[str, Tally] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        return not self._has_failed() and not (self.strict and self._objections())

    @property
    def worst_score(self) -> float:
        return max(tally.worst_score for tally in (self.tally, *self.wholes.values()))

    def failed_wholes(self) -> list[str]:
        return [name for name, tally in self.wholes.items() if tally.failed]

    def undecided_wholes(self) -> list[str]:
        return [name for name, tally in self.wholes.items() if tally.undecided]

    def whole_notes(self) -> list[str]:
        return [
            text + (f" ({count:,} of its {tally.matrices:,} places)" if tally.batch else "")
            for tally in self.wholes.values()
            for text, count in tally.remarks.items()
        ]

    def report(self) -> dict[str, Any]:
        """The JSON keys that `verify` and `diff` share."""
        tally, score, failed = self.tally, self.score, self.failed

        def finite(value: float) -> float:
            """JSON has no infinity, and null would compare as small."""
            return min(value, sys.float_info.max)

        return {
            "passed": self.passed,
            "strict": self.strict,
            "matrices": tally.matrices,
            "checked": tally.decided,
            "masked": tally.masked,
            failed: tally.failed,
            f"worst_{score}": finite(self.worst_score),
            "tests": {
                test: {f"worst_{score}": finite(worst.value), failed: own.failures[test]}
                for own, test, worst in self._tests()
            },
            "worst": [
                {"index": tally.index(worst), "test": worst.test, score: finite(worst.value)}
                for worst in tally.worst
            ],
            "notes": [{"note": text, "matrices": n} for text, n in tally.remarks.items()]
            + [{"note": text, "matrices": 0} for text in self.whole_notes()],
            "unrecognised": self._unrecognised(),
            "objections": self._objections(),
        }

    def print(self, title: str, notes: Sequence[str], conclusion: str) -> None:
        """With the worst score of each test and, if any fail, the worst matrices."""
        tally, rows = self.tally, []
        for own, test, worst in self._tests():
            has_place = worst.value and (own is tally or own.batch)
            where = index_text(own.index(worst)) if has_place else ""
            count = own.failures[test]
            rows.append(((test, score_text(worst.value), where, f"{count:,}"), count > 0))
        terminal.print_line(title)
        if rows:
            columns = ["Test", f">Worst {self.score}", "At", f">{self.failed.capitalize()}"]
            terminal.print_table(columns, rows)
        if tally.failed:
            columns = ["Worst matrices", "Test", f">{self.score.capitalize()}"]
            terminal.print_table(columns, ((row, False) for row in self.worst_failures()))
        for note in notes:
            terminal.print_line(note, "yellow")
        for line in self.strict_lines():
            terminal.print_line(line, "red")
        colour = "red" if not self.passed else "green" if tally.decided else "yellow"
        terminal.print_line(conclusion, f"bold {colour}")

    def conclusion(self, counts: str, nothing: str | None = None) -> str:
        """The last line of a report. It never says "passed" of a run that has shown nothing."""
        if self.tally.masked:
            counts += f"; {self.tally.masked:,} left out by --mask"
        if names := self.failed_wholes():
            counts += f"; {self.failed}: {', '.join(names)}"
        if names := self.undecided_wholes():
            counts += f"; not checked: {', '.join(names)}"
        if names := self._unrecognised():
            counts += f"; not looked at: {', '.join(names)}"
        if self._has_failed():
            return f"FAILED: {counts}"
        if not self.tally.decided:
            counts = f"{nothing or 'nothing was checked'}: {counts}"
        if not self.passed:
            return f"FAILED by --strict: {counts}"
        return f"passed: {counts}" if self.tally.decided else f"{counts}; --strict fails such a run"

    def worst_failures(self) -> list[tuple[str, str, str]]:
        return [
            (index_text(self.tally.index(worst)), worst.test, score_text(worst.value))
            for worst in self.tally.worst[: self.tally.failed]
        ]

    def strict_lines(self) -> list[str]:
        return [f"--strict: {objection}" for objection in self._objections() if self.strict]

    def _has_failed(self) -> bool:
        return bool(self.tally.failed or self.failed_wholes())

    def _tests(self) -> Iterator[tuple[Tally, str, Score]]:
        for tally in (self.tally, *self.wholes.values()):
            yield from ((tally, test, worst) for test, worst in tally.tests.items())

    def _unrecognised(self) -> list[str]:
        return list(dict.fromkeys(name for claim in self.claims for name in claim.unrecognised))

    def _objections(self) -> list[str]:
        """What --strict fails, beyond the matrices that fail anyway."""
        tally = self.tally
        found = list(dict.fromkeys(text for claim in self.claims for text in claim.objections()))
        if not tally.matrices:
            found.append("there are no matrices")
        elif tally.masked == tally.matrices:
            found.append("the mask has left out every matrix")
        for reason, count in tally.objections.items():
            place = first_place(tally.first_objected[reason], count, tally.batch)
            found.append(f"{matrices(count)}{place and ', '}{place}: {reason}")
        return found + [text for whole in self.wholes.values() for text in whole.objections]
