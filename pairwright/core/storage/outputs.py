"""The one guard on outputs: no command destroys an input, or a file that the user added or edited.

Each output folder lists what pairwright wrote there, with a hash of each file, in `.pairwright.json`.
"""

import filecmp
import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from pydantic import BaseModel, ValidationError

from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.storage.atomic import check_writable, replacing, write_text

INVENTORY = ".pairwright.json"

_SYSTEM_FILES = (INVENTORY, ".DS_Store", "Thumbs.db", "desktop.ini")
# A folder from the first release has no inventory. These are the names that it may hold.
_FIRST_RELEASE_NAMES = re.compile(
    r"(matcher|index|corpus|shares|words|prompt|cascade|export|curves|network|head|modules|added_tokens|vocab"
    r"|(|adapter_|generation_|tokenizer_|sentence_bert_)config|config_sentence_transformers|tokenizer"
    r"|special_tokens_map|model\.safetensors\.index)\.json"
    r"|(model(-\d+-of-\d+)?|adapter_model|network|head)\.safetensors"
    r"|(vectors|mean|kernel|intent_rows|intent_weights)\.npy|(vocab|merges)\.txt"
    r"|(spiece|tokenizer|sentencepiece\.bpe)\.model|model\.onnx|curves\.svg|chat_template\.jinja"
    r"|documents\.jsonl|graph\.usearch|encoder|student|teacher|retriever|reranker|\d_[A-Z]\w+"
)
_TUNING_REPORT = ("report.json", "report.md", "report.html")


class _Inventory(BaseModel):
    """Each entry is a path within the folder, and its hash."""

    format_version: int = 1
    parts: dict[str, str] = {}
    """Of the matcher or index that is saved here. Saving another replaces them all."""
    files: dict[str, str] = {}
    """Written one by one, as reports and labels are."""


def check_not_input(output: Path, inputs: Iterable[object]) -> None:
    """Refuse an output that is an input, holds an input file, or is part of a saved input."""
    for source in existing_paths(inputs) if output.exists() else ():
        if source.is_file() and _is_within(source, output):
            cause = "it is also an input" if output.is_file() else f"the input {source} would be lost"
        elif source.is_dir() and output.is_file() and _is_part(output, source):
            cause = f"it is a part of the input {source}"
        else:
            continue
        raise InputError(f"Cannot write {output}: {cause}. Name another output.")


def check_not_replaced(folder: Path, kept: Iterable[object]) -> None:
    """Refuse to save over a folder that the result still needs, or could not replace."""
    for source in existing_paths(kept) if folder.exists() else ():
        if _is_within(source, folder):
            raise InputError(f"Cannot save to {folder}: the input {source} would be lost. Name a new folder.")


def existing_paths(values: Iterable[object]) -> list[Path]:
    return [
        Path(value)
        for value in values
        if isinstance(value, str | os.PathLike) and os.path.exists(value)  # noqa: PTH110  It never raises.
    ]


def check_replaceable(folder: Path, marker: str) -> None:
    """Saving replaces the whole folder, so it may hold nothing but an earlier save, which has `marker`."""
    check_writable(folder, folder=True)
    ours = _parts(folder) if (folder / marker).is_file() else set()
    if stray := next((name for name in _contents(folder) if name not in ours), None):
        cause = "" if ours else f"it holds no saved {Path(marker).stem}, and "
        raise InputError(
            f"Cannot save to {folder}: {cause}{stray} would be lost. Move it, or name a new folder."
        )


@contextmanager
def replacing_folder(folder: Path, marker: str) -> Iterator[Path]:
    """Yield an empty folder that then replaces `folder`. Parts that the user edited are copied beside it."""
    check_replaceable(folder, marker)
    with replacing(folder) as draft:
        draft.mkdir()
        yield draft
        _write_inventory(draft, _Inventory(parts={name: _hash(draft / name) for name in _contents(draft)}))
        copies, written = _free_name(folder.resolve(), "edited"), _read_inventory(folder).parts
        for name in _contents(folder) if written else ():
            if (folder / name).is_file() and _hash(folder / name) != written.get(name):
                (copies / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(folder / name, copies / name)
                log.warning(f"{folder / name} was edited, so it is kept as {copies / name}.")


@contextmanager
def keeping_edits(path: Path) -> Iterator[Path]:
    """For a file that a command writes into its output folder. One that the user changed is kept too."""
    known = _read_inventory(path.parent).files.get(path.name)
    with replacing(path) as draft:
        yield draft
        if path.is_file() and _hash(path) != known and not filecmp.cmp(path, draft, shallow=False):
            shutil.copy2(path, copy := _free_name(path, "edited"))
            cause = "was edited" if known else "may be your own work"
            log.warning(f"{path} {cause}, so it is kept as {copy}.")
    inventory = _read_inventory(path.parent)
    inventory.files[path.name] = _hash(path)
    _write_inventory(path.parent, inventory)


def record_part(path: Path) -> None:
    """After pairwright itself has changed a part of a saved folder."""
    if (inventory := _read_inventory(path.parent)).parts:
        inventory.parts[path.name] = _hash(path)
        _write_inventory(path.parent, inventory)


def set_aside(folder: Path, names: Iterable[str]) -> Path:
    """Copy these into a new folder within `folder`. The originals stay, since a service may be using them."""
    with replacing(target := _free_name(folder / "earlier", "run")) as draft:
        draft.mkdir()
        for path in (folder / name for name in (*names, INVENTORY)):
            if path.exists():
                (shutil.copytree if path.is_dir() else shutil.copy2)(path, draft / path.name)
    return target


def _is_within(path: Path, other: Path) -> bool:
    """Links, and names that differ in case alone, may lead to the same place."""
    return any(other.samefile(each) for each in (path, *path.resolve().parents))


def _is_part(file: Path, folder: Path) -> bool:
    parts = (folder / name for name in (_parts(folder) if _is_within(file, folder) else ()))
    return any(part.exists() and part.samefile(file) for part in parts)


def _contents(folder: Path) -> list[str]:
    names = (path.relative_to(folder) for path in folder.rglob("*"))
    return sorted(name.as_posix() for name in names if name.name not in _SYSTEM_FILES)


def _parts(folder: Path) -> set[str]:
    if parts := _read_inventory(folder).parts:
        return set(parts)
    names = {name for name in _contents(folder) if all(map(_FIRST_RELEASE_NAMES.fullmatch, name.split("/")))}
    tuned = {"prompt.json", "matcher.json"} <= names and b'"tuned_on_pairs"' in (
        folder / "matcher.json"
    ).read_bytes()
    return names | set(_TUNING_REPORT if tuned else ())


def _hash(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _free_name(path: Path, word: str) -> Path:
    stem, suffix = (path.stem, path.suffix) if path.is_file() else (path.name, "")
    return next(name for n in count(1) if not (name := path.with_name(f"{stem}-{word}-{n}{suffix}")).exists())


def _read_inventory(folder: Path) -> _Inventory:
    """Without one, nothing counts as unedited, so losing it destroys nothing."""
    with suppress(OSError, ValidationError):
        return _Inventory.model_validate_json((folder / INVENTORY).read_bytes())
    return _Inventory()


def _write_inventory(folder: Path, inventory: _Inventory) -> None:
    write_text(folder / INVENTORY, inventory.model_dump_json(indent=1) + "\n")
