"""Which files of a folder are pairwright's. `.pairwright.json` lists them, with a hash of each."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from pairwright.storage.atomic import write_text
from pairwright.storage.journal import MARKERS, MODEL_CARD

INVENTORY = ".pairwright.json"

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
# A later folder may have lost its inventory in a copy.
_LATER_NAMES = re.compile(
    r"(features|rivals|leaderboard|prefixes|chat_format)\.json|features\.npz|trees\.txt"
    r"|unanswerable\.(jsonl|npy)|retired\.jsonl|features|bi|cross|base"
)
_TUNING_REPORT = ("report.json", "report.md", "report.html")


class Inventory(BaseModel):
    """Each entry is a path within the folder, and its hash."""

    format_version: int = 1
    parts: dict[str, str] = {}
    """Of the matcher or index that is saved here. Saving another replaces them all."""
    files: dict[str, str] = {}
    """Written one by one, as reports and labels are."""
    before: dict[str, str] = {}
    """What a file held before. Its hash is noted first, so a kill may leave the file as it was."""

    def has_written(self, name: str, digest: str) -> bool:
        return digest in (self.parts.get(name), self.files.get(name), self.before.get(name))


def read_inventory(folder: Path) -> Inventory:
    """Without one, nothing counts as unedited, so losing it destroys nothing."""
    with suppress(OSError, ValidationError):
        return Inventory.model_validate_json((folder / INVENTORY).read_bytes())
    return Inventory()


def write_inventory(folder: Path, inventory: Inventory) -> None:
    write_text(folder / INVENTORY, inventory.model_dump_json(indent=1) + "\n")


def hash_of(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def hashes_of(draft: Path) -> dict[str, str]:
    paths = sorted(path for path in draft.rglob("*") if path.name != INVENTORY)
    return {path.relative_to(draft).as_posix(): hash_of(path) for path in paths}


def is_part_name(name: str) -> bool:
    return bool(_FIRST_RELEASE_NAMES.fullmatch(name) or _LATER_NAMES.fullmatch(name))


class Save:
    """The matcher or index in a folder, apart from whatever the user keeps there."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._inventory = folder, read_inventory(folder)
        self._has_marker = any((folder / name).is_file() for name in MARKERS)

    def pieces(self, folder: Path | None = None) -> list[Path]:
        """The fewest files and folders that hold all of it, and nothing else."""
        found = []
        for path in sorted(folder.iterdir()) if (folder := folder or self.folder).is_dir() else ():
            if not self._is_part(path):
                continue
            within = self.pieces(path) if path.is_dir() and not path.is_symlink() else None
            found += [path] if within is None or within == sorted(path.iterdir()) else within
        return found

    def files(self) -> list[Path]:
        return [path for piece in self.pieces() for path in (piece, *piece.rglob("*")) if path.is_file()]

    def edited(self) -> list[Path]:
        """Those of its files that are not known to be as they were saved."""
        return [path for path in self.files() if path.name != INVENTORY and not self._is_as_saved(path)]

    def _is_part(self, path: Path) -> bool:
        name = path.relative_to(self.folder).as_posix()
        if path.name == INVENTORY:
            return True
        if self._inventory.parts:
            # A README is the user's from the first edit on.
            return name in self._inventory.parts and (path.name != MODEL_CARD or self._is_as_saved(path))
        return self._has_marker and (is_part_name(path.name) or self._is_tuning_report(name))

    def _is_as_saved(self, path: Path) -> bool:
        name = path.relative_to(self.folder)
        if self._inventory.parts:
            return self._inventory.has_written(name.as_posix(), hash_of(path))
        return not any(map(_LATER_NAMES.fullmatch, name.parts))

    def _is_tuning_report(self, name: str) -> bool:
        manifest = self.folder / "matcher.json"
        return name in _TUNING_REPORT and manifest.is_file() and b'"tuned_on_pairs"' in manifest.read_bytes()
