"""Joining two tables whose texts differ, and grouping one table's rows as duplicates or by topic."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pairwright.cli import flags


@dataclass
class LinkageFlags:
    """Those that `link` and `dedup` share."""

    teacher: Annotated[
        str | None,
        Option(
            metavar="SPEC", help="An LLM, such as qwen:qwen-plus. A matcher learns from a few of its answers."
        ),
    ] = None
    max_labels: Annotated[
        int | None, Option(metavar="N", help="Ask the teacher about at most this many pairs. By default 500.")
    ] = None
    save: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the trained matcher, for --matcher next time.")
    ] = None
    gold: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Labelled pairs, which outrank the teacher. Repeatable."),
    ] = None
    block: Annotated[
        str | None, Option(metavar="FIELD", help="Compare only rows that have the same value in this column.")
    ] = None
    explain: Annotated[
        bool, Option("--explain", help="Add what happened to each row, who decided, and why.")
    ] = False
    language: flags.Language = None
    ray: flags.Ray = None
    retriever: flags.Retriever = None


def link(
    left: Annotated[str, Argument(metavar="LEFT", help="The table whose rows look for a match.")],
    right: Annotated[str, Argument(metavar="RIGHT", help="The table in which they look.")],
    output: flags.MaybeFile = None,
    *,
    shared: LinkageFlags,
    matcher: Annotated[
        str | None,
        Option(metavar="SPEC", help="Who judges the candidates, if there is no teacher. By default tfidf."),
    ] = None,
    one_to_one: Annotated[bool, Option("--one-to-one", help="Link no right row twice either.")] = False,
    all_matches: Annotated[
        bool, Option("--all-matches", help="Keep every match, not just the best.")
    ] = False,
    truth: Annotated[
        str | None, Option(metavar="FILE", help="The true links, as pairs of ids. It only measures.")
    ] = None,
    rivals: Annotated[
        bool | None,
        Option(
            "--rivals/--no-rivals",
            help="Weigh each candidate against the others. Off with threshold= or a paid matcher.",
            show_default=False,
        ),
    ] = None,
    candidates: flags.Candidates = 10,
    spending: flags.SpendingWithRetry,
    columns: flags.TwoTableFlags,
) -> None:
    """Join two tables whose records are written differently."""
    from pairwright import api

    spending.run(
        api.link,
        left=left,
        right=right,
        output=output,
        matcher=matcher,
        one_to_one=one_to_one,
        all_matches=all_matches,
        truth=truth,
        rivals=rivals,
        candidates=candidates,
        columns=columns.for_api(),
        **vars(shared),
    )


def dedup(
    texts: flags.Texts,
    output: flags.MaybeFile = None,
    *,
    shared: LinkageFlags,
    into: Annotated[
        str | None, Option(metavar="FILE", help="An earlier result. The rows are added to its clusters.")
    ] = None,
    matcher: Annotated[
        str | None, Option(metavar="SPEC", help="Who judges near repeats. By default, a cautious tfidf.")
    ] = None,
    truth: Annotated[
        str | None, Option(metavar="FILE", help="An id and its true group in each row. It only measures.")
    ] = None,
    average_linkage: Annotated[
        bool | None,
        Option(
            "--average-linkage/--stars",
            help="Weigh all the pairs between two groups, as for a trained matcher, or only a centre's.",
            show_default=False,
        ),
    ] = None,
    candidates: flags.Candidates = 5,
    spending: flags.SpendingWithRetry,
    columns: flags.TableFlags,
) -> None:
    """Mark the rows that repeat each other. None is deleted."""
    from pairwright import api

    spending.run(
        api.dedup,
        texts=texts,
        output=output,
        into=into,
        matcher=matcher,
        truth=truth,
        average_linkage=average_linkage,
        candidates=candidates,
        columns=columns.for_api(),
        **vars(shared),
    )


def cluster(
    texts: flags.Texts,
    output: flags.File,
    retriever: Annotated[
        str | None, Option(metavar="SPEC", help="A bi-encoder. By default, one for the language.")
    ] = None,
    *,
    columns: flags.TextFlags,
) -> None:
    """Group texts by topic, and name each group."""
    from pairwright import api

    api.cluster(texts=texts, output=output, retriever=retriever, columns=columns.for_api())
