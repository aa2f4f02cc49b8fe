"""Passages by their meaning. A long one is embedded in windows, so that all of it is read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain, pairwise
from math import ceil
from typing import Self

import numpy as np

from pairwright.candidates.ranking import Indices, spans
from pairwright.candidates.retriever import embed
from pairwright.candidates.vectors import VectorIndex, Vectors
from pairwright.core.pair import chunked
from pairwright.core.progress import log
from pairwright.core.usage import counted
from pairwright.matchers.base import Matcher
from pairwright.matchers.capabilities import CutsDocuments
from pairwright.tables.corpus import Passage
from pairwright.tables.formats.prose import reading_length, split_text

_LONGEST, _SHORTEST = 1000, 20
"""A window's `reading_length`. Few retrievers have learned from longer texts."""
_TEXTS_AT_ONCE = 2048


def window_texts(passage: Passage, parts: Sequence[str]) -> list[str]:
    """Each part of its text, under its title."""
    return [replace(passage, text=part.strip()).content for part in parts]


def split_passages(passages: Sequence[Passage], retriever: Matcher | None) -> list[list[str]]:
    """The parts of each text. They are shorter where the retriever would cut one."""
    parts = [_even_parts(each.text, _LONGEST) for each in passages]
    rows, longest = list(range(len(passages))), _LONGEST
    while rows and isinstance(retriever, CutsDocuments) and (longest := longest * 2 // 3) >= _SHORTEST:
        texts = (text for row in rows for text in window_texts(passages[row], parts[row]))
        cut = chain.from_iterable(map(retriever.cuts_documents, chunked(texts, _TEXTS_AT_ONCE)))
        rows = [row for row in rows if sum(next(cut) for _ in parts[row])]
        for row in rows:
            parts[row] = _even_parts(passages[row].text, longest)
    return parts


def _even_parts(text: str, longest: int) -> list[str]:
    """No more parts than it needs, and no short one at the end, which would be a poor sample of it."""
    if len(parts := split_text(text, longest)) == 1:
        return parts
    even = reading_length(text) / len(parts)
    tries = (split_text(text, ceil(even + share * (longest - even))) for share in (0.25, 0.5, 0.75))
    return next((each for each in tries if len(each) == len(parts)), parts)


@dataclass(frozen=True, eq=False)
class Windows:
    dense: VectorIndex
    owners: Indices
    """Each window's passage. A passage's windows follow each other."""
    ends: Indices
    """Where each window ends in its passage's text."""

    @classmethod
    def of(cls, passages: Sequence[Passage], retriever: Matcher, known: dict[str, Vectors]) -> Self:
        """`known` has the embeddings that need not be made again."""
        parts = split_passages(passages, retriever)
        texts = list(chain.from_iterable(map(window_texts, passages, parts)))
        new = list(dict.fromkeys(text for text in texts if text not in known))
        log.info(f"Embedding {counted(len(new), 'text')} with {retriever.spec.short_name}.")
        known = known | dict(zip(new, embed(retriever, new, "documents"), strict=True))
        return cls(
            VectorIndex(np.stack([known[text] for text in texts])),
            np.repeat(np.arange(len(parts)), list(map(len, parts))),
            np.array([end for each in parts for end in accumulate(map(len, each))]),
        )

    def fit(self, passages: int) -> bool:
        """Whether each of that many passages has its windows, and each window its embedding."""
        is_sorted = (np.diff(self.owners) >= 0).all() and len(self.owners) == len(self.dense.vectors)
        return bool(is_sorted and np.array_equal(np.unique(self.owners), np.arange(passages)))

    def texts(self, row: int, passage: Passage) -> list[str]:
        ends = self.ends[slice(*np.searchsorted(self.owners, [row, row + 1]))]
        return window_texts(passage, [passage.text[start:end] for start, end in pairwise([0, *ends])])

    def nearest(self, queries: Vectors, count: int) -> list[Indices]:
        """For each query, the passages of its nearest windows. There are none for one that was not read."""
        passages = int(self.owners[-1]) + 1
        found, wanted = [self.owners[:0]] * len(queries), count * ceil(len(self.owners) / passages)
        pending = np.flatnonzero(queries.any(axis=1))
        while len(pending):
            for at, windows in zip(pending, self.dense.nearest(queries[pending], wanted), strict=True):
                owners = self.owners[windows]
                found[at] = owners[np.sort(np.unique(owners, return_index=True)[1])[:count]]
            is_short = [len(found[at]) < min(count, passages) and wanted < len(self.owners) for at in pending]
            pending, wanted = pending[is_short], 4 * wanted
        return found

    def scores(self, query: Vectors, rows: Indices) -> Vectors:
        """Each passage's cosine is that of its nearest window."""
        starts = np.searchsorted(self.owners, rows)
        sizes = np.searchsorted(self.owners, rows, side="right") - starts
        return np.maximum.reduceat(self.dense.vectors[spans(starts, sizes)] @ query, np.cumsum(sizes) - sizes)
