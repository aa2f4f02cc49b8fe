"""Making a folder whole again after a command was killed."""

import re
import shutil
from contextlib import suppress
from functools import cache
from glob import escape
from pathlib import Path

from pairwright.core.errors import InputError, StoppedEarly, first_line
from pairwright.core.progress import log
from pairwright.storage.atomic import free_name
from pairwright.storage.drafts import is_in_use, remove_abandoned
from pairwright.storage.journal import finish_swaps

# Without a journal, version 0.1 renamed NAME to NAME.old.pairwright-X, and then .pairwright-X/NAME to NAME.
_OLD = ".old.pairwright-*"
_DRAFTS = re.compile(r"\.pairwright-\w{8}")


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


def _put_back(folder: Path) -> None:
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    for path in reversed(missing):
        if olds := list(path.parent.glob(escape(path.name) + _OLD)):
            with suppress(FileNotFoundError):  # Another reader was quicker.
                max(olds, key=lambda old: old.stat().st_mtime).rename(path)
                log.warning(f"An interrupted run had moved {path} aside. It is back in place.")


def _versions_beside(folder: Path) -> list[Path]:
    """An interrupted `restore` may have left the only copy of a version in its draft."""
    drafts = [
        draft
        for draft in folder.parent.glob(f".pairwright-*/{escape(folder.name)}")
        if _DRAFTS.fullmatch(draft.parent.name) and draft.is_dir() and not is_in_use(draft.parent)
    ]
    return [*folder.parent.glob(escape(folder.name) + _OLD), *drafts]


@cache
def _warn_once(message: str) -> None:
    """`serve` looks at its folder twice a second."""
    log.warning(message)
