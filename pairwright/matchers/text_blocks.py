"""Scoring a large table of plain texts column by column, with no `Pair` for each row."""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from pairwright.core.checks import FIRST_IS_EMPTY, SECOND_IS_EMPTY
from pairwright.core.pair import Pair
from pairwright.core.records import BETWEEN_FIELDS
from pairwright.core.scores import Scores, as_scores, with_gaps
from pairwright.matchers.base import Matcher, decide
from pairwright.matchers.capabilities import ScoresTexts
from pairwright.matchers.observing import awaits_statistics
from pairwright.tables.blocks import Block, Texts, is_filled, joined_texts
from pairwright.tables.pairs import PairTable
from pairwright.tables.splits import SAMPLE_SIZE, sample_and_count
from pairwright.tables.table import MAX_ROW_CHARACTERS, RowsInBulk, cell_text, too_long

_ENOUGH_TO_CHECK = 100
_MOST_BYTES_KEPT = 64_000_000
"""A larger table is read again for each pass, so that memory stays flat."""


class TextBlocks:
    def __init__(self, matcher: Matcher, source: PairTable) -> None:
        self._matcher, self._source = matcher, source
        self._kept: list[tuple[Block, list[Texts]]] | None = None

    def sample_and_count(self) -> tuple[list[Pair], int]:
        """A matcher that takes statistics from the sample gets the same one as row by row."""
        count, sample = 0, list[Pair]()
        for block, sides in self._read():
            count += len(block)
            sample = sample or list(map(Pair, *(each[:_ENOUGH_TO_CHECK].to_pylist() for each in sides)))
        if awaits_statistics(self._matcher):
            places, first, sample = np.sort(sample_and_count(range(count), SAMPLE_SIZE)[0]), 0, []
            for block, sides in self._read():
                own = places[(places >= first) & (places < first + len(block))] - first
                sample += map(Pair, *(each.take(own).to_pylist() for each in sides))
                first += len(block)
        return sample, count

    def scored(self) -> Iterator[tuple[Block, Scores]]:
        matcher = self._matcher
        assert isinstance(matcher, ScoresTexts)
        for block, sides in self._read():
            (has_first, has_second), started = map(is_filled, sides), time.perf_counter()
            errors = np.array([None, SECOND_IS_EMPTY, FIRST_IS_EMPTY])[np.where(has_first, ~has_second, 2)]
            left, right = (each.filter(has_first & has_second).to_pylist() for each in sides)
            scores = as_scores(
                matcher.score_texts(left, right), len(left), len(matcher.classes), matcher.name
            )
            scores = replace(scores, usage=replace(scores.usage, seconds=time.perf_counter() - started))
            yield block, decide(matcher, with_gaps(scores, errors.tolist()))

    def _read(self) -> Iterator[tuple[Block, list[Texts]]]:
        rows, columns = self._source.table.rows, self._source.text_columns
        assert isinstance(rows, RowsInBulk) and columns
        if self._kept is not None:
            yield from self._kept
            return
        kept, size = list[tuple[Block, list[Texts]]](), 0
        for block in rows.blocks():
            sides = [
                joined_texts([block.texts(each, cell_text) for each in side], BETWEEN_FIELDS)
                for side in columns
            ]
            lengths = pc.add(*map(pc.utf8_length, sides)).to_numpy()
            if lengths.max(initial=0) > MAX_ROW_CHARACTERS:
                raise too_long(block.name, block.numbers[lengths.argmax()])
            size += sum(
                each.nbytes if not isinstance(each, list) else 100 * len(each)
                for each in block.cells.values()
            )
            kept = [*kept, (block, sides)] if size <= _MOST_BYTES_KEPT else []
            yield block, sides
        self._kept = kept or None
