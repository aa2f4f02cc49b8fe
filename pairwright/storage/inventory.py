"""Which files of a folder are pairwright's. `.pairwright.json` lists them, with a hash of each."""

import hashlib
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from pairwright.storage.cards import README, is_unedited_card
from pairwright.storage.journal import MARKERS
from pairwright.storage.migrations import DamagedFile, parts_by_name, read_record, write_record

INVENTORY = ".pairwright.json"


class Inventory(BaseModel):
    """Each entry is a path within the folder, and its hash."""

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
    with suppress(OSError, DamagedFile):
        return read_record(folder / INVENTORY, Inventory)
    return Inventory()


def write_inventory(folder: Path, inventory: Inventory) -> None:
    write_record(folder / INVENTORY, inventory)


def hash_of(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def hashes_of(draft: Path) -> dict[str, str]:
    paths = sorted(path for path in draft.rglob("*") if path.name != INVENTORY and not is_unedited_card(path))
    return {path.relative_to(draft).as_posix(): hash_of(path) for path in paths}


class Save:
    """The matcher or index in a folder, apart from whatever the user keeps there."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._inventory = folder, read_inventory(folder)
        if not self._inventory.parts and any((folder / name).is_file() for name in MARKERS):
            parts = parts_by_name(folder).items()
            hashes = {name: hash_of(folder / name) if unedited else "" for name, unedited in parts}
            self._inventory = Inventory(parts=hashes)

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
        if path.name == INVENTORY or (self._inventory.parts and is_unedited_card(path)):
            return True
        # A README is the user's from the first edit on.
        return name in self._inventory.parts and (path.name != README or self._is_as_saved(path))

    def _is_as_saved(self, path: Path) -> bool:
        name = path.relative_to(self.folder).as_posix()
        return is_unedited_card(path) or self._inventory.has_written(name, hash_of(path))
