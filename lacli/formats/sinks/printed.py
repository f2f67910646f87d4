"""A result as text on standard output, each array as `lacli show` prints it."""

import json
import shutil
import sys
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import IO

import numpy as np

from lacli.arrays import CODE_ARRAYS, MASKED, Array
from lacli.errors import InputError
from lacli.formats.as_text import STYLES, Shown
from lacli.formats.excerpt import Excerpt
from lacli.formats.labels import Labels
from lacli.formats.provenance import INTERNAL
from lacli.formats.sinks import disk
from lacli.formats.sinks.base import Contents, Sink
from lacli.last_words import write_last_words

#: An array that waits for its turn moves from memory to a temporary file beyond this.
_WAITING_BYTES = 1 << 20
_INCOMPLETE = "\nINCOMPLETE: the run stopped before this text was whole\n"
_CUT = "\nCut short. Add --format table to print all of it, or write it to a file.\n"


class PrintedSink(Sink):
    """Without a format, the arrays are cut short, and printed when the run has ended.

    With one they are whole: the first is printed as it comes, and the others wait for their turn.
    """

    def __init__(self, contents: Contents, format: str | None) -> None:
        super().__init__("standard output", contents)
        if any(name.startswith(INTERNAL) for name in contents.every_array):
            raise InputError("a shard of a formula cannot be printed; write .h5, .npz or a folder")
        self._format = format or "table"
        only = (contents.provenance and contents.provenance.options.get("only")) or ()
        data = [name for name in (*contents.arrays, *contents.whole) if name not in CODE_ARRAYS]
        codes = [name for name in CODE_ARRAYS if name in contents.arrays]
        #: The arrays that are printed whatever the values are.
        self._certain = data or [name for name in codes if name in only] or codes[:1]
        #: What a table adds if a matrix fails. Scripts get the same arrays from every run.
        self._if_failed = [name for name in codes if name not in self._certain]
        if format == "json":
            self._certain = self._certain + self._if_failed
        if format in ("json", "tsv"):
            self._if_failed = []
        shown = {name: _shown(contents, name) for name in (*self._certain, *self._if_failed)}
        self._styles = {name: STYLES[self._format](shown[name]) for name in shown if format}
        room = shutil.get_terminal_size().columns
        self._excerpts = {name: Excerpt(shown[name], room) for name in shown if not format}
        self._waiting: dict[str, IO[bytes]] = {
            name: self.enter_context(tempfile.SpooledTemporaryFile(_WAITING_BYTES))  # noqa: SIM115
            for name in list(self._styles)[1:]
        }
        self._failed = self._begun = self._whole = False
        self.callback(self._mark_if_incomplete)

    def _write(self, start: int, arrays: Mapping[str, Array]) -> None:
        if "info" in arrays and not self._failed:
            self._failed = bool(np.any((arrays["info"] != 0) & (arrays["info"] != MASKED)))
        for name, array in arrays.items():
            if name in self._excerpts:
                self._excerpts[name].add(array)
            elif name in self._waiting:
                with disk.writing(f"a temporary file in {tempfile.gettempdir()}"):
                    self._waiting[name].write(disk.as_bytes(array))
            elif name in self._styles:
                self._begin()
                _print(self._styles[name].body(array))

    def _commit(self) -> None:
        names = self._certain + (self._if_failed if self._failed else [])
        if self._excerpts:
            texts = [f"{name}: {self._excerpts[name].text()}" for name in names]
            _print(["\n".join(texts), _CUT * any(self._excerpts[name].is_cut for name in names)])
            return
        self._begin()
        for position, name in enumerate(names):
            if position:
                _print([",\n" if self._format == "json" else "\n", self._head(name)])
                self._print_waiting(name)
            tail = self._styles[name].tail()
            _print([tail.rstrip("\n")])
        _print(["}\n" * (self._format == "json")])
        with suppress(AttributeError, ValueError):  # A replaced stream has no descriptor.
            disk.confirm_writes(sys.stdout.fileno())
        self._whole = True

    def _begin(self) -> None:
        if not self._begun:
            self._begun = True
            _print(["{" * (self._format == "json"), self._head(self._certain[0])])

    def _head(self, name: str) -> str:
        if self._format == "tsv":
            # Not a comment, or a reader of numbers would join the arrays without a word.
            return f"{name}\n" if len(self._certain) > 1 else ""
        key = json.dumps(name) if self._format == "json" else name
        return f"{key}: {self._styles[name].head()}"

    def _print_waiting(self, name: str) -> None:
        file, style = self._waiting[name], self._styles[name]
        line_bytes = max(1, style.shown.width * style.shown.dtype.itemsize)
        file.seek(0)
        while data := file.read(max(1, _WAITING_BYTES // line_bytes) * line_bytes):
            _print(style.body(np.frombuffer(data, style.shown.dtype)))

    def _mark_if_incomplete(self) -> None:
        """What has gone down a pipe cannot be taken back, and fewer lines would look whole."""
        if self._begun and not self._whole:
            interrupted = not isinstance(sys.exception(), Exception | None)
            write_last_words(lambda: _print([_INCOMPLETE]), interrupted=interrupted)


def _shown(contents: Contents, name: str) -> Shown:
    shape = contents.shape(name)
    if name in contents.whole:
        labels = Labels.unnamed(len(shape))
    else:
        item_axes = [None] * (len(shape) - len(contents.batch))
        labels = contents.labels.arranged([*range(len(contents.batch)), *item_axes])
    return Shown(name, shape, contents.every_array[name].dtype, labels)


def _print(texts: Iterable[str]) -> None:
    sys.stdout.writelines(texts)
    sys.stdout.flush()
