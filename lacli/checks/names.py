"""--map: another program's names for the arrays of a result."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lacli.errors import InputError
from lacli.formats import StoredResult


class Alias(NamedTuple):
    name: str
    theirs: str

    def __str__(self) -> str:
        return f"--map {self.name}={self.theirs}"


def parse_aliases(texts: Iterable[str]) -> list[Alias]:
    aliases = []
    for text in texts:
        name, _, theirs = text.partition("=")
        if not name or not theirs.lstrip("/"):
            raise InputError(f"--map takes NAME=THEIRS, such as eigenvalues=w, not {text!r}")
        aliases.append(Alias(name, theirs.lstrip("/")))
    return list(dict.fromkeys(aliases))


def stored_names(
    stored: StoredResult, names: Sequence[str], aliases: Sequence[Alias], own: bool
) -> dict[str, str]:
    """For each of lacli's `names` that the file holds, what it is called there.

    An alias is for whichever file has its array. In a result of lacli, lacli's names keep their
    meaning, so that `--map reflectors=r` in `diff` is for the other file alone.
    """
    found: dict[str, str] = {}
    for alias in aliases:
        name, theirs = alias
        if name not in names:
            raise InputError(
                f"{alias}: lacli's name comes first, and here it is one of {', '.join(names)}"
            )
        if theirs in stored.refused:
            raise InputError(f"{alias}: {stored.label}:{theirs} {stored.refused[theirs]}")
        if theirs not in stored.arrays or (own and theirs in names and theirs != name):
            continue
        if name in found or theirs in found.values():
            twice = name if name in found else theirs
            raise InputError(f"--map names {twice} twice for {stored.label}; leave one out")
        found[name] = theirs
    unmapped = stored.arrays.keys() - found.values()
    return {name: found.get(name, name) for name in names if name in found or name in unmapped}
