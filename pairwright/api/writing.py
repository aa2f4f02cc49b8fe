"""One command at a time writes a folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pairwright.matchers.dry_run import is_dry_run
from pairwright.storage.journal import recover_for_reading
from pairwright.storage.locking import sole_writer


@contextmanager
def writing(folder: str | os.PathLike[str] | None, *subfolders: str) -> Iterator[None]:
    """Around all of a command, from reading what `folder` holds to writing it. A dry run only reads."""
    if folder is None:
        yield
    elif is_dry_run():
        recover_for_reading(Path(folder))
        yield
    else:
        with sole_writer(Path(folder), subfolders):
            yield
