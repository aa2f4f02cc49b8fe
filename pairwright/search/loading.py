"""Opening an index of either kind."""

import os
from pathlib import Path

from pairwright.search.base import BaseIndex
from pairwright.search.index import Index


def open_index(index: str | os.PathLike[str] | BaseIndex) -> BaseIndex:
    from pairwright.search.folder import content_of
    from pairwright.search.passages import PassageIndex

    if isinstance(index, BaseIndex):
        return index
    return (PassageIndex if content_of(Path(index)) == "passages" else Index).load(index)


def open_catalogue(index: str | os.PathLike[str] | BaseIndex) -> Index:
    """For what only a catalogue's index can do."""
    from pairwright.search.folder import wrong_content

    if isinstance(index, BaseIndex) and not isinstance(index, Index):
        raise wrong_content("This", "passages", "catalogue")
    return index if isinstance(index, Index) else Index.load(index)
