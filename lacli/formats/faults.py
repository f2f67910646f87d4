"""The messages for inputs that are damaged, in whatever format."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

from lacli.errors import InputError, LacliError, MachineError
from lacli.sizes import format_size, memory_limit

_OF_THE_MACHINE = (
    *(errno.EIO, errno.ENOMEM, errno.EMFILE, errno.ENFILE),
    *(errno.ESTALE, errno.ETIMEDOUT, errno.ENOTCONN, errno.EHOSTDOWN),
)
_OF_THE_PATH = (
    *(errno.EACCES, errno.EPERM, errno.ENOENT, errno.ELOOP, errno.ENAMETOOLONG),
    *(errno.EISDIR, errno.ENXIO, errno.EBADF),
)
#: Whatever runs Python has this much to spare, and to look up the limit takes a while.
_ALWAYS_FITS = 1 << 20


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


def cause_of(error: Exception) -> str:
    """What a library says, on one line, and without the quotes that a KeyError adds."""
    text = error.args[0] if isinstance(error, KeyError) and error.args else error
    return " ".join(str(text).split()) or type(error).__name__


@contextmanager
def reading(label: str) -> Iterator[None]:
    """Turns a failure to read into one message. Libraries raise every type on a damaged file."""
    try:
        yield
    except (LacliError, MemoryError, ImportError):
        raise
    except Exception as error:
        code = error.errno if isinstance(error, OSError) else None
        if code in _OF_THE_MACHINE:
            raise MachineError(f"cannot read {label}: {os.strerror(code)}") from error
        if code in _OF_THE_PATH:
            raise InputError(f"cannot read {label}: {os.strerror(code)}") from error
        raise InputError(
            f"{label} is truncated or damaged ({cause_of(error)}); write or copy it again"
        ) from error


def check_fits(what: str, size: int, way_out: str) -> None:
    """Refuses, before any allocation, what has to be in memory whole and cannot be."""
    if size > _ALWAYS_FITS and size > (limit := memory_limit()):
        raise InputError(
            f"{what} would need {format_size(size)} of memory, and there is "
            f"{format_size(limit)}; {way_out}"
        )
