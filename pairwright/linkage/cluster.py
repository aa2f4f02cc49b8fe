"""The work of the command `cluster`, and writing the rows of a table with their clusters."""

from collections.abc import Mapping

import numpy as np

from pairwright.candidates.ranking import Indices
from pairwright.candidates.retriever import choose_retriever, embed
from pairwright.core.errors import InputError
from pairwright.core.installation import require
from pairwright.core.progress import log
from pairwright.core.threads import slices
from pairwright.core.usage import counted
from pairwright.matchers.loading import MatcherLike
from pairwright.tables.blocks import Column, as_numbers, encoded
from pairwright.tables.formats.writer import ColumnBlocks
from pairwright.tables.listing import EMPTY_TEXT, Listing
from pairwright.tables.output import RowOutput
from pairwright.tables.results import CLUSTER_COLUMNS, Layout
from pairwright.tables.table import Table

_ROWS_AT_ONCE = 100_000


def cluster_table(source: Listing, output: RowOutput, retriever: MatcherLike | None) -> int:
    """Returns the number of topics."""
    from pairwright.candidates.topics import (
        find_topics,  # It imports scikit-learn, which `dedup` does without.
    )

    texts = source.distinct
    if retriever is None:
        exported = "Without it, give an exported bi-encoder as --retriever."
        require("Clustering", "torch", "sentence_transformers", otherwise=exported)
    if (embedder := choose_retriever(retriever, texts)) is None:
        raise InputError("Clustering needs embeddings, so --retriever must be a bi-encoder.")
    topic_of = {
        texts[i]: topic for topic in find_topics(texts, embed(embedder, texts)) for i in topic.members
    }
    topics = [topic_of.get(text) for text in source.texts]
    added = {
        "keywords": [", ".join(topic.keywords) if topic else None for topic in topics],
        "representative": [texts[topic.typical] if topic else None for topic in topics],
        "error": [None if topic else EMPTY_TEXT for topic in topics],
    }
    numbers = numbered_by_size(np.array([topic.typical if topic else -1 for topic in topics]))
    return write_clusters(output, source, numbers, added, source.table)


def numbered_by_size(groups: Indices) -> Indices:
    """From 1, the largest first, and then by their first rows. A row of the group -1 gets 0."""
    codes, distinct = encoded(groups)
    sizes = np.where(distinct.to_numpy() < 0, 0, np.bincount(codes, minlength=len(distinct)))
    numbers = np.empty(len(sizes), dtype=np.int64)
    numbers[np.argsort(-sizes, kind="stable")] = np.arange(1, len(sizes) + 1)
    return np.where(sizes, numbers, 0)[codes]


def write_clusters(
    output: RowOutput, source: Listing, numbers: Indices, added: Mapping[str, Column], replaces: Table
) -> int:
    """Returns how many there are. The number 0 is no cluster. The output may replace the file `replaces`."""
    _, inverse, sizes = np.unique(numbers, return_inverse=True, return_counts=True)
    counts = (as_numbers(each, missing=numbers == 0) for each in (numbers, sizes[inverse]))
    layout = Layout(source.columns, [*CLUSTER_COLUMNS, *added])
    whole = layout.row(source.block.cells, dict(zip(CLUSTER_COLUMNS, counts, strict=True)) | dict(added))
    blocks = (
        {name: cells[part] for name, cells in whole.items()} for part in slices(len(numbers), _ROWS_AT_ONCE)
    )
    output.write(layout.columns, ColumnBlocks(blocks), source.index, source.to_pandas, source=replaces)
    count = len(sizes) - (0 in numbers)
    log.info(f"Wrote {counted(len(numbers), 'row')} to {output}, in {counted(count, 'cluster')}.")
    return count
