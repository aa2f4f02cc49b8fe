"""Sorting a list's rows into groups: of repeats, or of one topic."""

import os
from collections import Counter
from collections.abc import Hashable, Sequence
from pathlib import Path

from pairwright.core.errors import InputError, check_positive
from pairwright.core.matchers.loading import MatcherLike, as_matcher, named_paths
from pairwright.core.progress import log
from pairwright.core.runs.run import Run
from pairwright.core.usage import counted
from pairwright.data.columns import Columns
from pairwright.data.formats.writer import write_rows
from pairwright.data.listing import EMPTY_TEXT, Listing
from pairwright.data.reader import Source
from pairwright.data.results import Layout
from pairwright.data.rewriting import check_rewrite
from pairwright.data.table import Row
from pairwright.search.judging import Judge, check_judge

_CAUTIOUS_MATCHER = "tfidf,threshold=0.85"


def dedup(
    texts: Source,
    *,
    output: str | os.PathLike[str],
    matcher: MatcherLike | None = None,
    retriever: MatcherLike | None = None,
    candidates: int = 5,
    budget: float | None = None,
    columns: Columns | None = None,
    retry_failed: bool = False,
) -> int:
    """Write every row with its cluster of repeats and that one's representative. Returns the clusters' count.

    If the run has to stop, every row is still written, and then `StoppedEarly` is raised. If the matcher
    answers no pair, `InputError` is raised in the same way.
    """
    from pairwright.linkage.duplicates import exact_form, group_duplicates
    from pairwright.search.neighbours import CandidateGenerator
    from pairwright.search.retriever import retriever_for

    check_positive("--candidates", candidates)
    source, forms = _read(texts, columns, Path(output), matcher, retriever), dict[Hashable, int]()
    # Each row's first exact repeat. Rows without a text repeat nothing.
    firsts = [
        forms.setdefault(exact_form(text), row) if text else row for row, text in enumerate(source.texts)
    ]
    rows, repeats = list(forms.values()), Counter(firsts)
    distinct = [source.texts[row] for row in rows]
    if matcher is None:
        log.info(f"Near repeats are judged by {_CAUTIOUS_MATCHER}. To find paraphrases too, give --matcher.")
    with Run(budget=budget, retry_failed=retry_failed) as run:
        check_judge(decider := as_matcher(_CAUTIOUS_MATCHER if matcher is None else matcher), run)
        generator, judge = (
            CandidateGenerator(distinct, retriever_for(decider, retriever, distinct)),
            Judge(decider, distinct, run, "Joining the pieces of a large group of repeats takes some more."),
        )
        grouping = group_duplicates(
            generator, judge, [repeats[row] for row in rows], candidates, by_symbols=matcher is None
        )
        leader_of = {row: rows[place] for row, place in zip(rows, grouping.representatives, strict=True)}
        errors = {rows[place]: error for place, error in grouping.errors.items()}
        leaders = [leader_of.get(first, first) for first in firsts]
        added: list[Row] = [
            {
                "representative": source.texts[leader],
                "is_representative": int(leader == row),
                "error": errors.get(first) if source.texts[row] else EMPTY_TEXT,
            }
            for row, (first, leader) in enumerate(zip(firsts, leaders, strict=True))
        ]
        judge.announce(source, source)
        log.info(
            f"Exact repeats: {len(firsts) - len(repeats):,}. Near ones: {len(repeats) - len(set(leaders)):,}."
        )
        count = _write(Path(output), source, leaders, added)
        judge.check_answered(source, source)
    return count


def cluster(
    texts: Source,
    *,
    output: str | os.PathLike[str],
    retriever: MatcherLike | None = None,
    columns: Columns | None = None,
) -> int:
    """Write every row with its topic's number, keywords and most typical text. Returns the topics' count."""
    from pairwright.linkage.topics import find_topics
    from pairwright.search.retriever import choose_retriever, embed

    source = _read(texts, columns, Path(output), retriever)
    distinct = source.distinct
    if (embedder := choose_retriever(retriever, distinct)) is None:
        raise InputError("Topics are found by meaning, so --retriever must be a bi-encoder.")
    topic_of = {
        distinct[member]: topic
        for topic in find_topics(distinct, embed(embedder, distinct))
        for member in topic.members
    }
    topics = [topic_of.get(text) for text in source.texts]
    added: list[Row] = [
        {
            "keywords": topic and ", ".join(topic.keywords),
            "representative": topic and distinct[topic.typical],
            "error": None if topic else EMPTY_TEXT,
        }
        for topic in topics
    ]
    return _write(Path(output), source, [topic and topic.typical for topic in topics], added)


def _read(texts: Source, columns: Columns | None, output: Path, *matchers: MatcherLike | None) -> Listing:
    check_rewrite(output, texts, columns, named_paths(*matchers))
    source = Listing(texts, columns)
    source.check_fits_in(output)
    return source


def _write(path: Path, source: Listing, groups: Sequence[Hashable | None], added: Sequence[Row]) -> int:
    """Clusters are numbered from 1, the largest first."""
    sizes = Counter(group for group in groups if group is not None)
    numbers = {group: number for number, (group, _) in enumerate(sizes.most_common(), 1)}
    layout = Layout(source.columns, ["cluster", "cluster_size", *added[0]])
    rows = (
        layout.row(row, {"cluster": numbers.get(group), "cluster_size": sizes.get(group), **cells})
        for row, group, cells in zip(source.rows, groups, added, strict=True)
    )
    write_rows(path, layout.columns, rows)
    log.info(f"Wrote {counted(len(groups), 'row')} to {path}, in {counted(len(sizes), 'cluster')}.")
    return len(sizes)
