"""--command, --options and --map: they stand in for what another program's result does not say."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from lacli.errors import InputError
from lacli.formats import Reading, StoredResult


class Alias(NamedTuple):
    name: str
    theirs: str

    def __str__(self) -> str:
        return f"--map {self.name}={self.theirs}"


class Hints(NamedTuple):
    command: str | None
    options: Mapping[str, Any]
    aliases: Sequence[Alias]


class Given(NamedTuple):
    """What `verify` is told of the inputs, in the place of what the result records."""

    mask: str | None = None
    #: The layout options, once the names of the inputs are known, and whether they are a formula's.
    reading_for: Callable[[Mapping[str, int], bool], Reading] = lambda inputs, formula: Reading()


def parse_hints(command: str | None, options: str | None, maps: Iterable[str] | None) -> Hints:
    try:
        given = json.loads("{}" if options is None else options)
    except ValueError:
        given = None
    if not isinstance(given, dict):
        raise InputError(f"""--options is a JSON object such as '{{"keep": 4}}', not {options!r}""")
    aliases = []
    for text in maps or ():
        name, _, theirs = text.partition("=")
        if not name or not theirs.lstrip("/"):
            raise InputError(f"--map takes NAME=THEIRS, such as eigenvalues=w, not {text!r}")
        aliases.append(Alias(name, theirs.lstrip("/")))
    given = {key.replace("-", "_"): value for key, value in given.items()}
    return Hints(command, given, list(dict.fromkeys(aliases)))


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
