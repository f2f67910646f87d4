"""The messages for inputs that are damaged, in whatever format."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

from lacli.errors import InputError, LacliError, MachineError
from lacli.sizes import format_size, memory_limit


def truncated(label: str, found: int, needed: int) -> InputError:
    return InputError(
        f"{label} is truncated: it has {found:,} bytes of data where its header calls for "
        f"{needed:,}; write or copy it again"
    )


def trailing(label: str) -> InputError:
    return InputError(
        f"{label} has trailing bytes after its array, as when several arrays are saved to one "
        "file; stack them (numpy.stack or numpy.concatenate) and save once"
    )


@contextmanager
def reading(label: str) -> Iterator[None]:
    """Turns a failure to read into one message. Libraries raise every type on a damaged file."""
    try:
        yield
    except (LacliError, MemoryError):
        raise
    except Exception as error:
        code = error.errno if isinstance(error, OSError) else None
        if code in (errno.EIO, errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.ESTALE):
            raise MachineError(f"cannot read {label}: {os.strerror(code)}") from error
        if code in (errno.EACCES, errno.ENOENT, errno.ELOOP, errno.ENXIO, errno.EBADF):
            raise InputError(f"cannot read {label}: {os.strerror(code)}") from error
        cause = " ".join(str(error).split()) or type(error).__name__
        raise InputError(
            f"{label} is truncated or damaged ({cause}); write or copy it again"
        ) from error


def check_fits(what: str, size: int, way_out: str) -> None:
    """Refuses, before any allocation, what has to be in memory whole and cannot be."""
    limit = memory_limit()
    if size > limit:
        raise InputError(
            f"{what} would need {format_size(size)} of memory, and there is "
            f"{format_size(limit)}; {way_out}"
        )
