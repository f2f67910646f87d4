"""Verdicts as JUnit XML, which CI services display."""

from collections.abc import Iterable, Sequence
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


def stage_report(path: str, protected: Iterable[Path]) -> StagedFile:
    """Claims the file before the work starts. Only an earlier report is replaced."""

    if path in ("", "-"):
        raise InputError(f"--junit takes the name of a file, such as report.xml, not {path!r}")

    def is_report(existing: Path) -> bool:
        with existing.open("rb") as file:
            start = file.read(1024)
        if start and b"<testsuite" not in start:
            raise InputError(f"{path} exists and is not a JUnit report; give --junit another name")
        return True

    return StagedFile(Destination(path, False, tuple(protected)), is_report)


def write_report(file: StagedFile, suite_name: str, cases: Sequence[Case]) -> None:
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
    file.publish_bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n")
