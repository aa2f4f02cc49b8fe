"""The work of the command `gaps`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, fields, replace

from pairwright.candidates.scoring import check_binary, learn_statistics
from pairwright.core.errors import InputError
from pairwright.core.progress import log, progress
from pairwright.core.run import Run
from pairwright.core.usage import counted, spending
from pairwright.faq.gaps.checking import HITS_CHECKED, Check, GroupChecker
from pairwright.faq.gaps.groups import Group, Messages, group_messages, read_messages
from pairwright.matchers.base import Matcher
from pairwright.matchers.dry_run import Workload, end_dry_run, is_dry_run
from pairwright.search.documents import entries
from pairwright.search.fitting.doubt import estimate_doubt_threshold
from pairwright.search.index import Index
from pairwright.search.ranker import QUERIES_AT_ONCE, Found
from pairwright.tables.listing import Listing
from pairwright.tables.output import RowOutput
from pairwright.tables.results import Layout
from pairwright.tables.table import Row

_OF_A_GROUP = ("cluster", "cluster_size", "keywords", "examples", "nearest", "nearest_text")
_OF_A_CHECK = tuple(each.name for each in fields(Check))
_OF_A_ROW = ("match", "score")
ADDED_COLUMNS = len(_OF_A_GROUP + _OF_A_CHECK + _OF_A_ROW)

_GROUPS_SHOWN = 10


def write_gaps(index: Index, source: Listing, output: RowOutput, teacher: Matcher | None, run: Run) -> int:
    """Returns the number of groups."""
    messages, ranker = read_messages(source), index.ranker
    if teacher:
        learn_statistics(teacher, [*messages.rows, *(each.text for each in ranker.retrieval.documents)])
        check_binary(teacher, run)
    searcher = _for_finding_gaps(index)
    found = _uncovered(searcher, messages, source, run)
    groups = group_messages(found, messages, ranker.retriever)
    checker = GroupChecker(teacher, found, run) if teacher else None

    def workload() -> Workload:
        if ranker.reranker and ranker.settings.reranker_weight:
            yield ranker.reranker, ranker.pairs_to_rerank(list(messages.rows), HITS_CHECKED)
        yield from checker.workload(groups) if checker else ()

    end_dry_run(run, workload, "A group that turns out to be covered needs no draft." if teacher else "")
    checks = checker.check(groups) if checker else [Check()] * len(groups)
    titles = {each.key: each.text for each in reversed(entries(ranker.retrieval.documents))}
    added = [*_OF_A_GROUP, *(_OF_A_CHECK if teacher else ()), *_OF_A_ROW]
    layout = Layout(source.columns, added)

    def rows() -> Iterator[Row]:
        for number, (group, check) in enumerate(zip(groups, checks, strict=True), 1):
            shared = _group_cells(number, group, titles) | (asdict(check) if teacher else {})
            for text in group.texts:
                cells = shared | {"match": found[text].match, "score": found[text].score}
                yield from (layout.row(source.rows[at], cells) for at in messages.rows[text])

    output.write(layout.columns, rows())
    _log_groups(groups, checks)
    wrote = f"Wrote {counted(sum(group.size for group in groups), 'row')} of {len(source.rows):,} to {output}"
    usage = searcher.ranker.usage + checker.usage if checker else searcher.ranker.usage
    log.info(f"{wrote}, in {counted(len(groups), 'group')}. {spending(usage)}".strip())
    run.raise_if_stopped()
    if errors := [check.teacher_error for check in checks if check.teacher_error]:
        if not any(check.verdict for check in checks):
            raise InputError(f"The teacher checked no group. The first error: {errors[0]}")
        log.warning(f"The teacher failed on {counted(len(errors), 'group')}. The first error: {errors[0]}")
    return len(groups)


def _for_finding_gaps(index: Index) -> Index:
    """A copy. An older index gets a threshold for doubt, and in a dry run no reranker is called."""
    ranker = replace(index.ranker, settings=index.ranker.settings.model_copy())
    settings = ranker.settings
    if settings.doubt_threshold is None:
        settings.doubt_threshold = estimate_doubt_threshold(ranker)
    if is_dry_run() and settings.reranker_weight:
        settings.threshold = settings.threshold if settings.score_from == "retrieval" else None
        settings.reranker_weight, settings.score_from = 0, "retrieval"
    return Index(ranker)


def _uncovered(index: Index, messages: Messages, source: Listing, run: Run) -> dict[str, Found]:
    """A message on which the reranker failed is left out, since it may have an answer."""
    texts, uncovered, errors = list(messages.rows), {}, {}
    with progress("Searching", len(messages.rows)) as advance:
        for start in range(0, len(texts), QUERIES_AT_ONCE):
            some = texts[start : start + QUERIES_AT_ONCE]
            for text, found in zip(some, index.search(some, top=HITS_CHECKED, run=run), strict=True):
                if text in messages.unanswerable or (text, found.match) in messages.wrong:
                    uncovered[text] = replace(found, match=None)
                elif found.error:
                    errors[text] = f"{source.place(messages.rows[text][0])}: {found.error}"
                elif found.match is None or found.doubtful:
                    uncovered[text] = found
            advance(len(some))
    if errors and not run.stopped:
        first = next(iter(errors.values()))
        if len(errors) == len(messages.rows):
            raise InputError(f"The reranker answered no message. The first error: {first}")
        log.warning(f"Left out: {counted(len(errors), 'message')} that failed. The first error: {first}")
    return uncovered


def _group_cells(number: int, group: Group, titles: Mapping[str, str]) -> Row:
    title = titles[group.nearest] if group.nearest else None
    cells = number, group.size, ", ".join(group.keywords), " | ".join(group.examples), group.nearest, title
    return dict(zip(_OF_A_GROUP, cells, strict=True))


def _log_groups(groups: Sequence[Group], checks: Sequence[Check]) -> None:
    for number, (group, check) in enumerate(zip(groups[:_GROUPS_SHOWN], checks, strict=False), 1):
        question = " ".join((check.draft or group.texts[0]).split())[:80]
        verdict = f" [{check.verdict}]" if check.verdict else ""
        log.info(
            f"{number:>2}. {counted(group.size, 'row')}: {question} ({', '.join(group.keywords)}){verdict}"
        )
    if verdicts := Counter(check.verdict for check in checks if check.verdict):
        log.info(f"The teacher's verdicts: {', '.join(f'{name} {n:,}' for name, n in verdicts.items())}.")
