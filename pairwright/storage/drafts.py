"""Hidden folders in which a command works. Each is locked by its process, and so is known to be abandoned."""

import errno
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from pairwright.core.errors import InputError, StoppedEarly
from pairwright.core.run import check_may_write

JOURNAL = ".pairwright-journal.json"
"""While a folder holds this, its swap's work folder holds parts of its versions."""

Purpose = Literal["draft", "swap", "claim"]

_PREFIXES = (".pairwright-draft-", ".pairwright-swap-", ".pairwright-claim-")
_LOCK = ".pairwright-lock"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_SECONDS_TO_TAKE_A_LOCK = 60


def work_name(purpose: Purpose) -> str:
    return f".pairwright-{purpose}-{secrets.token_hex(4)}"


def is_work(path: Path) -> bool:
    """Whether `path` is a work folder, or lies in one."""
    return any(part.startswith(_PREFIXES) for part in path.parts)


@contextmanager
def work_folder(parent: Path, purpose: Purpose) -> Iterator[Path]:
    check_may_write(parent)
    remove_abandoned(parent)
    folder = parent / work_name(purpose)
    try:
        folder.mkdir()  # On Windows, what is built in a folder from `tempfile` admits only its owner.
        with lock_of(folder):
            yield folder
    finally:
        remove_work(folder)


def lock_of(folder: Path, *, blocking: bool = True) -> FileLock:
    """The system releases it when its process ends, however that ends."""
    if folder.is_symlink() or (folder / _LOCK).is_symlink():
        raise PermissionError(errno.EPERM, "a link stands in for its lock", str(folder))
    return FileLock(folder / _LOCK, mode=0o666, blocking=blocking)  # Other users must be able to test it.


def is_in_use(folder: Path) -> bool:
    try:
        with lock_of(folder, blocking=False):
            return False
    except Timeout:
        return True


def remove_work(folder: Path) -> None:
    if not (folder.name.startswith(".pairwright-swap-") and (folder.parent / JOURNAL).exists()):
        shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned(parent: Path) -> None:
    """A killed process leaves its work folders behind, but not their locks."""
    for folder in filter(lambda path: path.name.startswith(_PREFIXES), parent.glob(".pairwright-*")):
        with suppress(OSError):
            # One that is new and still empty may be about to be locked.
            is_old = time.time() - folder.stat().st_mtime > _SECONDS_TO_TAKE_A_LOCK
            has_content = any(path.name != _LOCK for path in folder.iterdir())
            if (is_old or has_content) and not is_in_use(folder):
                remove_work(folder)


def seal(draft: Path) -> None:
    """Make a finished file or folder fit to be renamed into place, even if the power then fails."""
    for path in (draft, *draft.rglob("*")):
        if path.is_symlink() or not path.is_file():
            continue
        # safetensors ignores the umask, so a service run by another user could read all but the weights.
        if path.suffix == ".safetensors" and path != draft:
            path.chmod(draft.stat().st_mode & 0o666)
        with suppress(PermissionError), path.open("r+b") as written:  # A plug-in may write read-only files.
            os.fsync(written.fileno())


@contextmanager
def naming_disk_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Is it open elsewhere?") from error
    except Exception as error:
        if is_out_of_room(error):
            raise StoppedEarly(f"There is no room on the disk for {path}.") from error
        raise


def is_out_of_room(error: Exception) -> bool:
    if isinstance(error, OSError | InputError):
        return getattr(error, "errno", None) in _NO_ROOM
    # safetensors and xlsxwriter give the system's error as text, in an exception of their own.
    return any(os.strerror(code) in str(error) for code in _NO_ROOM)
