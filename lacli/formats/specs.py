"""An input as it is typed: FILE, a pattern or a literal, then :NAME, then [INDEX].

Paths and names may hold colons, brackets and stars, so what exists wins.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from lacli.errors import InputError
from lacli.formats.sources import split_spec


class Spec(NamedTuple):
    #: A path, -, a literal, or a pattern.
    file: str
    #: With the index, if there is one: only the file can tell where the name ends.
    name: str | None = None
    #: With its brackets, if there is no name.
    index: str = ""  # type: ignore[assignment]  # Hides tuple.index.
    #: What a pattern matches, in natural order.
    matches: tuple[str, ...] = ()

    @property
    def is_literal(self) -> bool:
        return _is_bracketed(self.file) and not self.matches and not os.path.lexists(self.file)

    def absolute(self) -> "Spec":
        if self.file == "-" or self.is_literal:
            return self
        folder, rest = split_pattern(self.file) if self.matches else (self.file, "")
        folder = os.path.realpath(folder)
        return self._replace(file=os.path.join(folder, rest) if rest else folder)

    def __str__(self) -> str:
        return self.file + (f":{self.name}" if self.name else "") + self.index


def parse_spec(text: str) -> Spec:
    text = _at_home(text)
    file, name = split_spec(text)
    if file == "-" or os.path.lexists(file):
        return Spec(file, name)
    cuts = list(index_cuts(text))
    for cut in cuts:
        if text[:cut] == "-" or os.path.lexists(text[:cut]):
            return Spec(text[:cut], None, text[cut:])
    bare = text[: min(cuts, default=len(text))]
    if not _is_bracketed(bare) and re.search(r"[*?\[]", text):
        for spec in _as_patterns(text, cuts):
            if matches := matching(spec.file):
                return spec._replace(matches=matches)
        if re.search(r"[*?]", bare):
            raise InputError(f"no file matches {bare}; check the pattern, and the current folder")
    return Spec(bare, None, text[len(bare) :])


def is_standard_input(text: str) -> bool:
    return text.startswith("-") and parse_spec(text).file == "-"


def absolute_spec(text: str) -> str:
    """The same input, for a process with another working directory."""
    return str(parse_spec(text).absolute())


def expanded(paths: list[str]) -> list[str]:
    """With the files of each quoted pattern in its place."""
    paths = list(map(_at_home, paths))
    return [x for path in paths for x in (not os.path.lexists(path) and matching(path)) or [path]]


def index_cuts(text: str) -> Iterator[int]:
    """Where the groups in brackets at the end of `text` begin, from the last to the first."""
    depth = 0
    for place in range(len(text) - 1, 0, -1):
        if not depth and text[place] != "]":
            return
        depth += (text[place] == "]") - (text[place] == "[")
        if not depth:
            yield place


def split_pattern(pattern: str) -> tuple[str, str]:
    """The leading folders, which exist as they are spelled, and the rest."""
    folder = os.path.dirname(pattern)
    while folder and not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    return folder, pattern[len(folder) :].lstrip("/")


def matching(pattern: str) -> tuple[str, ...]:
    """In natural order, in which sub-2 comes before sub-10."""
    from glob import glob

    def key(name: str) -> list[tuple[list[int | str], str]]:
        def pieces(part: str) -> list[int | str]:
            found = re.split("([0-9]+)", part.casefold())
            return [int(piece) if k % 2 else piece for k, piece in enumerate(found)]

        return [(pieces(part), part) for part in name.split("/")]

    folder, rest = split_pattern(pattern)
    names = set(glob(rest, root_dir=folder or None, recursive=True))
    return tuple(os.path.join(folder, name) for name in sorted(names, key=key))


def _at_home(text: str) -> str:
    """The quotes that a pattern or an index needs keep the shell from expanding ~ too."""
    return os.path.expanduser(text) if text.startswith("~/") and not os.path.lexists("~") else text


def _is_bracketed(text: str) -> bool:
    return text.lstrip().startswith("[") and text.rstrip().endswith("]")


def _as_patterns(text: str, cuts: list[int]) -> Iterator[Spec]:
    """Brackets at the end are an index if they can be, and else a set of characters."""
    from lacli.formats.indexing import parse_index

    for cut in reversed(cuts):
        with suppress(InputError):
            parse_index(text[cut:])
            yield Spec(text[:cut], None, text[cut:])
    yield Spec(text)
    for colon in reversed([found.start() for found in re.finditer(":", text)]):
        if colon:
            yield Spec(text[:colon], text[colon + 1 :] or None)
    # An index that is not valid is reported as such, once the files are found.
    yield from (Spec(text[:cut], None, text[cut:]) for cut in cuts)
