"""One writer at a time. A writer leaves a claim in its folder, and then looks for the claims of others.

The claim of a folder that does not exist yet lies in the nearest one that does. So a claim is found by every
user and machine that shares the folder, and a command that fails leaves nothing behind.
"""

import os
import random
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from pairwright.core.errors import InputError
from pairwright.storage.atomic import (
    check_writable,
    is_in_use,
    is_work,
    naming_disk_errors,
    nearest_existing,
    remove_work,
    work_folder,
)
from pairwright.storage.inventory import read_inventory
from pairwright.storage.journal import recover_for_reading, recover_for_writing

_CLAIM = "claim.json"
_TRIES, _LONGEST_PAUSE = 10, 0.3


class _StoredClaim(BaseModel):
    folder: str
    """Relative to the folder that holds the claim."""
    subfolders: list[str]


@dataclass(frozen=True)
class _Claim:
    folder: Path
    subfolders: frozenset[str]
    """Claimed with all that is in them. Other subfolders are free, so `-o .` blocks no `-o run`."""

    def covers(self, path: Path) -> bool:
        return path == self.folder or any(path.is_relative_to(self.folder / name) for name in self.subfolders)

    def includes(self, other: "_Claim") -> bool:
        return all(map(self.covers, (other.folder, *(other.folder / name for name in other.subfolders))))

    def folders(self) -> list[Path]:
        """The folder, its claimed subfolders, and those that are in them."""
        found = [self.folder]
        for top in (self.folder / name for name in sorted(self.subfolders)):
            found.append(top)
            for parent, names, _ in os.walk(top):
                names[:] = [name for name in names if not name.startswith(".")]
                found += [Path(parent, name) for name in names]
        return found


_HELD = ContextVar[dict[Path, _Claim]]("held")


@contextmanager
def sole_writer(folder: Path, subfolders: Iterable[str] = ()) -> Iterator[None]:
    """Refuse if another command writes `folder`. Within the block it is whole, and may be claimed again."""
    held, root = _HELD.get({}), folder.resolve()
    if is_work(root):
        yield
        return
    recover_for_reading(root)
    check_writable(folder, folder=True)
    members = [name.split("/")[0] for name in read_inventory(root).parts if "/" in name]
    claim = _Claim(root, frozenset({*subfolders, *members} - {"", ".."}))
    if any(each.includes(claim) for each in held.values()):
        yield
        return
    with _staking(claim, folder, held) as work:
        token = _HELD.set(held | {work: claim})
        try:
            with naming_disk_errors(folder):
                for each in claim.folders():
                    if each.resolve() == each:  # What a link leads to is not claimed.
                        recover_for_writing(each)
            yield
        finally:
            _HELD.reset(token)


@contextmanager
def _staking(claim: _Claim, name: Path, own: Iterable[Path]) -> Iterator[Path]:
    """Two that start at the same moment see each other. Both step back, and one returns first."""
    for _ in range(_TRIES):
        with ExitStack() as stack:
            with naming_disk_errors(name):
                home = nearest_existing(claim.folder)
                work = stack.enter_context(work_folder(home, "claim"))
                stored = _StoredClaim(
                    folder=claim.folder.relative_to(home).as_posix(), subfolders=sorted(claim.subfolders)
                )
                (work / _CLAIM).write_text(stored.model_dump_json(), encoding="utf-8")
            if (rival := _rival(claim, {work, *own})) is None:
                yield work
                return
        time.sleep(random.SystemRandom().uniform(0, _LONGEST_PAUSE))
    place = "it" if rival == claim.folder else rival
    raise InputError(
        f"Cannot write {name}: another pairwright command is writing {place}. Try again when that has ended."
    )


def _rival(claim: _Claim, own: set[Path]) -> Path | None:
    for place in (*claim.folders(), *claim.folder.parents):
        for work in set(place.glob(".pairwright-claim-*")) - own:
            # One that is still being written will find this one.
            with suppress(OSError, ValidationError):
                stored = _StoredClaim.model_validate_json((work / _CLAIM).read_bytes())
                other = _Claim(place / stored.folder, frozenset(stored.subfolders))
                if other.covers(claim.folder) or claim.covers(other.folder):
                    if is_in_use(work):
                        return other.folder
                    remove_work(work)
    return None
