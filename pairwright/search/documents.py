"""What an index holds, what it is asked, and what it answers."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from pairwright.core.text import canonical

QUERIES_AT_ONCE = 256


class Document(BaseModel):
    """An indexed text, and the key that a match with it returns."""

    key: str
    """An intent, or else an id, or else the entry's own text. A similar question has its standard one's."""
    text: str
    role: Literal["entry", "name", "example"]
    """A catalogue's text, an intent's name, or a query that a teacher matched. Only entries are shown."""
    fields: dict[str, Any] = {}
    standard: bool = False
    """A standard question of an FAQ that has similar questions. Those are the entries that follow it."""


class Query(NamedTuple):
    text: str
    key: str | None
    """None where nothing should match."""


@dataclass(frozen=True, kw_only=True)
class Hit:
    key: str
    """The intent, or else the entry's id, or else its text."""
    score: float
    text: str
    """The key's entry that is most like the query."""
    entry: dict[str, Any]
    """That entry's row in the catalogue."""
    title: str = ""
    """What to show a person: the intent, or else the standard question. It is never a bare id.

    For a passage, its title, or else its source.
    """
    source: str = ""
    """Where a passage came from, such as `guide.md:12`. Empty for a catalogue."""


@dataclass(frozen=True, kw_only=True)
class Found:
    match: str | None = None
    """The first hit's key. None where the catalogue has no answer, or the query failed."""
    score: float | None = None
    hits: list[Hit] = field(default_factory=list)
    """The best first, whatever the threshold."""
    error: str | None = None
    doubtful: bool = False
    """There is a `match`, but it scores as queries that the catalogue does not cover often do."""


def entries(documents: Iterable[Document]) -> list[Document]:
    return [each for each in documents if each.role == "entry"]


def has_similar_questions(documents: Iterable[Document]) -> bool:
    return any(each.standard for each in documents)


def right_keys(queries: Iterable[Query]) -> dict[str, list[str]]:
    """Each query once, with the keys of all its rows. Any of them is right. With none, no match is."""
    spellings: dict[str, str] = {}
    answers: dict[str, list[str]] = {}
    for text, key in queries:
        keys = answers.setdefault(spellings.setdefault(canonical(text), text), [])
        if key and key not in keys:
            keys.append(key)
    return answers
