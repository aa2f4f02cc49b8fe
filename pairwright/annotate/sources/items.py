"""A file's items."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

from pairwright.annotate.task import Filled, Item, Task
from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.text import canonical
from pairwright.core.usage import counted
from pairwright.storage.digest import digest


@dataclass
class Candidates:
    task: Task
    items: list[Item]
    is_scored: bool = False
    """Whether the items have a model's answer and its doubt already."""
    labels: Filled | None = None
    """Where the file has a column for the user's own."""


def item_id(content: object) -> str:
    """It starts with a letter, so that Excel does not read it as a number."""
    return f"i{digest(content)}"


def text_key(item: Item) -> Hashable:
    return tuple(sorted(map(canonical, item.texts)))


def distinct(name: str, items: Iterable[Item], key: Callable[[Item], Hashable] = text_key) -> list[Item]:
    """Without repeats, and without those that lack a text."""
    found: dict[Hashable, Item] = {}
    total = 0
    for item in items:
        total += 1
        if all(item.texts):
            found.setdefault(key(item), item)
    if not found:
        raise InputError(f"{name} holds nothing to label.")
    if len(found) < total:
        log.info(f"{name}: left out {counted(total - len(found), 'row')} with a repeated or empty text.")
    return list(found.values())


def score_hint(score: float | None) -> dict[str, str]:
    return {} if score is None else {"score": f"{score:.3g}"}
