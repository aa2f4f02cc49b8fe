"""What every index can do, whether it holds a catalogue or passages."""

import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from pairwright.core.errors import InputError, check_positive
from pairwright.core.pair import chunked
from pairwright.core.progress import progress
from pairwright.core.run import Run, using
from pairwright.core.usage import Usage
from pairwright.matchers.base import Matcher
from pairwright.matchers.dry_run import Workload
from pairwright.search.documents import QUERIES_AT_ONCE, Document, Found, Hit
from pairwright.tables.listing import EMPTY_TEXT
from pairwright.tables.memory import frame_kind, plain_value
from pairwright.tables.table import cell_text


class BaseIndex(ABC):
    @abstractmethod
    def save(self, folder: str | os.PathLike[str]) -> None: ...

    @property
    @abstractmethod
    def keys(self) -> Collection[str]:
        """What a search can give as a `match`."""

    @abstractmethod
    def title(self, key: str) -> str: ...

    @property
    @abstractmethod
    def retriever(self) -> Matcher | None: ...

    @property
    @abstractmethod
    def reranker(self) -> Matcher | None:
        """The one in use. None also where its weight is 0."""

    @property
    @abstractmethod
    def matchers(self) -> list[Matcher]:
        """Its reranker, in use or not, and then its retriever."""

    @property
    @abstractmethod
    def usage(self) -> Usage:
        """The reranker's, so far."""

    @abstractmethod
    def result_columns(self, top: int) -> list[str]:
        """What `search` adds to a file's columns."""

    def passes(self, hit: Hit) -> bool:
        """Whether it is good enough to be a match."""
        return True

    def search(self, queries: Iterable[str | None], *, top: int = 1, run: Run | None = None) -> list[Found]:
        """An answer for each query, with up to `top` hits. A missing text is an empty one.

        Without a `run`, a stop raises `StoppedEarly`.
        """
        texts = _query_texts(queries)
        check_positive("--top", top)
        with using(run) as active:
            answers = self._answers([text for text in texts if text], top, active if self.reranker else None)
            found = [next(answers) if text else Found(error=EMPTY_TEXT) for text in texts]
            if not run:
                active.raise_if_stopped()
        return found

    @abstractmethod
    def _answers(self, texts: Sequence[str], top: int, run: Run | None) -> Iterator[Found]:
        """With a `run`, the reranker scores too."""

    def stream(
        self, queries: Sequence[str], *, top: int = 1, run: Run | None = None, what: str = "Searching"
    ) -> Iterator[Found]:
        """Like `search`, in chunks. `what` labels the progress bar."""
        with progress(what, len(queries)) as advance:
            for some in chunked(queries, QUERIES_AT_ONCE):
                yield from self.search(some, top=top, run=run)
                advance(len(some))

    @abstractmethod
    def workload(self, queries: Sequence[str], *, top: int = 1) -> Workload:
        """What searching for them would give the reranker to score."""

    @abstractmethod
    def look_up(self, text: str, count: int) -> list[Document]:
        """The entries that a person may have in mind, one for each key. Nothing is reranked."""

    @abstractmethod
    def without_reranker(self) -> "BaseIndex": ...


def _query_texts(queries: Iterable[Any]) -> list[str]:
    """Read as a table's cells are, so None, NaN and pandas.NA are empty."""
    if isinstance(queries, str) or frame_kind(queries) not in (None, "Series"):
        raise InputError("`queries` is a list of texts, not one text or a whole table.")
    return [cell_text("queries", n, {"text": plain_value(each)}, "text") for n, each in enumerate(queries)]
