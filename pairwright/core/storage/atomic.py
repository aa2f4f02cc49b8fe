"""Outputs are built aside and renamed into place, so that none is ever half written."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from pairwright.core.errors import InputError, StoppedEarly

_ASIDE, _LOCK = ".pairwright-", ".pairwright-lock"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def check_writable(path: Path, *, folder: bool) -> None:
    """Fail now, before any work or money goes into an output that cannot be written."""
    try:
        if path.exists() and path.is_dir() != folder:
            found, wanted = ("a file", "a folder") if folder else ("a folder", "a file")
            raise InputError(f"Cannot write {path}: it is {found}, and {wanted} is needed.")
        if path.exists() and not (folder or path.is_file()):
            raise InputError(f"Cannot write {path}: it is not a regular file.")
        home = next(
            place
            for place in (path, *path.absolute().parents)
            if place.exists() and (folder or place != path)
        )
        tempfile.TemporaryFile(dir=home).close()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a free path. The file or folder built there replaces `path` if the block succeeds."""
    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_drafts(target)
        with (
            tempfile.TemporaryDirectory(prefix=_ASIDE, dir=target.parent) as aside,
            FileLock(Path(aside, _LOCK)),
        ):
            draft = Path(aside, target.name)
            yield draft
            if draft.is_file():
                with draft.open("r+b") as written:
                    os.fsync(written.fileno())
            # safetensors ignores the umask, so a service run by another user could read all but the weights.
            for weights in draft.rglob("*.safetensors"):
                weights.chmod(draft.stat().st_mode & 0o666)
            _swap(draft, target)
    except OSError as error:
        if error.errno in _NO_ROOM:
            raise StoppedEarly(f"There is no room on the disk for {path}.") from error
        if isinstance(error, PermissionError):
            raise InputError(f"Cannot write {path}: {error.strerror}. Is it open elsewhere?") from error
        raise


def _remove_abandoned_drafts(target: Path) -> None:
    """A killed process leaves its draft behind, but not its lock."""
    for aside in target.parent.glob(f"{_ASIDE}*"):
        with suppress(Timeout, OSError):
            if (aside / target.name).exists():
                with FileLock(aside / _LOCK, blocking=False):
                    shutil.rmtree(aside)


def _swap(draft: Path, target: Path) -> None:
    if not target.is_dir():
        draft.replace(target)
        return
    # A folder cannot be renamed over another. The old one stays in sight until the new one stands.
    old = target.rename(target.with_name(f"{target.name}.old{draft.parent.name}"))
    try:
        draft.rename(target)
    except BaseException:
        old.rename(target)
        raise
    shutil.rmtree(old)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
