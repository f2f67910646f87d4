"""An output is built under a name beside its own, and renamed when it is whole."""

import errno
import os
import shutil
import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import NamedTuple

from lacli.errors import InputError, MachineError
from lacli.formats.sinks import disk

_LONGEST_NAME = 255
_BAD_PLACE = (errno.ENOENT, errno.ENOTDIR, errno.EACCES, errno.EROFS, errno.ENAMETOOLONG)


class Destination(NamedTuple):
    """OUTPUT as the user gave it, and what may be replaced there."""

    label: str
    force: bool
    protected: tuple[Path, ...]
    #: Whether it is synced although it replaces nothing, and its name too.
    durable: bool = False


class OutputInUse(InputError):
    def __init__(self, label: str) -> None:
        super().__init__(
            f"another lacli run is writing {label}; wait for it or choose another path"
        )


class StagedFile(AbstractContextManager["StagedFile", None]):
    """OUTPUT.lacli-partial, open and locked: whoever holds the lock owns the output."""

    descriptor: int

    def __init__(
        self, destination: Destination, is_result: Callable[[Path], bool], *, reuse: bool = False
    ) -> None:
        """`is_result` recognizes an earlier result. `reuse` keeps what a killed run left."""
        self.label, self._force, self.protected, self.durable = destination
        self._is_result = is_result
        # Behind a symbolic link, the file is replaced and the link stays.
        self.target = Path(os.path.realpath(self.label))
        self.path = beside(self.target, ".lacli-partial")
        #: Whether closing leaves the unfinished file for --resume.
        self.resumable = reuse
        try:
            self.replaces()
            self._claim()
            if not reuse and not self._is_empty():
                # A new inode: without locks, another run may still be writing to the old one.
                self.close()
                self._claim()
        except OSError as error:
            if error.errno not in _BAD_PLACE:
                raise
            missing = error.errno == errno.ENOENT
            cause = f"the folder {self.target.parent} does not exist" if missing else error.strerror
            raise InputError(f"cannot write {self.label}: {cause}; choose another path") from None

    def replaces(self) -> bool:
        """Whether something is at the output. Refuses if that may not be replaced."""
        for path in self.protected:
            if self._holds(self.target, path) or self._holds(self.path, path):
                raise InputError(
                    f"writing {self.label} would replace the input {path}; choose another path"
                )
        if not os.path.lexists(self.target):
            return False
        self._check_kind()
        if not self._force and not self._is_result(self.target):
            raise InputError(
                f"{self.label} exists and is not a lacli result; give --force to replace it"
            )
        return True

    def seal(self) -> bool:
        """Ends the writing, and raises any error that the file system has held back until now.

        Returns whether there is an earlier output to replace.
        """
        # NFS reports a full quota only at close. The duplicate keeps the lock.
        written, self.descriptor = self.descriptor, os.dup(self.descriptor)
        os.close(written)
        replacing = self.replaces()
        if replacing or self.durable:
            self._sync()
        return replacing

    def publish(self) -> None:
        """Seals and renames. An earlier output goes only once the new one is safely on disk."""
        replacing = self.seal()
        if replacing:
            with suppress(OSError):  # not every file system has modes
                shutil.copymode(self.target, self.path)
        if not self._is_ours():
            raise MachineError(f"{self.path} was removed or replaced while it was being written")
        self._rename(replacing)
        if self.durable:
            disk.sync_names(self.target.parent)

    def publish_bytes(self, data: bytes) -> None:
        """For a file made in memory. Never open `path` again: on SMB, our lock refuses that."""
        with disk.writing(self.label):
            disk.write_at(self.descriptor, data, 0)
            self.publish()

    def close(self) -> None:
        try:
            if not self.resumable and self._is_ours():
                self._remove()
        finally:
            # What counts was confirmed by `seal` or at a checkpoint.
            with suppress(OSError):
                os.close(self.descriptor)

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _claim(self) -> None:
        while True:
            self.descriptor = self._open()
            if not disk.lock(self.descriptor):  # Without locks, `publish` notices a second run.
                os.close(self.descriptor)
                raise OutputInUse(self.label)
            if self._is_ours():
                return
            os.close(self.descriptor)  # its owner renamed it just before we got the lock

    def _is_ours(self) -> bool:
        try:
            return os.path.samestat(os.fstat(self.descriptor), os.lstat(self.path))
        except FileNotFoundError:
            return False

    def _holds(self, place: Path, path: Path) -> bool:
        return place.exists() and path.exists() and place.samefile(path)

    def _check_kind(self) -> None:
        if self.target.is_dir():
            raise InputError(f"{self.label} is a folder; choose another path")
        if not self.target.is_file():
            raise InputError(f"{self.label} is not a regular file; give - to write to a pipe")

    def _open(self) -> int:
        return os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)

    def _is_empty(self) -> bool:
        return os.fstat(self.descriptor).st_size == 0

    def _sync(self) -> None:
        disk.sync(self.descriptor)

    def _rename(self, replacing: bool) -> None:
        self.path.replace(self.target)

    def _remove(self) -> None:
        self.path.unlink()


class StagedFolder(StagedFile):
    """The same for a folder. `members` names the files that an earlier output there consists of."""

    def __init__(
        self,
        destination: Destination,
        is_result: Callable[[Path], bool],
        members: Callable[[Path], set[str]],
    ) -> None:
        self._members = members
        super().__init__(destination, is_result)

    def _holds(self, place: Path, path: Path) -> bool:
        return super()._holds(place, path) or super()._holds(place, path.resolve().parent)

    def _check_kind(self) -> None:
        if not self.target.is_dir():
            raise InputError(f"{self.label} is a file, not a folder; choose another path")
        members = self._members(self.target)
        for entry in sorted(self.target.iterdir()):
            # On other disks, macOS keeps the attributes of a.npy in ._a.npy.
            if entry.name.removeprefix("._") not in members or entry.is_dir():
                raise InputError(
                    f"the folder {self.label} holds other files, such as {entry.name}, and is "
                    "never replaced; choose a new or an empty folder"
                )
        if self.target.is_mount() or self.target.samefile("."):
            raise InputError(
                f"{self.label} is the current folder or a mount point, which cannot be replaced; "
                "name a folder inside it"
            )

    def _open(self) -> int:
        self.path.mkdir(exist_ok=True)
        return os.open(self.path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)

    def _is_empty(self) -> bool:
        return not os.listdir(self.descriptor)

    def _sync(self) -> None:
        for path in self.path.iterdir():
            disk.sync_path(path)
        disk.sync_names(self.path)

    def _rename(self, replacing: bool) -> None:
        earlier = beside(self.target, ".lacli-earlier")
        shutil.rmtree(earlier, ignore_errors=True)
        if not replacing:
            self.path.rename(self.target)
            return
        if disk.exchange(self.path, self.target):
            self.path.rename(earlier)
        else:
            self.target.rename(earlier)
            self.path.rename(self.target)
        # On NFS, a file that a reader has open cannot go yet; the next run removes it.
        shutil.rmtree(earlier, ignore_errors=True)

    def _remove(self) -> None:
        shutil.rmtree(self.path)


def beside(target: Path, suffix: str) -> Path:
    name = os.fsencode(target.name)
    if len(name) + len(suffix) > _LONGEST_NAME:
        return target.parent / f"{target.name[:50]}-{zlib.crc32(name):08x}{suffix}"
    return target.parent / (target.name + suffix)
