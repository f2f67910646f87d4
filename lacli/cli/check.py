"""`lacli check`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lacli.cli import terminal, tool_options, verdicts
from lacli.cli.verdicts import index_text
from lacli.wording import matrices

if TYPE_CHECKING:
    from lacli.census import Census, Code


def check(
    results: Annotated[
        list[str],
        typer.Argument(metavar="RESULT...", help=".h5, .npz, DIR/, or the .npy that --info saved."),
    ],
    max_failures: Annotated[
        int, typer.Option(metavar="N", min=0, help="Pass with up to N failed matrices in all.")
    ] = 0,
    junit: tool_options.Junit = None,
    json: tool_options.Json = False,
    quiet: tool_options.NoProgress = False,
) -> int:
    """Count the info codes of results, explain them, and name the matrices that failed.

    Example:
      lacli check out.h5 --junit report.xml
    """
    from lacli.census import Census
    from lacli.checks.junit import Case
    from lacli.formats import open_result

    censuses, paths = [], []
    for path in results:
        # One at a time: there may be more shards than a process may have open files.
        with open_result(path) as stored:
            censuses.append(census := Census(stored))
            paths += stored.paths
            for warning in stored.warnings:
                terminal.warn(warning)
            with terminal.progress(census.matrices, "check", quiet) as advance:
                census.count(advance)
    failed = sum(census.failed for census in censuses)
    total = sum(census.matrices for census in censuses)
    passed = failed <= max_failures

    with verdicts.junit_cases(junit, "lacli check", paths) as cases:
        for census in censuses:
            failure = _summary(census.failed, census.matrices) if census.failed else None
            cases.append(Case(census.label, None if passed else failure, list(_lines(census))))
    if json:
        codes: dict[str, int] = {}
        for census in censuses:
            for info, code in census.codes.items():
                codes[str(info)] = codes.get(str(info), 0) + code.count
        terminal.print_json(
            {"passed": passed, "matrices": total, "failed": failed, "codes": codes}
            | {"max_failures": max_failures, "results": list(map(_report, censuses))}
        )
    else:
        for census in censuses:
            _print_table(census)
        allowed = f", {max_failures:,} allowed" if max_failures else ""
        verdicts.print_verdict(passed, _summary(failed, total) + allowed)
    return int(not passed)


def _summary(failed: int, total: int) -> str:
    return f"{failed:,} of {matrices(total)} failed"


def _first(code: "Code") -> str:
    more = " …" if 0 < len(code.first) < code.count else ""
    return " ".join(map(index_text, code.first)) + more


def _lines(census: "Census") -> Iterator[str]:
    for info, code in census.codes.items():
        if info:
            yield f"info {info}, {matrices(code.count)}: {code.meaning}: {_first(code)}"


def _report(census: "Census") -> dict[str, Any]:
    return {
        "path": census.label,
        "command": census.command,
        "matrices": census.matrices,
        "failed": census.failed,
        "failures": [
            {"info": info, "count": code.count, "meaning": code.meaning, "first": code.first}
            for info, code in census.codes.items()
            if info
        ],
    }


def _print_table(census: "Census") -> None:
    command = f"{census.command} of " if census.command else ""
    verdicts.print_line(f"{census.label}: {command}{matrices(census.matrices)}")
    verdicts.print_table(
        [">Info", ">Matrices", "Meaning", "First"],
        (
            ((str(info), f"{code.count:,}", code.meaning, _first(code)), info != 0)
            for info, code in census.codes.items()
        ),
    )
