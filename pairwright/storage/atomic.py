"""Outputs are built aside and renamed into place, so that none is ever half written."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from pairwright.core.errors import InputError
from pairwright.core.run import check_may_write
from pairwright.storage.drafts import (
    is_out_of_room,
    is_work,
    naming_disk_errors,
    seal,
    work_folder,
    work_name,
)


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
            probe = nearest_existing(path if folder else path.absolute().parent) / work_name("draft")
            probe.touch(exist_ok=False)
            probe.unlink()
        except OSError as error:
            if is_out_of_room(error):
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
