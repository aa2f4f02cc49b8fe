"""Queries to label against a catalogue: a plain log, the result of `search`, or the log of `serve`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from pairwright.annotate.sources.items import Candidates, distinct, item_id, score_hint
from pairwright.annotate.task import NO_ANSWER, Entry, Item, Purpose, Task
from pairwright.candidates.retriever import choose_retriever
from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.text import canonical
from pairwright.core.usage import counted, spending
from pairwright.faq.catalogue import read_catalogue
from pairwright.matchers.base import Matcher
from pairwright.matchers.dry_run import end_dry_run
from pairwright.search.documents import Found, entries
from pairwright.search.index import Index
from pairwright.storage.digest import digest
from pairwright.tables.columns import Columns
from pairwright.tables.listing import Listing, open_list
from pairwright.tables.queries import AnsweredRow, has_answers, read_answers
from pairwright.tables.reader import Source, display_name
from pairwright.tables.similar import ANSWER_NAMES, bare_name

SUGGESTIONS = 6

# Added to a doubt, which is otherwise minus a distance between scores.
_FLAGGED, _CORRECTED = 1e3, 1e6


class Catalogue:
    """The entries to choose from, and the index that suggests the likeliest."""

    def __init__(self, source: Source | None, matcher: Matcher | Index | None, columns: Columns) -> None:
        self._matcher, self._has_intents = matcher, False
        if source is not None:
            file = Listing(source, columns, second=True)
            self._documents, self._has_intents = (
                read_catalogue(file, with_names=True),
                bool(file.roles.intent),
            )
        indexed = list(matcher.documents) if isinstance(matcher, Index) else []
        if source is None:
            self._documents = indexed
        found: dict[str, Entry] = {}
        for each in entries(self._documents):
            answers = (str(v) for name, v in each.fields.items() if v and bare_name(name) in ANSWER_NAMES)
            found.setdefault(each.key, Entry(key=each.key, texts=[], answer=next(answers, "")))
            found[each.key].texts.append(each.text)
        self.entries = list(found.values())
        self.texts = {canonical(each.text) for each in entries(self._documents)}
        contents = [(each.key, each.text) for each in (*self._documents, *indexed)]
        self.digest = digest([contents, matcher.name if isinstance(matcher, Matcher) else None])

    @cached_property
    def _index(self) -> Index:
        if isinstance(self._matcher, Index):
            return self._matcher
        retriever = choose_retriever(self._matcher, [each.text for each in self._documents])
        return Index.build(self._documents, retriever, has_intents=self._has_intents)

    def suggest(self, items: Sequence[Item], run: Run) -> list[Found]:
        """Sets each item's suggestions. In a review, the answer under review comes first."""
        if not items:
            return []
        index, texts = self._index, [item.texts[0] for item in items]
        end_dry_run(run, lambda: index.workload(texts, top=SUGGESTIONS))
        results = list(index.stream(texts, top=SUGGESTIONS, run=run, what="Finding the likeliest entries"))
        if spent := spending(index.usage):
            log.info(spent)
        run.raise_if_stopped()
        keys = dict.fromkeys(entry.key for entry in self.entries)
        for item, found in zip(items, results, strict=True):
            likely = [
                item.answer,
                *(hit.key for hit in found.hits),
                *(keys if len(keys) <= SUGGESTIONS else ()),
            ]
            item.suggestions = [key for key in dict.fromkeys(likely) if key and key in keys][:SUGGESTIONS]
        return results

    def add_answers(self, items: Sequence[Item], run: Run) -> None:
        """For the review of queries that have no answers yet."""
        results = self.suggest(items, run)
        _set_answers(items, [(r.match, r.score, r.doubtful) for r in results])


def queries_to_label(
    source: Source, columns: Columns, purpose: Purpose | None, catalogue: Catalogue
) -> Candidates:
    given = replace(columns, text_b=None)
    table = open_list(source, given)
    is_result = "match" in table.columns and has_answers(table.columns)
    answers = read_answers(table) if is_result and purpose != "gold" else []
    if is_result and not given.text_a and "text" not in table.columns:
        table = replace(table, columns=table.columns[: table.columns.index("match")] or table.columns)
    file = Listing(table, given)
    task = Task(
        name=display_name(source), kind="queries", purpose=purpose or ("review" if is_result else "gold"),
        columns=["text"], entries=catalogue.entries,
    )  # fmt: skip
    items = [Item(id=item_id([text]), texts=[text], row={"text": text}) for text in file.texts]
    if task.purpose == "review":
        if is_result:
            items = _with_answers(items, answers)
        return Candidates(task, distinct(file.name, items), is_scored=is_result)
    items = distinct(file.name, items)
    unseen = [item for item in items if canonical(item.texts[0]) not in catalogue.texts]
    if not unseen:
        raise InputError(f"{file.name} holds no query that is not in the catalogue itself.")
    if len(unseen) < len(items):
        log.info(f"{file.name}: left out {counted(len(items) - len(unseen), 'row')} also in the catalogue.")
    return Candidates(task, unseen)


def _with_answers(items: list[Item], answers: Sequence[AnsweredRow]) -> list[Item]:
    """Of repeats the first counts, so users' corrections come first, and then the latest answers."""
    _set_answers(items, [(said.match, said.score, said.doubtful) for said in answers])
    for item, said in zip(items, answers, strict=True):
        if said.labelled:
            item.hints, item.doubt = {"feedback": ""}, _CORRECTED
        elif said.error:
            item.answer, item.hints = None, {"error": said.error}
    return sorted(items, key=lambda item: "feedback" in item.hints)[::-1]


def _set_answers(items: Sequence[Item], answers: Sequence[tuple[str | None, float | None, bool]]) -> None:
    """Each answer is a key, its score, and whether it was flagged as doubtful.

    Flagged ones come first, and then those nearest the lowest score that got a match, which is the threshold.
    """
    lowest = min((score for key, score, _ in answers if key and score is not None), default=0)
    for item, (key, score, flagged) in zip(items, answers, strict=True):
        item.answer = key or NO_ANSWER
        item.hints = score_hint(score) | ({"doubtful": ""} if flagged else {})
        item.doubt = _FLAGGED * flagged - abs((score or 0) - lowest)
