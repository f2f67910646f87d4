"""Verdicts as JUnit XML, which CI services display."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from lacli.errors import InputError
from lacli.formats.sinks.staging import Destination, StagedFile
from lacli.wording import printable


class Case(NamedTuple):
    name: str
    #: Why it failed, in one line; None if it passed.
    failure: str | None
    details: Sequence[str] = ()


@contextmanager
def junit_cases(path: str | None, suite: str, protected: Iterable[Path]) -> Iterator[list[Case]]:
    """Yields a list for the cases, and writes them if there is a `path`. It claims that file before
    the work starts, and replaces only an earlier report."""
    cases: list[Case] = []
    if path is None:
        yield cases
        return
    if path in ("", "-"):
        raise InputError(f"--junit takes the name of a file, such as report.xml, not {path!r}")

    def is_report(existing: Path) -> bool:
        with existing.open("rb") as file:
            start = file.read(1024)
        if start and b"<testsuite" not in start:
            raise InputError(f"{path} exists and is not a JUnit report; give --junit another name")
        return True

    with StagedFile(Destination(path, False, tuple(protected)), is_report) as file:
        yield cases
        file.publish_bytes(_report(suite, cases))


def _report(suite_name: str, cases: Sequence[Case]) -> bytes:
    failures = sum(case.failure is not None for case in cases)
    counts = {"tests": str(len(cases)), "failures": str(failures), "errors": "0"}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name=suite_name)
    for name, failure, details in cases:
        case = ElementTree.SubElement(suite, "testcase", classname=suite_name, name=printable(name))
        text = "\n".join(map(printable, details))
        if failure is not None:
            ElementTree.SubElement(case, "failure", message=printable(failure)).text = text
        elif text:
            ElementTree.SubElement(case, "system-out").text = text
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"
