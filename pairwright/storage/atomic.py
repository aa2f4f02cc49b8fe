"""Outputs are built aside and renamed into place, so that none is ever half written.

They are built in hidden work folders. Each is locked by its process, and so is known to be abandoned.
"""

import errno
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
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


def check_writable(path: Path, *, folder: bool) -> None:
    """Fail now, before any work or money goes into an output that cannot be written."""
    with naming_disk_errors(path):
        try:
            if path.exists() and path.is_dir() != folder:
                found, wanted = ("a file", "a folder") if folder else ("a folder", "a file")
                raise InputError(f"Cannot write {path}: it is {found}, and {wanted} is needed.")
            if path.exists() and not (folder or path.is_file()):
                raise InputError(f"Cannot write {path}: it is not a regular file.")
            # On Windows, `tempfile` would try two billion names in a folder that denies them all.
            probe = nearest_existing(path if folder else path.absolute().parent) / _work_name("draft")
            probe.touch(exist_ok=False)
            probe.unlink()
        except OSError as error:
            if _is_out_of_room(error):
                raise
            raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def nearest_existing(path: Path) -> Path:
    return next(place for place in (path, *path.absolute().parents) if place.exists())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a free path. If the block succeeds, a file there replaces `path`, or a folder becomes `path`."""
    check_may_write(path)
    target = path.resolve()
    with naming_disk_errors(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        with work_folder(target.parent, "draft") as work:
            yield (draft := work / target.name)
            if not is_work(target):
                seal(draft)
            draft.replace(target)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def free_name(path: Path, word: str) -> Path:
    stem, suffix = (path.stem, path.suffix) if path.is_file() else (path.name, "")
    names = (path.with_name(f"{stem}-{word}-{number}{suffix}") for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


def _work_name(purpose: Purpose) -> str:
    return f".pairwright-{purpose}-{secrets.token_hex(4)}"


def is_work(path: Path) -> bool:
    """Whether `path` is a work folder, or lies in one."""
    return any(part.startswith(_PREFIXES) for part in path.parts)


@contextmanager
def work_folder(parent: Path, purpose: Purpose) -> Iterator[Path]:
    check_may_write(parent)
    remove_abandoned(parent)
    folder = parent / _work_name(purpose)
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
        if _is_out_of_room(error):
            raise StoppedEarly(f"There is no room on the disk for {path}.") from error
        raise


def _is_out_of_room(error: Exception) -> bool:
    if isinstance(error, OSError | InputError):
        return getattr(error, "errno", None) in _NO_ROOM
    # safetensors and xlsxwriter give the system's error as text, in an exception of their own.
    return any(os.strerror(code) in str(error) for code in _NO_ROOM)
