"""The system calls behind writing fast and safely."""

import ctypes
import errno
import fcntl
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from lacli.arrays import Array
from lacli.errors import InputError, MachineError
from lacli.sizes import format_size

#: For a longer write Linux seeks large runs of free pages, which a virtual machine has often given
#: back to its host. Touching those took two fifths of a run.
_WRITE_BYTES = 256 << 10
_LINUX = sys.platform == "linux"
_SYNC_STEP = 16 << 20
#: An output past this, and past the size of the whole disk, is the input's fault.
_ABSURD = 1 << 40
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2
#: How a file system says that it has no fsync, which is not a failure to write.
_NO_SYNC = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY)


@contextmanager
def writing(label: str) -> Iterator[None]:
    """Turns a failed system call into a message that names the output."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise MachineError(f"cannot write {label}: {error.strerror or error}") from error


def as_bytes(data: Array | bytes) -> memoryview:
    if isinstance(data, bytes):
        return memoryview(data)
    return np.ascontiguousarray(data).reshape(-1).view(np.uint8).data


def write_at(descriptor: int, data: Array | bytes, offset: int) -> None:
    rest = as_bytes(data)
    while rest:
        written = os.pwrite(descriptor, rest[:_WRITE_BYTES], offset)
        rest, offset = rest[written:], offset + written


def check_room(folder: Path, size: int, label: str) -> None:
    """Refuses an output that cannot fit, before any work."""
    total, _, free = shutil.disk_usage(folder)
    # Some network and FUSE file systems report no size at all.
    if total and size > free:
        raise (InputError if size > max(total, _ABSURD) else MachineError)(
            f"{label} needs {format_size(size)}, and its disk has {format_size(free)} of space "
            "left; write it elsewhere, or write less with --only or --select"
        )


def lock(descriptor: int) -> bool:
    """False if another process holds the lock. NFS and Lustre may have none; that is no refusal."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True


def reserve(descriptor: int, size: int) -> None:
    """Grows a file to `size` and claims its blocks: writes get faster, and cannot run out of room.

    This is not os.posix_fallocate, which writes the whole file where the file system cannot do it.
    """
    if _LINUX and size:
        fallocate = ctypes.CDLL(None, use_errno=True).fallocate
        failed = fallocate(descriptor, 0, ctypes.c_int64(0), ctypes.c_int64(size))
        code = ctypes.get_errno()
        if failed and code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise OSError(code, os.strerror(code))
    os.ftruncate(descriptor, size)


def confirm_writes(descriptor: int) -> None:
    """Raises the error that NFS, SMB or FUSE has held back, such as a full quota.

    They send their cache to the server whenever a descriptor is closed, even a duplicate, and
    report there. Unlike fsync, this costs nothing on a local disk.
    """
    os.close(os.dup(descriptor))


def barrier(descriptor: int) -> None:
    """fsync, where the file system has it. That of macOS stops at the disk's cache."""
    ways: list[Callable[[int], object]] = [os.fsync]
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        ways.insert(0, lambda file: fcntl.fcntl(file, full_sync))
    for way in ways:
        try:
            way(descriptor)
            return
        except OSError as error:
            if error.errno not in _NO_SYNC:
                raise


def sync(descriptor: int) -> None:
    """A barrier, after starting the write-back in pieces so that a signal need not wait for it."""
    if _LINUX:
        for offset in range(0, os.fstat(descriptor).st_size - _SYNC_STEP, _SYNC_STEP):
            with suppress(OSError):  # only advice
                os.posix_fadvise(descriptor, offset, _SYNC_STEP, os.POSIX_FADV_DONTNEED)
    barrier(descriptor)


def sync_path(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        sync(descriptor)
    finally:
        os.close(descriptor)


def sync_names(folder: Path) -> None:
    """Puts a folder's entries on the disk, unless we may only write to it and not read it."""
    with suppress(PermissionError):
        sync_path(folder)


def exchange(first: Path, second: Path) -> bool:
    """Swaps two names in one step. False where the system or the file system cannot."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    names = (_AT_FDCWD, os.fsencode(first), _AT_FDCWD, os.fsencode(second))
    return rename is not None and rename(*names, _RENAME_EXCHANGE) == 0
