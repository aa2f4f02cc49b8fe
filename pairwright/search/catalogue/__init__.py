"""What an index holds, and the queries whose answers are known."""

from pairwright.search.catalogue.document import Document, entries, has_similar_questions
from pairwright.search.catalogue.queries import (
    Query,
    holds_queries,
    open_queries,
    query_texts,
    read_queries,
    right_keys,
)
from pairwright.search.catalogue.reading import read_catalogue

__all__ = [
    "Document",
    "Query",
    "entries",
    "has_similar_questions",
    "holds_queries",
    "open_queries",
    "query_texts",
    "read_catalogue",
    "read_queries",
    "right_keys",
]
