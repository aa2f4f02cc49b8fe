"""Carrying the examples that an index has learned over to an edited catalogue."""

from collections.abc import Sequence
from typing import NamedTuple

from pairwright.core.progress import log
from pairwright.core.usage import counted
from pairwright.search.documents import Document, entries
from pairwright.search.moves import key_moves, texts_by_key


class Carried(NamedTuple):
    examples: list[Document]
    """Under the edited catalogue's keys."""
    retired: list[Document]
    """The examples of removed entries, and those entries, in case they come back."""


def carry_examples(old: Sequence[Document], documents: Sequence[Document], *, by_id: bool = True) -> Carried:
    """`old` holds the documents of an index, and its retired ones."""
    taught = [each for each in old if each.role == "example"]
    if not taught:
        return Carried([], [])
    before, after = texts_by_key(old), texts_by_key(documents)
    moves = key_moves(before, after, by_id=by_id)

    def moved(some: Sequence[Document]) -> list[Document]:
        return [Document(key=moves[each.key], text=each.text, role=each.role) for each in some]

    kept = [each for each in taught if moves[each.key] in after]
    unused = [each for each in taught if moves[each.key] not in after]
    if followed := {each.text for each in kept if moves[each.key] != each.key}:
        log.info(f"Moved with their entries to another id or intent: {counted(len(followed), 'example')}.")
    if newly := [each for each in unused if moves[each.key] != each.key]:
        log.warning(
            f"Set aside: {counted(len({each.text for each in newly}), 'example')} of entries that have left "
            f"the catalogue, such as '{before[newly[0].key][0]}'. They return if the entry does."
        )
    gone = {each.key for each in unused}
    return Carried(moved(kept), moved([*(each for each in entries(old) if each.key in gone), *unused]))
