"""`lacli check`."""

from collections import Counter
from typing import Annotated, Any

from lacli.census import Census, Code, is_failure
from lacli.cli import options, terminal
from lacli.cli.options import argument, option
from lacli.formats import open_result
from lacli.formats.specs import expanded
from lacli.wording import index_text, matrices, reduced_values


def check(
    results: Annotated[
        list[str],
        argument("RESULT...", "Any output with info codes, or the .npy that --info saved."),
    ],
    max_failures: Annotated[
        int, option("--max-failures N", "Pass with up to N failed matrices in all.", min=0)
    ] = 0,
    junit: options.Junit = None,
    json: options.Json = False,
    quiet: options.NoProgress = False,
) -> int:
    """Count the info codes of results, explain them, and name the matrices that failed.

    Example:
      lacli check out.h5 --junit report.xml
    """
    from lacli.checks.junit import Case, junit_cases

    censuses, paths = [], []
    for path in expanded(results):
        # One at a time: there may be more shards than a process may have open files.
        with open_result(path) as stored:
            censuses.append(census := Census(stored))
            paths += stored.paths
            terminal.warn(*stored.warnings)
            with terminal.progress(census.matrices, "check", quiet) as advance:
                census.count(advance)
    failed = sum(census.failed for census in censuses)
    total = sum(census.matrices for census in censuses)
    masked = sum(census.masked for census in censuses)
    reduced = sum(failure.count for each in censuses for failure, _ in each.reduced_failures)
    passed = failed <= max_failures and not reduced

    with junit_cases(junit, "lacli check", paths) as cases:
        for census in censuses:
            own = sum(failure.count for failure, _ in census.reduced_failures)
            failure = (
                _summary(census.failed, census.matrices, own) if census.failed or own else None
            )
            cases.append(Case(census.label, None if passed else failure, _lines(census)))
    if json:
        codes: Counter[int] = Counter()
        for census in censuses:
            for (info, _), code in census.codes.items():
                codes[info] += code.count
        terminal.print_json(
            {"passed": passed, "matrices": total, "failed": failed, "masked": masked}
            | {
                "codes": codes,
                "max_failures": max_failures,
                "results": list(map(_report, censuses)),
            }
        )
    else:
        for census in censuses:
            _print_table(census)
        allowed = f", {max_failures:,} allowed" if max_failures else ""
        allowed += f"; {masked:,} left out by --mask" if masked else ""
        word, colour = ("passed", "green") if passed else ("FAILED", "red")
        terminal.print_line(
            f"{word}: {_summary(failed, total, reduced)}{allowed}", f"bold {colour}"
        )
    return int(not passed)


def _summary(failed: int, total: int, reduced: int) -> str:
    more = f", and {reduced_values(reduced)}" if reduced else ""
    return f"{failed:,} of {matrices(total)} failed{more}"


def _first(code: Code) -> str:
    more = " …" if 0 < len(code.first) < code.count else ""
    return " ".join(map(index_text, code.first)) + more


def _lines(census: Census) -> list[str]:
    return [
        f"info {info}, {matrices(code.count)}: {code.meaning}: {_first(code)}"
        for (info, _), code in census.codes.items()
        if is_failure(info)
    ] + _reduced_lines(census)


def _reduced_lines(census: Census) -> list[str]:
    return [
        f"info {failure.info}, {reduced_values(failure.count)}: {meaning}"
        for failure, meaning in census.reduced_failures
    ]


def _report(census: Census) -> dict[str, Any]:
    reduced = [x._asdict() | {"meaning": meaning} for x, meaning in census.reduced_failures]
    return {
        "path": census.label,
        "command": census.command,
        "matrices": census.matrices,
        "failed": census.failed,
        "masked": census.masked,
        "failures": [
            {"info": info, "count": code.count, "meaning": code.meaning, "first": code.first}
            | ({"statement": statement} if statement else {})
            for (info, statement), code in census.codes.items()
            if is_failure(info)
        ],
    } | ({"reduced_failures": reduced} if reduced else {})


def _print_table(census: Census) -> None:
    command = f"{census.command} of " if census.command else ""
    terminal.print_line(f"{census.label}: {command}{matrices(census.matrices)}")
    terminal.print_table(
        [">Info", ">Matrices", "Meaning", "First"],
        (
            ((str(info), f"{code.count:,}", code.meaning, _first(code)), is_failure(info))
            for (info, _), code in census.codes.items()
        ),
    )
    for line in _reduced_lines(census):
        terminal.print_line(line, "red")
