"""Replacing what a command wrote before, while the files that the user added or edited are kept."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.storage.atomic import check_writable, free_name, replacing
from pairwright.storage.inventory import (
    INVENTORY,
    Inventory,
    Save,
    hash_of,
    hashes_of,
    read_inventory,
    write_inventory,
)
from pairwright.storage.journal import Swap, finish_swaps, recover_for_reading, swapping
from pairwright.storage.locking import sole_writer
from pairwright.storage.migrations import is_part_name

# A folder with one of these is some other model's: a saved one, a pretrained one, or that of `distill`.
_OTHER_MODELS = (
    "matcher.json", "index.json", "student/matcher.json", "index/index.json", "model.safetensors",
    "model.safetensors.index.json", "adapter_model.safetensors", "pytorch_model.bin",
)  # fmt: skip


def existing_paths(values: Iterable[object]) -> list[Path]:
    return [
        Path(value)
        for value in values
        if isinstance(value, str | os.PathLike) and os.path.exists(value)  # noqa: PTH110  It never raises.
    ]


def check_replaceable(folder: Path, marker: str) -> None:
    """The folder may hold an earlier save, which has `marker`, and the user's files, but no other model."""
    recover_for_reading(folder)
    check_writable(folder, folder=True)
    parts = read_inventory(folder).parts
    if marker in parts or (not parts and (folder / marker).is_file()):
        return
    if other := next((name for name in _OTHER_MODELS if (folder / name).exists()), None):
        raise InputError(
            f"Cannot save to {folder}: it holds no saved {Path(marker).stem}, and the model that {other} "
            "belongs to would be lost. Name a new folder."
        )


@contextmanager
def replacing_folder(folder: Path, marker: str) -> Iterator[Path]:
    """Yield an empty folder, whose content then replaces what is saved in `folder`. The user's files stay."""
    with sole_writer(folder):
        check_replaceable(folder, marker)
        with _drafting(folder) as draft:
            yield draft
            write_inventory(draft, Inventory(parts=hashes_of(draft), files=read_inventory(folder).files))


@contextmanager
def _drafting(folder: Path) -> Iterator[Path]:
    if folder.exists():
        with swapping(folder) as swap:
            yield swap.draft(folder)
            remove_save(swap, folder)
    else:
        with replacing(folder) as draft:
            draft.mkdir()
            yield draft


def remove_save(swap: Swap, folder: Path) -> None:
    """Parts that the user edited are copied beside the folder."""
    save = Save(folder)
    if edited := save.edited():
        with replacing(copies := free_name(folder.resolve(), "edited")) as draft:
            _copy(edited, folder, draft)
        for path in edited:
            log.warning(f"{path} was edited, so it is kept as {copies / path.relative_to(folder)}.")
    for piece in _pieces(swap, save):
        swap.remove(piece)


def move_save(swap: Swap, folder: Path, target: Path) -> None:
    for piece in _pieces(swap, Save(folder)):
        swap.move(piece, target / piece.relative_to(folder))


def copy_save(folder: Path, target: Path) -> None:
    _copy(Save(folder).pieces(), folder, target)


def _pieces(swap: Swap, save: Save) -> list[Path]:
    """A subfolder that holds nothing else is renamed whole."""
    pieces = save.pieces()
    is_whole = save.folder != swap.folder and pieces and pieces == sorted(save.folder.iterdir())
    return [save.folder] if is_whole else pieces


@contextmanager
def keeping_edits(path: Path) -> Iterator[Path]:
    """For a file that a command writes into its output folder. One that the user changed is kept too."""
    finish_swaps(path.parent)
    with replacing(path) as draft:
        yield draft
        old, new = hash_of(path), hash_of(draft)
        if old != new:
            keep_if_edited(path)
        inventory = read_inventory(path.parent)
        if inventory.has_written(path.name, old):
            inventory.before[path.name] = old
        (inventory.parts if path.name in inventory.parts else inventory.files)[path.name] = new
        write_inventory(path.parent, inventory)


def keep_if_edited(path: Path) -> None:
    inventory = read_inventory(path.parent)
    if path.is_file() and not inventory.has_written(path.name, hash_of(path)):
        with replacing(copy := free_name(path, "edited")) as draft:
            shutil.copy2(path, draft)
        cause = "was edited" if path.name in inventory.files | inventory.parts else "may be your own work"
        log.warning(f"{path} {cause}, so it is kept as {copy}.")


def remove_written(path: Path) -> None:
    """For a file from `keeping_edits` that is out of date. One that pairwright never wrote stays."""
    if path.name in read_inventory(path.parent).files:
        keep_if_edited(path)
        path.unlink(missing_ok=True)


def set_aside(folder: Path, names: Iterable[str]) -> Path:
    """Copy these into a new folder within `folder`. The originals stay, since a service may be using them."""
    with replacing(target := free_name(folder / "earlier", "run")) as draft:
        draft.mkdir()
        for path in (folder / name for name in (*names, INVENTORY)):
            if path.is_dir():
                copy_save(path, draft / path.name)
            elif path.exists():
                shutil.copy2(path, draft / path.name)
    return target


def _copy(pieces: Iterable[Path], folder: Path, target: Path) -> None:
    """Not `copytree`, which hides a full disk among its errors."""
    for path in (path for piece in pieces for path in (piece, *piece.rglob("*"))):
        copy = target / path.relative_to(folder)
        (copy if path.is_dir() else copy.parent).mkdir(parents=True, exist_ok=True)
        if path.is_file():
            shutil.copy2(path, copy)


def _path_within(path: Path, folder: Path) -> Path | None:
    """Links, and names that differ in case alone, may lead to the same place."""
    path = path.resolve()
    return next((path.relative_to(each) for each in (path, *path.parents) if folder.samefile(each)), None)


def is_replaced_by(source: Path, output: Path) -> bool:
    """Whether `source` is the output, or has a place in it that pairwright writes."""
    if (name := _path_within(source, output)) is None:
        return False
    if not name.parts:
        return True
    inventory, top = read_inventory(output), name.parts[0]
    return top in inventory.parts or top in inventory.files or is_part_name(top)


def is_part_of(file: Path, folder: Path) -> bool:
    """Whether `file` belongs to the matcher or index that is saved in `folder`."""
    return _path_within(file, folder) is not None and any(map(file.samefile, Save(folder).files()))
