"""Hides the warnings of other libraries, on any thread."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

#: The filters belong to the process. Threads that save and restore them out of order would leave
#: them ignoring everything for good.
_FILTERS = RLock()
# A child must inherit neither those filters nor a lock that no thread of its own will release.
os.register_at_fork(
    before=_FILTERS.acquire, after_in_parent=_FILTERS.release, after_in_child=_FILTERS.release
)


@contextmanager
def warnings_ignored() -> Iterator[None]:
    with _FILTERS, warnings.catch_warnings(action="ignore"):
        yield
