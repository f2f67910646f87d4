"""The verdict of `verify` or `diff`, with and without --strict, and the reports that give it."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lacli.checks.hints import Hints
from lacli.checks.results import Claim
from lacli.checks.tally import Tally
from lacli.cli import terminal
from lacli.operations.caveats import first_place
from lacli.wording import index_text, matrices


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
    claims: Sequence[Claim]
    strict: bool
    #: The command's own words for a score, and for a matrix whose score is too high.
    score: str
    failed: str

    @property
    def passed(self) -> bool:
        return not self.tally.failed and not (self.strict and self._objections())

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
            failed: tally.failed,
            f"worst_{score}": finite(tally.worst_score),
            "tests": {
                test: {f"worst_{score}": finite(worst.value), failed: tally.failures[test]}
                for test, worst in tally.tests.items()
            },
            "worst": [
                {"index": tally.index(worst), "test": worst.test, score: finite(worst.value)}
                for worst in tally.worst
            ],
            "notes": [{"note": text, "matrices": n} for text, n in tally.remarks.items()],
            "unrecognised": self._unrecognised(),
            "objections": self._objections(),
        }

    def print(self, title: str, notes: Sequence[str], conclusion: str) -> None:
        """With the worst score of each test and, if any fail, the worst matrices."""
        tally, rows = self.tally, []
        for test, worst in tally.tests.items():
            where = index_text(tally.index(worst)) if worst.value else ""
            count = tally.failures[test]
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
        if names := self._unrecognised():
            counts += f"; not looked at: {', '.join(names)}"
        if self.tally.failed:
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

    def _unrecognised(self) -> list[str]:
        return list(dict.fromkeys(name for claim in self.claims for name in claim.unrecognised))

    def _objections(self) -> list[str]:
        """What --strict fails, beyond the matrices that fail anyway."""
        tally = self.tally
        found = list(dict.fromkeys(text for claim in self.claims for text in claim.objections()))
        if not tally.matrices:
            found.append("there are no matrices")
        for reason, count in tally.objections.items():
            place = first_place(tally.first_objected[reason], count, tally.batch)
            found.append(f"{matrices(count)}{place and ', '}{place}: {reason}")
        return found
