"""What an index holds, and the queries whose answers are known."""

from pairwright.search.catalogue.documents import Document, entries, read_catalogue
from pairwright.search.catalogue.queries import Query, holds_queries, open_queries, query_texts, read_queries

__all__ = [
    "Document",
    "Query",
    "entries",
    "holds_queries",
    "open_queries",
    "query_texts",
    "read_catalogue",
    "read_queries",
]
