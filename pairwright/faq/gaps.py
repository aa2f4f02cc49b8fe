"""The work of the command `gaps`: grouping a log's uncovered messages by topic, and a teacher's check."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Literal

import numpy as np
from sklearn.utils.extmath import randomized_svd

from pairwright.candidates.retriever import check_binary, embed, learn_statistics
from pairwright.candidates.terms import TfidfVectors
from pairwright.candidates.topics import find_topics
from pairwright.candidates.vectors import Vectors, centred
from pairwright.core.pair import Pair, chunked
from pairwright.core.progress import log, progress
from pairwright.core.run import Run, is_dry_run
from pairwright.core.text import language_of, tokenize
from pairwright.core.usage import Usage, counted, spending
from pairwright.faq.drafts import UnreadableDraft, draft_request, read_draft
from pairwright.llm_match.matcher import LlmMatcher
from pairwright.matchers.base import Matcher
from pairwright.matchers.dry_run import Workload, end_dry_run
from pairwright.matchers.tally import ScoringTally
from pairwright.prompts.prompt import TextRequest
from pairwright.search.documents import Found, entries
from pairwright.search.index import Index
from pairwright.tables.listing import Listing
from pairwright.tables.output import RowOutput
from pairwright.tables.queries import read_feedback
from pairwright.tables.results import Layout
from pairwright.tables.table import Row

_EXAMPLES = 5
_COVERED_PER_GAP = 4
_LATENT_DIMENSIONS = 100
_HITS_CHECKED = 3
_GROUPS_SHOWN = 10


@dataclass(frozen=True)
class _Messages:
    rows: dict[str, list[int]]
    """The indices of the log's rows, by their text."""
    unanswerable: set[str]
    """The texts whose feedback says that they have no answer."""
    wrong: set[tuple[str, str]]
    """Each a text, and a key that feedback says is not its answer."""


@dataclass(frozen=True)
class _Group:
    texts: list[str]
    """The most typical first."""
    size: int
    """In rows, so a repeated message counts each time."""
    keywords: list[str]
    examples: list[str]
    nearest: str | None
    """The key that is most often its messages' best hit."""


@dataclass(frozen=True)
class _Check:
    verdict: Literal["gap", "covered", "mixed"] | None = None
    """`mixed` is a gap whose messages, by the teacher's account, ask different things."""
    covered_by: str | None = None
    draft: str | None = None
    teacher_error: str | None = None


_OF_A_GROUP = ("cluster", "cluster_size", "keywords", "examples", "nearest", "nearest_text")
_OF_A_CHECK = tuple(each.name for each in fields(_Check))
_OF_A_ROW = ("match", "score")
ADDED_COLUMNS = len(_OF_A_GROUP + _OF_A_CHECK + _OF_A_ROW)


def write_gaps(index: Index, source: Listing, output: RowOutput, teacher: Matcher | None, run: Run) -> int:
    """Returns the number of groups."""
    messages = _read_messages(source)
    if teacher:
        learn_statistics(teacher, [*messages.rows, *(each.text for each in index.documents)])
        check_binary(teacher, run)
    searcher = (index.without_reranker() if is_dry_run() else index).with_doubt_threshold()
    found = _uncovered(searcher, messages, source, run)
    groups = _group_messages(found, messages, index.retriever)
    checker = _GroupChecker(teacher, found, run) if teacher else None

    def workload() -> Workload:
        yield from index.workload(list(messages.rows), top=_HITS_CHECKED)
        yield from checker.workload(groups) if checker else ()

    end_dry_run(run, workload, "A group that turns out to be covered needs no draft." if teacher else "")
    checks = checker.check(groups) if checker else [_Check()] * len(groups)
    titles = {each.key: each.text for each in reversed(entries(index.documents))}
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
    usage = searcher.usage + checker.usage if checker else searcher.usage
    log.info(f"{wrote}, in {counted(len(groups), 'group')}. {spending(usage)}".strip())
    run.raise_if_stopped()
    tally = ScoringTally[int]("The teacher", "group")
    for number, check in enumerate(checks):
        tally.add(number, check.teacher_error, answered=check.verdict is not None)
    tally.check_answered()
    tally.warn_of_failures("The column teacher_error marks such groups.")
    return len(groups)


def _read_messages(log: Listing) -> _Messages:
    """In a log of `serve`, feedback is no further message. A text whose feedback names a match is covered."""
    said = read_feedback(log)
    feedback, answers = set(said.places), {row.text: row.answer for row in said.right}
    rows: dict[str, list[int]] = {}
    for at, text in enumerate(log.texts):
        if at not in feedback:
            rows.setdefault(text, []).append(at)
    for at in sorted(feedback):
        rows.setdefault(log.texts[at], [at])
    open_rows = {text: places for text, places in rows.items() if text and not answers.get(text)}
    return _Messages(open_rows, answers.keys() & open_rows.keys(), {(r.text, r.answer) for r in said.wrong})


def _uncovered(index: Index, messages: _Messages, source: Listing, run: Run) -> dict[str, Found]:
    """A message on which the reranker failed is left out, since it may have an answer."""
    texts, uncovered = list(messages.rows), {}
    tally = ScoringTally[str]("The reranker", "message", lambda text: source.place(messages.rows[text][0]))
    for text, found in zip(texts, index.stream(texts, top=_HITS_CHECKED, run=run), strict=True):
        has_feedback = text in messages.unanswerable or (text, found.match) in messages.wrong
        tally.add(text, None if has_feedback else found.error)
        if has_feedback:
            uncovered[text] = replace(found, match=None)
        elif not found.error and (found.match is None or found.doubtful):
            uncovered[text] = found
    if not run.stop:
        tally.check_answered()
        tally.warn_of_failures("Such messages are left out.")
    return uncovered


def _group_messages(
    found: Mapping[str, Found], messages: _Messages, retriever: Matcher | None
) -> list[_Group]:
    """Groups the texts of `found`. The largest group is first.

    Covered messages are clustered with them. They draw the doubtful wordings of their own topics to
    themselves, and so out of the groups of missing topics.
    """
    if not found:
        return []
    covered = [text for text in messages.rows if text not in found]
    texts = [*found, *random.Random(0).sample(covered, min(len(covered), _COVERED_PER_GAP * len(found)))]
    vectors = embed(retriever, texts) if retriever else _latent_vectors(texts)
    directions, groups = centred(vectors, vectors.mean(axis=0)), []
    for topic in find_topics(texts, vectors):
        if not (uncovered := [at for at in topic.members if at < len(found)]):
            continue
        typicality = directions[uncovered] @ directions[uncovered].mean(axis=0)
        members = [texts[uncovered[at]] for at in np.argsort(-typicality, kind="stable")]
        best = Counter(found[t].hits[0].key for t in members if found[t].hits for _ in messages.rows[t])
        # Spread over the more typical half, since the most typical few are often near copies.
        examples = members[:: max(len(members) // (2 * _EXAMPLES), 1)][:_EXAMPLES]
        words = {word for text in members for word in tokenize(text, "word")}
        keywords = [word for word in topic.keywords if word in words]
        size = sum(len(messages.rows[text]) for text in members)
        groups.append(
            _Group(members, size, keywords, examples, max(best, key=best.__getitem__, default=None))
        )
    return sorted(groups, key=lambda group: -group.size)


def _latent_vectors(texts: Sequence[str]) -> Vectors:
    """Latent semantic analysis, for an index that has no embedding model."""
    terms = TfidfVectors(texts).matrix
    left, values, _ = randomized_svd(terms, min(_LATENT_DIMENSIONS, *terms.shape), random_state=0)
    return centred((left * values).astype(np.float32), 0.0)


class _GroupChecker:
    def __init__(self, teacher: Matcher, found: Mapping[str, Found], run: Run) -> None:
        self._teacher, self._found, self._run, self.usage = teacher, found, run, Usage()
        self._drafter = teacher if isinstance(teacher, LlmMatcher) else None
        self._language = language_of(found)

    def workload(self, groups: Sequence[_Group]) -> Workload:
        """As if no group were covered."""
        yield self._teacher, [pair for group in groups for pair in self._candidates(group)]
        if self._drafter:
            yield self._drafter, list(map(self._draft_request, groups))

    def check(self, groups: Sequence[_Group]) -> list[_Check]:
        """Under a budget it goes group by group, so that the money finishes the largest ones."""
        one_by_one = self._run.budget is not None and self._teacher.capabilities.answers_at_once
        step, checks = 1 if one_by_one else max(len(groups), 1), list[_Check]()
        with progress("Checking groups", len(groups)) as advance:
            for some in filter(None, chunked(groups, step)):
                checks += self._with_drafts(some, self._verdicts(some))
                advance(len(some))
        return checks

    def _candidates(self, group: _Group) -> list[Pair]:
        return [
            Pair(text, hit.text, fields={"key": hit.key})
            for text in group.examples
            for hit in self._found[text].hits[:_HITS_CHECKED]
        ]

    def _verdicts(self, groups: Sequence[_Group]) -> list[_Check]:
        """A group is covered if most of its examples match an entry."""
        asked = list(map(self._candidates, groups))
        scores = self._teacher.score([pair for pairs in asked for pair in pairs], run=self._run)
        self.usage += scores.usage
        answers, checks = zip(scores.predicted, scores.errors, strict=True), []
        for group, pairs in zip(groups, asked, strict=True):
            rows = [(pair, *next(answers)) for pair in pairs]
            matches = [pair for pair, label, _ in rows if label == 1]
            matched = {pair.text_a for pair in matches}
            failed = {pair.text_a: error for pair, _, error in rows if error}
            if 2 * len(matched) > len(group.examples):
                checks.append(
                    _Check("covered", Counter(p.fields["key"] for p in matches).most_common(1)[0][0])
                )
            elif 2 * len(matched | failed.keys()) > len(group.examples):
                checks.append(_Check(teacher_error=next(iter(failed.values()))))
            else:
                checks.append(_Check("gap"))
        return checks

    def _with_drafts(self, groups: Sequence[_Group], checks: list[_Check]) -> list[_Check]:
        gaps = [at for at, check in enumerate(checks) if check.verdict == "gap"]
        if self._drafter is None or not gaps:
            return checks
        written = self._drafter.write([self._draft_request(groups[at]) for at in gaps], run=self._run)
        self.usage += written.usage
        for at, reply, error in zip(gaps, written.texts, written.errors, strict=True):
            try:
                draft = None if reply is None else read_draft(reply, self._language)
            except UnreadableDraft as fault:
                error = str(fault)
            if error:
                checks[at] = replace(checks[at], teacher_error=error)
            else:
                checks[at] = _Check("mixed") if draft is None else replace(checks[at], draft=draft or None)
        return checks

    def _draft_request(self, group: _Group) -> TextRequest:
        return draft_request(group.examples, group.keywords, self._language)


def _group_cells(number: int, group: _Group, titles: Mapping[str, str]) -> Row:
    title = titles[group.nearest] if group.nearest else None
    cells = number, group.size, ", ".join(group.keywords), " | ".join(group.examples), group.nearest, title
    return dict(zip(_OF_A_GROUP, cells, strict=True))


def _log_groups(groups: Sequence[_Group], checks: Sequence[_Check]) -> None:
    for number, (group, check) in enumerate(zip(groups[:_GROUPS_SHOWN], checks, strict=False), 1):
        question = " ".join((check.draft or group.texts[0]).split())[:80]
        verdict = f" [{check.verdict}]" if check.verdict else ""
        log.info(
            f"{number:>2}. {counted(group.size, 'row')}: {question} ({', '.join(group.keywords)}){verdict}"
        )
    if verdicts := Counter(check.verdict for check in checks if check.verdict):
        log.info(f"The teacher's verdicts: {', '.join(f'{name} {n:,}' for name, n in verdicts.items())}.")
