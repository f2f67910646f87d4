"""How many matrices of a stored result got each info code, and which."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from math import prod

import numpy as np

from lacli.arrays import FAILED_STATEMENT, MASKED, Array, coordinates
from lacli.blocks import spans
from lacli.errors import InputError
from lacli.formats import Provenance, Stack, StoredResult
from lacli.operations import OPERATIONS
from lacli.operations.base import explain_alone
from lacli.wording import NAMED


def is_failure(info: int) -> bool:
    return info not in (0, MASKED)


@dataclass
class Code:
    meaning: str
    count: int = 0
    #: The first matrices that have it, in batch coordinates.
    first: list[list[int]] = field(default_factory=list)


class Census:
    """The info codes of one result."""

    def __init__(self, stored: StoredResult) -> None:
        self.label = stored.label
        self.command = stored.provenance.command if stored.provenance else None
        self._explain = _explainer(stored.provenance)
        info = stored.info()
        if info is None:
            raise InputError(
                f"{self.label} holds no info codes, so nothing shows that its matrices succeeded; "
                "write the result to .h5, .npz or DIR/, or save the codes with --info FILE.npy. "
                "For another program's result, `lacli verify --strict` is the whole gate"
            )
        self.info: Stack = info
        self.matrices = prod(info.shape)
        #: By info code, and by the statement of a formula that gave it, or 0.
        self.codes: dict[tuple[int, int], Code] = {}
        statements = stored.info(FAILED_STATEMENT) if self.command == "eval" else None
        self._statements = statements if statements and statements.shape == info.shape else None
        #: What has failed in a formula after its reductions, each with its meaning.
        self.reduced_failures = [
            (failure, self._explain(failure.info, failure.statement))
            for failure in (stored.provenance.reduced_failures if stored.provenance else ())
        ]

    @property
    def failed(self) -> int:
        return sum(code.count for (info, _), code in self.codes.items() if is_failure(info))

    @property
    def masked(self) -> int:
        return sum(code.count for (info, _), code in self.codes.items() if info == MASKED)

    def count(
        self, advance: Callable[[int], None], observe: Callable[[int, Array], None] | None = None
    ) -> None:
        """Reads the codes, and shows each block and its start to `observe`."""
        for start, stop in spans(self.matrices, self.info.dtype.itemsize):
            block = self.info.items(self.info.shape, start, stop)
            done, masked = block == 0, block == MASKED
            for info, where in ((0, done), (MASKED, masked)):
                if count := int(np.count_nonzero(where)):
                    self._code(info, 0).count += count
            failed = np.flatnonzero(~(done | masked))
            statements = np.zeros(failed.size, block.dtype)
            if self._statements:
                statements = self._statements.items(self.info.shape, start, stop)[failed]
            by_code = np.lexsort((statements, block[failed]))
            failed, statements = failed[by_code], statements[by_code]
            infos = block[failed]
            cuts = np.flatnonzero((np.diff(infos) != 0) | (np.diff(statements) != 0)) + 1
            for first, positions in zip([0, *cuts], np.split(failed, cuts), strict=True):
                if not positions.size:
                    continue
                code = self._code(int(infos[first]), int(statements[first]))
                code.count += positions.size
                for position in positions[: NAMED - len(code.first)]:
                    code.first.append(coordinates(start + position, self.info.shape))
            if observe:
                observe(start, block)
            advance(stop - start)
        self.info.finish()
        order = sorted(self.codes, key=lambda key: (key[0] != 0, is_failure(key[0]), key))
        self.codes = {key: self.codes[key] for key in order}

    def _code(self, info: int, statement: int) -> Code:
        if (info, statement) not in self.codes:
            self.codes[info, statement] = Code(self._explain(info, statement))
        return self.codes[info, statement]


def _explainer(provenance: Provenance | None) -> Callable[[int, int], str]:
    if provenance and provenance.command == "eval":
        from lacli.formulas import Bound

        with suppress(InputError):
            return Bound.recorded(provenance.options, provenance.inputs).explain
    explain = _explainer_of_command(provenance)
    return lambda info, statement: explain(info)


def _explainer_of_command(provenance: Provenance | None) -> Callable[[int], str]:
    """The meaning of a code may depend on the options too."""
    if provenance is None or (kind := OPERATIONS.get(provenance.command)) is None:
        return explain_alone
    for options in provenance.options, {}:
        with suppress(InputError):
            return kind.recorded(options).explain
    return explain_alone
