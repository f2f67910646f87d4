"""The reports of `check`, `verify` and `diff`."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lacli.cli import terminal
from lacli.wording import printable

if TYPE_CHECKING:
    from lacli.checks.junit import Case
    from lacli.checks.results import Claim
    from lacli.checks.tally import Tally
    from lacli.checks.verdict import Verdict

NOTHING_CHECKED = "nothing was checked"


def warn_about(claims: Sequence["Claim"], options: dict[str, Any]) -> None:
    if options and all(claim.own for claim in claims):
        terminal.warn("--options is ignored: a result of lacli records its own")
    for claim in claims:
        for warning in claim.stored.warnings:
            terminal.warn(warning)
        if claim.unrecognised:
            terminal.warn(
                f"{claim.label} also holds {', '.join(claim.unrecognised)}, which was not looked "
                f"at: the arrays of {claim.kind.name} are {', '.join(claim.kind.array_names)}, "
                "and --map NAME=THEIRS takes other names"
            )


@contextmanager
def junit_cases(path: str | None, suite: str, protected: Iterable[Path]) -> Iterator[list["Case"]]:
    """Yields a list for the cases, and writes them if --junit was given."""
    from lacli.checks.junit import stage_report, write_report

    cases: list[Case] = []
    if path is None:
        yield cases
        return
    with stage_report(path, protected) as file:
        yield cases
        write_report(file, suite, cases)


def index_text(index: Sequence[int]) -> str:
    return f"[{','.join(map(str, index))}]" if index else "the only matrix"


def score_text(value: float) -> str:
    return "violated" if value >= sys.float_info.max else f"{value:.3g}"


def tally_report(verdict: "Verdict", score: str, failed: str) -> dict[str, Any]:
    """The JSON keys that `verify` and `diff` share, with their own words for two of them.

    JSON has no infinity, and null would compare as small: a broken promise is the largest float.
    """
    tally = verdict.tally

    def finite(value: float) -> float:
        return min(value, sys.float_info.max)

    return {
        "passed": verdict.passed,
        "strict": verdict.strict,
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
        "unrecognised": verdict.unrecognised,
        "objections": verdict.objections,
    }


def print_table(columns: Sequence[str], rows: Iterable[tuple[Sequence[str], bool]]) -> None:
    """Each row comes with whether it is bad news. A column name that starts with > is a number."""
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name in columns:
        # Lists of indices wrap, so that a sentence beside them does not have to.
        table.add_column(
            name.lstrip(">"),
            justify="right" if ">" in name else "left",
            overflow="fold",
            max_width=max(terminal.console().width - 64, 16) if name == "First" else None,
        )
    for cells, bad in rows:
        table.add_row(*cells, style="red" if bad else None)
    terminal.console().print(table)


def print_line(text: str, style: str | None = None) -> None:
    terminal.console().print(printable(text), style=style, soft_wrap=True)


def print_verdict(passed: bool, text: str) -> None:
    word, style = ("passed", "bold green") if passed else ("FAILED", "bold red")
    print_line(f"{word}: {text}", style)


def strict_lines(verdict: "Verdict") -> list[str]:
    return [f"--strict: {objection}" for objection in verdict.objections if verdict.strict]


def conclusion(verdict: "Verdict", counts: str, nothing: str = NOTHING_CHECKED) -> str:
    """The last line of a report. It never says "passed" of a run that has shown nothing."""
    if names := verdict.unrecognised:
        counts += f"; not looked at: {', '.join(names)}"
    if verdict.tally.failed:
        return f"FAILED: {counts}"
    if not verdict.tally.decided:
        counts = f"{nothing}: {counts}"
    if not verdict.passed:
        return f"FAILED by --strict: {counts}"
    return f"passed: {counts}" if verdict.tally.decided else f"{counts}; --strict fails such a run"


def print_conclusion(verdict: "Verdict", counts: str, nothing: str = NOTHING_CHECKED) -> None:
    for line in strict_lines(verdict):
        print_line(line, "red")
    colour = "red" if not verdict.passed else "green" if verdict.tally.decided else "yellow"
    print_line(conclusion(verdict, counts, nothing), f"bold {colour}")


def print_tally(tally: "Tally", score: str, failed: str) -> None:
    """The worst score of each test and, if any fail, the worst matrices."""
    rows = []
    for test, worst in tally.tests.items():
        where = index_text(tally.index(worst)) if worst.value else ""
        count = tally.failures[test]
        rows.append(((test, score_text(worst.value), where, f"{count:,}"), count > 0))
    if rows:
        print_table(["Test", f">Worst {score}", "At", f">{failed.capitalize()}"], rows)
    if tally.failed:
        print_table(
            ["Worst matrices", "Test", f">{score.capitalize()}"],
            (
                ((index_text(tally.index(worst)), worst.test, score_text(worst.value)), False)
                for worst in tally.worst[: tally.failed]
            ),
        )
