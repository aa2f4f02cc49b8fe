"""The folder that `distill` writes, and its three versions: the one in use, the previous, and a candidate."""

import os
from collections.abc import Sequence
from pathlib import Path

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.distill.history import History
from pairwright.distill.settings import (
    CANDIDATE,
    EDITS,
    HISTORY,
    INDEX,
    LABELS,
    POOL,
    PREVIOUS,
    QUERIES,
    RETRIEVER,
    ROUNDS,
    STUDENT,
    SUBFOLDERS,
    TEACHING,
)
from pairwright.eval.pages import REPORT_FILES
from pairwright.matchers.loading import load
from pairwright.matchers.manifest import MANIFEST
from pairwright.search.loading import open_index
from pairwright.storage.inventory import INVENTORY, Inventory, hash_of, read_inventory, write_inventory
from pairwright.storage.journal import Swap, swapping
from pairwright.storage.outputs import (
    check_replaceable,
    copy_save,
    keep_if_edited,
    move_save,
    remove_save,
    set_aside,
)
from pairwright.tables.columns import Columns
from pairwright.tables.reader import PairFile
from pairwright.tables.results import REVIEW_FILE

_RESULTS = (LABELS, STUDENT, ROUNDS, EDITS, HISTORY, REVIEW_FILE, *REPORT_FILES)
_SAVES = {STUDENT: MANIFEST, RETRIEVER: MANIFEST, INDEX: "index.json"}
_FILES = (*REPORT_FILES, HISTORY, TEACHING)
"""With `_SAVES`, what a version holds."""
_RESTORING = ".pairwright-restoring"
"""From a restore's swap until its end. A reader may finish the swap, and a rerun must not swap back."""


def check_versions(folder: Path) -> None:
    for version in (folder, folder / PREVIOUS, folder / CANDIDATE):
        for name, marker in _SAVES.items():
            check_replaceable(version / name, marker)
    for path in (folder / version / name for version in ("", PREVIOUS, CANDIDATE) for name in SUBFOLDERS):
        if path.is_symlink() or os.path.ismount(path):
            raise InputError(
                f"Versions move within {folder}, so {path} cannot be a link or a disk of its own. "
                "Make it a plain folder, and link to it from elsewhere."
            )


def keep_other_logs_results(folder: Path, pairs: Sequence[Pair]) -> None:
    """The index learns from these mined pairs alone, so what it learned from any others is set aside."""
    earlier = _texts_in(folder / POOL, None)
    if earlier != {(pair.text_a, pair.text_b) for pair in pairs} or _was_updated(folder):
        _keep_results(folder, [*_RESULTS, POOL, INDEX])


def keep_other_pools_results(folder: Path, pool: PairFile) -> None:
    """A pool that has only grown takes its earlier labels from the ledger again, and so loses nothing."""
    if (folder / LABELS).exists():
        earlier = _texts_in(folder / LABELS, pool.as_read)
        has_grown = earlier and earlier <= {(pair.text_a, pair.text_b) for pair in pool}
        if not has_grown or _was_updated(folder):
            _keep_results(folder, _RESULTS)


def keep_other_inputs_results(folder: Path, inputs: str) -> None:
    """For a corpus. `inputs` is the digest of its passages and queries."""
    last = History.read_if_sound(folder)
    is_rerun = last and not last.based_on and all(each.inputs == inputs for each in last.purchases)
    if not is_rerun and any((folder / name).exists() for name in (INDEX, STUDENT, HISTORY)):
        _keep_results(folder, [*_RESULTS, POOL, QUERIES, TEACHING, RETRIEVER, INDEX])


def _was_updated(folder: Path) -> bool:
    try:
        return (folder / HISTORY).exists() and History.read(folder).based_on is not None
    except InputError:
        return True


def _texts_in(path: Path, columns: Columns | None) -> set[tuple[str, str]]:
    try:
        return {(pair.text_a, pair.text_b) for pair in PairFile(path, columns)}
    except InputError:
        return set()


def _keep_results(folder: Path, names: Sequence[str]) -> None:
    if any((folder / name).exists() for name in {LABELS, INDEX} & set(names)):
        kept = set_aside(folder, names)
        log.warning(
            f"{folder} holds the results for other pairs. They are set aside in {kept}. "
            "To add to such results, give --update."
        )


def clear_candidate(folder: Path, *, student: bool) -> None:
    """Remove what a new candidate does not replace. Anything that the user put there stays."""
    candidate = folder / CANDIDATE
    if candidate.is_dir():
        with swapping(folder) as swap:
            if student:
                remove_save(swap, candidate / STUDENT)
            for name in REPORT_FILES:
                keep_if_edited(candidate / name)
                swap.remove(candidate / name)


def promote_candidate(folder: Path) -> None:
    with swapping(folder) as swap:
        _put_in_use(swap, folder / CANDIDATE)


def restore_version(folder: Path, *, candidate: bool) -> None:
    """The version in use becomes the previous one, so a second call undoes the first."""
    source, note = folder / (CANDIDATE if candidate else PREVIOUS), folder.resolve() / _RESTORING
    if not (note.is_file() and note.read_bytes() == _note_of(source, folder)):
        _check_restorable(source)
        with swapping(folder) as swap:
            _put_in_use(swap, source)
            swap.draft(folder / _RESTORING).write_bytes(_note_of(source, source))
    log.info(f"The version from {source} is in use. The one that it replaced is now {folder / PREVIOUS}.")
    if not (folder / REPORT_FILES[0]).exists():
        log.info("It has no report yet. The last update's command writes one.")
    note.unlink()


def _note_of(source: Path, version: Path) -> bytes:
    """Holds for the same command, and only while `version` is in use."""
    return f"{source.name} {hash_of(version / HISTORY)}".encode()


def _check_restorable(source: Path) -> None:
    folder, is_candidate = source.parent, source.name == CANDIDATE
    if not (source / HISTORY).is_file():
        if not is_candidate and (folder.parent / PREVIOUS / HISTORY).is_file():
            raise InputError(f"Name the folder that `distill` wrote, which is {folder.parent}.")
        when = "an update that was not taken" if is_candidate else "an update has replaced what is in use"
        raise InputError(f"There is no {source}. It exists only after {when}.")
    History.read(source)
    open_index(source / INDEX) if (source / INDEX / _SAVES[INDEX]).exists() else load(source / STUDENT)
    check_versions(folder)


def _put_in_use(swap: Swap, source: Path) -> None:
    """Plan that `source` comes into use, and that what is in use becomes the previous version."""
    folder, previous = swap.folder, swap.folder / PREVIOUS
    arriving = [name for name, marker in _SAVES.items() if (source / name / marker).exists()]
    for name in arriving:
        move_save(swap, source / name, folder / name)
    _move_files(swap, source, folder)
    if _is_half_promoted(source, arriving):
        for name in arriving:
            remove_save(swap, folder / name)
        _remove_files(swap, folder)
    else:
        if source != previous:
            for name in _SAVES:
                remove_save(swap, previous / name)
            _remove_files(swap, previous)
        for name in _SAVES:
            if name in arriving:
                move_save(swap, folder / name, previous / name)
            else:  # An index can be updated without its student, which then belongs to both versions.
                copy_save(folder / name, swap.draft(previous / name))
        _move_files(swap, folder, previous)
    swap.remove(folder / _RESTORING)


def _move_files(swap: Swap, source: Path, target: Path) -> None:
    names = [name for name in _FILES if (source / name).is_file()]
    for name in names:
        keep_if_edited(source / name)
        swap.move(source / name, target / name)
    others = {name: digest for name, digest in read_inventory(target).files.items() if name not in _FILES}
    moved = {name: hash_of(source / name) for name in names}
    write_inventory(swap.draft(target), Inventory(files=others | moved))
    swap.remove(source / INVENTORY)


def _remove_files(swap: Swap, version: Path) -> None:
    for name in _FILES:
        keep_if_edited(version / name)
        swap.remove(version / name)
    swap.remove(version / INVENTORY)


def _is_half_promoted(source: Path, saves: Sequence[str]) -> bool:
    """Version 0.1, if it was killed, could leave the candidate in use beside the previous one's history."""
    folder = source.parent
    parts = [[read_inventory(version / name).parts for name in saves] for version in (source, folder)]
    same_history = hash_of(folder / HISTORY) == hash_of(folder / PREVIOUS / HISTORY)
    return source.name == CANDIDATE and same_history and all(parts[0]) and parts[0] == parts[1]
