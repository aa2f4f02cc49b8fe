"""The work of the command `cluster`, and writing the rows of a table with their clusters."""

from collections import Counter
from collections.abc import Sequence

from pairwright.candidates.retriever import choose_retriever, embed
from pairwright.candidates.topics import find_topics
from pairwright.core.errors import InputError
from pairwright.core.installation import require
from pairwright.core.progress import log
from pairwright.core.usage import counted
from pairwright.matchers.loading import MatcherLike
from pairwright.tables.listing import EMPTY_TEXT, Listing
from pairwright.tables.output import RowOutput
from pairwright.tables.results import CLUSTER_COLUMNS, Layout
from pairwright.tables.table import Row


def cluster_table(source: Listing, output: RowOutput, retriever: MatcherLike | None) -> int:
    """Returns the number of topics."""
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
    added: list[Row] = [
        {"keywords": ", ".join(topic.keywords), "representative": texts[topic.typical], "error": None}
        if topic
        else {"keywords": None, "representative": None, "error": EMPTY_TEXT}
        for topic in topics
    ]
    return write_clusters(output, source, [topic.typical if topic else None for topic in topics], added)


def write_clusters(output: RowOutput, source: Listing, groups: Sequence[int | None], added: list[Row]) -> int:
    """Clusters are numbered from 1, the largest first. Returns their number."""
    sizes = Counter[int | None](group for group in groups if group is not None)
    numbers = {group: number for number, (group, _) in enumerate(sizes.most_common(), 1)}
    layout = Layout(source.columns, [*CLUSTER_COLUMNS, *added[0]])
    rows = (
        layout.row(row, {"cluster": numbers.get(group), "cluster_size": sizes.get(group), **cells})
        for row, group, cells in zip(source.rows, groups, added, strict=True)
    )
    output.write(layout.columns, rows, source.index, source.to_pandas, source=source.table)
    log.info(f"Wrote {counted(len(groups), 'row')} to {output}, in {counted(len(sizes), 'cluster')}.")
    return len(sizes)
