"""Hides the warnings of other libraries, on any thread."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

#: The filters belong to the process. Threads that save and restore them out of order would leave
#: them ignoring everything for good.
_FILTERS = RLock()


@contextmanager
def warnings_ignored() -> Iterator[None]:
    with _FILTERS, warnings.catch_warnings(action="ignore"):
        yield
