"""The texts that an index holds."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel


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


def entries(documents: Iterable[Document]) -> list[Document]:
    return [each for each in documents if each.role == "entry"]


def has_similar_questions(documents: Iterable[Document]) -> bool:
    return any(each.standard for each in documents)
