"""Changing several files of a folder as one transaction, and making it whole again after a kill.

1. New files are built in a work folder, under `next`, which mirrors the folder.
2. The journal is written. Until then nothing has changed. From then on, whoever opens the folder goes on.
3. What is to move is gathered into `next`, and what is to go into `old`. Then `next` is renamed to `ready`.
4. `ready` is merged into the folder. This never overwrites, so whatever else the folder holds stays.

Steps 3 and 4 only rename, so they need no room on the disk, and either can be repeated from its start.
"""

import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from glob import escape
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from pairwright.core.errors import InputError, StoppedEarly, first_line
from pairwright.core.progress import log
from pairwright.storage.atomic import (
    JOURNAL,
    free_name,
    is_in_use,
    is_work,
    lock_of,
    naming_disk_errors,
    remove_abandoned,
    remove_work,
    seal,
    work_folder,
)
from pairwright.storage.cards import MODEL_CARD, README, is_card
from pairwright.storage.migrations import dump_record, read_record

# These make a folder a saved one. They leave first and arrive last, so that half a version never opens.
MARKERS = ("matcher.json", "index.json")
_NEXT, _READY, _OLD = "next", "ready", "old"
# Without a journal, version 0.1 renamed NAME to NAME.old.pairwright-X, and then .pairwright-X/NAME to NAME.
_MOVED_ASIDE = ".old.pairwright-*"
_OLD_DRAFTS = re.compile(r"\.pairwright-\w{8}")


class _Journal(BaseModel):
    work: Annotated[str, Field(pattern=r"^\.pairwright-swap-[0-9a-f]+$")]
    changes: list[str]
    """The names in the folder under which anything changes."""
    moves: list[tuple[str, str]]
    """From a path within the folder to one within the work folder."""


class Swap:
    """The plan of a transaction. Nothing happens to the folder until `swapping` ends."""

    def __init__(self, folder: Path, work: Path) -> None:
        self.folder, self._work = folder, work
        self._moves: list[tuple[Path, Path]] = []

    def draft(self, target: Path) -> Path:
        """Where to build what is to stand at `target`."""
        draft = self._work / _NEXT / target.relative_to(self.folder)
        draft.parent.mkdir(parents=True, exist_ok=True)
        return draft

    def move(self, source: Path, target: Path) -> None:
        self._moves.append((source, self.draft(target)))

    def remove(self, path: Path) -> None:
        if os.path.lexists(path):
            self._moves.append((path, self._work / _OLD / str(len(self._moves))))

    def journal(self) -> _Journal:
        moves = sorted(self._moves, key=lambda move: move[0].name not in MARKERS)
        sources = [source.relative_to(self.folder) for source, _ in moves]
        targets = [target.relative_to(self._work) for _, target in moves]
        arriving = [path.name for path in (self._work / _NEXT).iterdir()]
        moved = [path.parts[1] for path in targets if path.parts[0] == _NEXT]
        return _Journal(
            work=self._work.name,
            changes=sorted({*(path.parts[0] for path in sources), *arriving, *moved}),
            moves=[(old.as_posix(), new.as_posix()) for old, new in zip(sources, targets, strict=True)],
        )


@contextmanager
def swapping(folder: Path) -> Iterator[Swap]:
    """The caller is the folder's one writer. If the block succeeds, all that it planned happens."""
    root = folder.resolve()
    with naming_disk_errors(folder), work_folder(root, "swap") as work:
        for name in (_NEXT, _OLD):
            (work / name).mkdir()
        yield (swap := Swap(folder, work))
        journal = swap.journal()
        (work / JOURNAL).write_text(dump_record(JOURNAL, journal), encoding="utf-8")
        if not is_work(root):
            seal(work / _NEXT)
            seal(work / JOURNAL)
        try:
            (work / JOURNAL).rename(root / JOURNAL)
            _play(root, journal)
        except OSError:  # On Windows, a file that is open elsewhere cannot be moved.
            if (work / _NEXT).exists():
                _undo(root, journal)
            raise
        except BaseException:  # After Ctrl-C the few renames that are left are still made.
            if (root / JOURNAL).exists():
                _play(root, journal)
            raise


def finish_swaps(path: Path) -> None:
    """Finish any transaction that changes `path`, or wait for its process to finish it."""
    path = path.resolve()
    for folder in (path, *path.parents):
        if not os.path.lexists(folder / JOURNAL):
            continue
        if folder != path and folder.stat().st_mode & stat.S_ISVTX:
            continue  # Anyone can put a journal into a folder such as /tmp.
        journal = _read(folder)
        if journal and (folder == path or path.relative_to(folder).parts[0] in journal.changes):
            work = folder / journal.work
            with naming_disk_errors(folder), lock_of(work):
                if _read(folder) == journal:
                    _play(folder, journal)
                    log.info(f"Finished an interrupted change to {folder}.")
            remove_work(work)


def recover_for_reading(folder: Path) -> None:
    """Never fails. A folder that stays half swapped lacks its marker, and so does not open."""
    try:
        finish_swaps(folder)
        _put_back(folder)
    except (InputError, StoppedEarly) as error:
        _warn_once(f"An interrupted change to {folder} cannot be finished. {first_line(error)}")
    except (OSError, ValueError):  # A spec may be no valid path.
        pass


def recover_for_writing(folder: Path) -> None:
    """The caller is the folder's one writer."""
    finish_swaps(folder)
    _put_back(folder)
    remove_abandoned(folder.parent)
    remove_abandoned(folder)
    for version in _versions_beside(folder):
        version.rename(kept := free_name(folder, "recovered"))
        log.warning(f"An interrupted run left files of {folder} behind. They are kept in {kept}.")
        if version.parent != folder.parent:
            shutil.rmtree(version.parent, ignore_errors=True)


def _read(folder: Path) -> _Journal | None:
    try:
        return read_record(folder / JOURNAL, _Journal)
    except FileNotFoundError:
        return None


def _play(root: Path, journal: _Journal) -> None:
    work = root / journal.work
    if (work / _NEXT).exists():
        for source, target in journal.moves:  # A bad journal is refused before its first move.
            _within(root, source)
            _within(work, target)
        for source, target in journal.moves:
            _gather(root, _within(root, source), _within(work, target))
        (work / _NEXT).rename(work / _READY)
    if _is_folder(work / _READY):
        _merge(work / _READY, root)
    (root / JOURNAL).unlink()


def _within(folder: Path, name: str) -> Path:
    """A journal may be a stranger's, so neither `..` nor a link may lead out of its folder."""
    path = folder / name
    if ".." in path.parts or not path.parent.resolve().is_relative_to(folder):
        raise InputError(f"The journal {JOURNAL} names {name}, which is outside {folder}.")
    return path


def _gather(root: Path, source: Path, target: Path) -> None:
    if os.path.lexists(source) and not os.path.lexists(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        source.rename(target)
    with suppress(OSError):  # A folder goes with its last file.
        for parent in source.relative_to(root).parents[:-1]:
            (root / parent).rmdir()


def _undo(root: Path, journal: _Journal) -> None:
    for source, target in reversed(journal.moves):
        if os.path.lexists(gathered := root / journal.work / target):
            (root / source).parent.mkdir(parents=True, exist_ok=True)
            gathered.rename(root / source)
    (root / JOURNAL).unlink(missing_ok=True)


def _merge(ready: Path, folder: Path) -> None:
    """pairwright's own files have left `folder`, so whatever is in the way is the user's."""
    for path in sorted(ready.iterdir(), key=lambda path: (path.name in MARKERS, path.name)):
        target = folder / path.name
        if os.path.lexists(target) and is_card(path):
            target = folder / MODEL_CARD
        if _is_folder(path) and _is_folder(target):
            _merge(path, target)
        elif not os.path.lexists(target):
            path.rename(target)
        elif target.name != README:  # A model opens without its own README.
            target.rename(kept := free_name(target, "edited"))
            log.warning(f"The new version needs the name {target}, so your file is kept as {kept}.")
            path.rename(target)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _put_back(folder: Path) -> None:
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    for path in reversed(missing):
        if olds := list(path.parent.glob(escape(path.name) + _MOVED_ASIDE)):
            with suppress(FileNotFoundError):  # Another reader was quicker.
                max(olds, key=lambda old: old.stat().st_mtime).rename(path)
                log.warning(f"An interrupted run had moved {path} aside. It is back in place.")


def _versions_beside(folder: Path) -> list[Path]:
    """An interrupted `restore` may have left the only copy of a version in its draft."""
    drafts = [
        draft
        for draft in folder.parent.glob(f".pairwright-*/{escape(folder.name)}")
        if _OLD_DRAFTS.fullmatch(draft.parent.name) and draft.is_dir() and not is_in_use(draft.parent)
    ]
    return [*folder.parent.glob(escape(folder.name) + _MOVED_ASIDE), *drafts]


@cache
def _warn_once(message: str) -> None:
    """`serve` looks at its folder twice a second."""
    log.warning(message)
