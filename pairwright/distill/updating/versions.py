"""The three versions in a folder: the one in use, the previous one, and a candidate."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pairwright.core.errors import InputError
from pairwright.core.matchers.manifest import MANIFEST, check_saveable
from pairwright.core.progress import log
from pairwright.core.storage.outputs import (
    INVENTORY,
    check_not_input,
    check_replaceable,
    keeping_edits,
    replacing_folder,
)
from pairwright.distill import history
from pairwright.distill.context import INDEX, STUDENT
from pairwright.eval.pages import REPORT_FILES

PREVIOUS, CANDIDATE = "previous", "candidate"

_FOLDERS = {STUDENT: MANIFEST, INDEX: "index.json"}
_FILES = (*REPORT_FILES, history.FILE)


def check_versions(folder: Path, inputs: Sequence[object]) -> None:
    check_replaceable(folder / PREVIOUS, history.FILE)
    for name in (PREVIOUS, CANDIDATE):
        check_not_input(folder / name, inputs)
    check_saveable(folder / CANDIDATE / STUDENT)
    check_replaceable(folder / CANDIDATE / INDEX, _FOLDERS[INDEX])


def promote_candidate(folder: Path, current: history.History | None = None) -> None:
    """`current` is the history of the version in use, for a folder from before `history.json`."""
    with replacing_folder(folder / PREVIOUS, history.FILE) as previous:
        _copy(folder, previous)
        if current and not (previous / history.FILE).exists():
            current.write(previous)
    _put_in_use(folder / CANDIDATE, folder)
    remove_candidate(folder)


def remove_candidate(folder: Path, names: Sequence[str] = (*_FOLDERS, history.FILE, INVENTORY)) -> None:
    """Anything else that the user put there stays."""
    for path in (folder / CANDIDATE / name for name in names):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    with suppress(OSError):
        (folder / CANDIDATE).rmdir()


def restore_version(folder: Path, *, candidate: bool) -> None:
    """The version in use becomes the previous one, so a second call undoes the first."""
    source = folder / (CANDIDATE if candidate else PREVIOUS)
    if not (source / history.FILE).is_file():
        if not candidate and (folder.parent / PREVIOUS / history.FILE).is_file():
            raise InputError(f"Name the folder that `distill` wrote, which is {folder.parent}.")
        when = "an update that was not taken" if candidate else "an update has replaced what is in use"
        raise InputError(f"There is no {source}. It exists only after {when}.")
    _check_opens(source)
    check_versions(folder, [])
    for name, marker in _FOLDERS.items():
        check_replaceable(folder / name, marker)
    if candidate:
        promote_candidate(folder)
        log.info(
            "The report is still that of the replaced version. The last update's command writes it anew."
        )
    else:
        with replacing_folder(source, history.FILE) as previous:
            _copy(folder, previous)
            _put_in_use(source, folder)
    log.info(f"The version from {source} is in use. The one that it replaced is now {folder / PREVIOUS}.")


def _check_opens(version: Path) -> None:
    from pairwright.core.matchers.loading import load
    from pairwright.search.index import Index

    history.History.read(version)
    Index.load(version / INDEX) if (version / INDEX).exists() else load(version / STUDENT)


def _copy(folder: Path, target: Path) -> None:
    for name in (*_FOLDERS, *_FILES):
        if (path := folder / name).exists():
            (shutil.copytree if path.is_dir() else shutil.copy2)(path, target / name)


def _put_in_use(version: Path, folder: Path) -> None:
    """Each part is replaced whole, so a running `serve` never meets half of one."""
    for name, marker in _FOLDERS.items():
        if (version / name).exists():
            with replacing_folder(folder / name, marker) as draft:
                shutil.copytree(version / name, draft, dirs_exist_ok=True)
    for name in _FILES:
        if (version / name).exists():
            with keeping_edits(folder / name) as draft:
                shutil.copyfile(version / name, draft)
