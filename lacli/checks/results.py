"""A stored result, and the operation that it claims to be the result of."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import Any

import numpy as np

from lacli.arrays import Array, Shape
from lacli.checks.hints import Alias, Hints, stored_names
from lacli.errors import InputError
from lacli.formats import Reading, Stack, StoredResult, open_result
from lacli.formats.reading import TABLE_OPTIONS
from lacli.operations import OPERATIONS, Operation

#: The keys of `options` that say how the inputs were read, beside those of the operation.
COMMON_OPTIONS = ("only", *Reading().options(), *TABLE_OPTIONS, "layouts")
FORMULA_COMMAND = "eval"


class Claim:
    """lacli's results name their command and options. For another program's, the user does."""

    def __init__(self, stored: StoredResult, hints: Hints) -> None:
        command, options, aliases = hints
        self.stored = stored
        self.label = stored.label
        provenance = stored.provenance
        #: Whether lacli wrote it.
        self.own = provenance is not None
        #: Its inputs, if it records them.
        self.origins = provenance.inputs if provenance else ()
        name = provenance.command if provenance else command
        if name is None:
            raise InputError(
                f"{self.label} is taken as a result, and does not record the command that made "
                "it; name that with --command"
            )
        if name == FORMULA_COMMAND:
            raise InputError(
                f"{self.label} records no formula, so --command {name} has nothing to go by; "
                "have `lacli eval` write to .h5, .npz or a folder, and verify or diff that"
            )
        if name not in OPERATIONS:
            raise InputError(f"the command is one of {', '.join(OPERATIONS)}, not {name!r}")
        if command not in (None, name):
            raise InputError(f"{self.label} is a result of {name}, not of {command}")
        self.kind = OPERATIONS[name]
        declared = self.kind.declared_options()
        self.options = dict(provenance.options if provenance else options)
        known = (*declared, *COMMON_OPTIONS)
        if not self.own and (unknown := [key for key in self.options if key not in known]):
            raise InputError(
                f"{name} has no option {unknown[0]!r}; --options takes {', '.join(known)}"
            )
        for key in ("column_major", *(key for key in declared if declared[key].default is False)):
            if not isinstance(self.options.get(key, False), int):
                raise InputError(f"the option {key} is true or false, not {self.options[key]!r}")
        names = (*self.kind.array_names, "info")
        #: What the file calls each of its arrays of this command.
        self.names = stored_names(stored, names, aliases, self.own)
        self.info = None
        if "info" in self.names or "info" in stored.refused:
            self.info = stored.info(self.names.get("info", "info"))
        if self.own and self.info is None:
            raise InputError(f"{self.label} has lost its info codes; compute it again")
        self.arrays = self._named_arrays(aliases)
        self._stacks = self.arrays | ({"info": self.info} if self.info else {})
        expected = {*self.names.values(), *stored.auxiliary, ""}
        #: The arrays that it holds besides, and what has an array's name but holds no numbers.
        self.unrecognised = [key for key in stored.arrays if key not in expected]
        self.unrecognised += [
            key for key in stored.refused if key in names and key not in self.names
        ]

    @property
    def reading(self) -> Reading:
        return Reading.recorded(self.options)

    @property
    def precision(self) -> np.dtype[Any] | None:
        """The real dtype of the coarsest array, if there is one that is not of integers."""
        dtypes = [stack.dtype for stack in self.arrays.values() if stack.dtype.kind in "fc"]
        if not dtypes:
            return None
        single = any(np.finfo(dtype).bits <= 32 for dtype in dtypes)
        return np.dtype(np.float32 if single else np.float64)

    @property
    def item_bytes(self) -> int:
        """About what one matrix takes once its arrays are in double precision."""
        sizes = [prod(stack.shape[len(self.batch) :]) for stack in self.arrays.values()]
        widest = max((stack.dtype.kind == "c" for stack in self.arrays.values()), default=False)
        return (1 + sum(sizes)) * (16 if widest else 8)

    def fits(self, operation: Operation, shapes: Sequence[Shape], batch: Shape | None) -> bool:
        """Whether the arrays are those of `operation` on items of these shapes. If so, it is
        settled as this result's `operation` and `batch`."""
        outputs = operation.outputs(*shapes)
        batches = {self.info.shape} if self.info else set()
        for name, stack in self.arrays.items():
            if name not in outputs:
                return False
            axes = len(stack.shape) - len(outputs[name].shape)
            if axes < 0 or stack.shape[axes:] != outputs[name].shape:
                return False
            batches.add(stack.shape[:axes])
        if len(batches) > 1 or batch not in (None, *batches):
            return False
        for name, stack in self.arrays.items():
            allowed = {"index": "iu", "real": "iuf"}.get(outputs[name].kind, "iufc")
            if stack.dtype.kind not in allowed:
                wanted = "integers" if outputs[name].kind == "index" else "real numbers"
                raise InputError(f"{stack.label} has dtype {stack.dtype}; it has to hold {wanted}")
        self.operation, self.batch = operation, batches.pop()
        self._indices = {"info", *(name for name in self.arrays if outputs[name].kind == "index")}
        self._defaults = [name for name in outputs if outputs[name].default]
        return True

    def objections(self) -> Iterator[str]:
        """What --strict has against the file as a whole, once it is settled."""
        if self.unrecognised:
            yield f"{self.label} holds {', '.join(self.unrecognised)}, which was not looked at"
        written = self.options.get("only") or self._defaults
        if self.own and (lost := [name for name in written if name not in self.names]):
            yield f"{self.label} has lost {', '.join(lost)}"
        for stack in self.arrays.values():
            if stack.has_gaps:
                yield f"{stack.label} was not written for every matrix"

    def describe(self) -> str:
        return ", ".join(f"{name} {x.shape} {x.dtype}" for name, x in self._stacks.items())

    def read(self, start: int, stop: int) -> dict[str, Array]:
        """A block of each array, and of `info` if there is one."""
        block = {}
        for name, stack in self._stacks.items():
            items = stack.items(self.batch, start, stop)
            whole_numbers = items.dtype.kind in "iu" and name not in self._indices
            block[name] = items.astype(np.float64) if whole_numbers else items
        return block

    def finish(self) -> None:
        for stack in self._stacks.values():
            stack.finish()

    def _named_arrays(self, aliases: Sequence[Alias]) -> dict[str, Stack]:
        names, stored = self.kind.array_names, self.stored.arrays
        if "" in stored:
            usual = [name for name in names if name not in ("rcond", "rank")]
            lone = self.options.get("only") or usual
            lone = [lone] if isinstance(lone, str) else lone
            if not isinstance(lone, list) or len(lone) != 1 or lone[0] not in names:
                raise InputError(
                    f"{self.label} holds one array without a name; say which of "
                    f"""{", ".join(names)} it is, as in --options '{{"only": ["{names[0]}"]}}'"""
                )
            return {lone[0]: stored[""]}
        arrays = {name: stored[self.names[name]] for name in names if name in self.names}
        if not arrays and not self.own:
            _check_aliases([alias for alias in aliases if alias.name != "info"], self)
            raise InputError(
                f"{self.label} holds none of the arrays of {self.kind.name} ({', '.join(names)}); "
                f"it has {', '.join(stored) or 'no arrays'}. Name them with --map NAME=THEIRS"
            )
        return arrays


def open_stored(path: str, hints: Hints, batch_axes: int | None = None) -> StoredResult:
    return open_result(
        path,
        column_major=bool(hints.options.get("column_major")),
        batch_axes=batch_axes,
        info_names=[theirs for name, theirs in hints.aliases if name == "info"],
    )


def is_of_formula(stored: StoredResult) -> bool:
    return stored.provenance is not None and stored.provenance.command == FORMULA_COMMAND


def claims_of(results: Sequence[StoredResult], hints: Hints) -> list[Claim]:
    claims = [Claim(stored, hints) for stored in results]
    _check_aliases(hints.aliases, *claims)
    return claims


def _check_aliases(aliases: Sequence[Alias], *claims: Claim) -> None:
    """A slip in --map would leave an array unchecked."""
    for alias in aliases:
        if all(claim.names.get(alias.name) != alias.theirs for claim in claims):
            held = "; ".join(
                f"{claim.label} holds {', '.join(filter(None, claim.stored.arrays)) or 'no names'}"
                for claim in claims
            )
            raise InputError(f"{alias} names no array of another program: {held}")
