"""One run's queries and labels: the log comes first, and the writer gets the answers that it leaves."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice

from pairwright.active.teacher import Teacher
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.text import canonical
from pairwright.core.usage import Usage, counted, spending
from pairwright.distill.corpus import judging
from pairwright.distill.corpus.labels import Corpus, Query, query_pair
from pairwright.distill.corpus.writing import Fault, Sieve, WritingPlan, write_queries
from pairwright.llm_match.matcher import LlmMatcher
from pairwright.matchers.base import Matcher
from pairwright.matchers.coverage import TokenizingMatcher
from pairwright.matchers.dry_run import Workload
from pairwright.matchers.scoring import billed
from pairwright.matchers.tally import ScoringTally
from pairwright.prompts.prompt import TextRequest
from pairwright.search.fusion import Candidates
from pairwright.search.passages import PassageIndex
from pairwright.search.windows import split_passages, window_texts
from pairwright.storage.digest import digest
from pairwright.tables.formats.prose import reading_length

_ANSWERS_FOR_A_PASSAGE = 6
"""The writer's reply, and the teacher's answers about its queries."""
_AMPLE_LOG = 100
_LOGS_SHARE = 0.75
"""Of the answers, where the user has named a writer."""
_WRITERS_SHARE = 0.35
"""Of the budget."""
_LONGEST_SHOWN = 8000


@dataclass(frozen=True)
class Order:
    """What a run may buy. The writer's replies count as answers too."""

    logged: list[Query]
    for_the_log: int
    writing: WritingPlan
    most: int

    @classmethod
    def plan(
        cls, corpus: Corpus, log_texts: Sequence[str], passages: Collection[str], examples: Sequence[str],
        most: int, *, must_write: bool,
    ) -> "Order":  # fmt: skip
        """`examples` are all the real queries. With enough new ones, none is written unasked."""
        passages = passages if must_write or len(log_texts) < _AMPLE_LOG else ()
        share = int(_LOGS_SHARE * most) if passages and must_write else most
        logged = sorted(log_texts, key=digest)[: share // judging.FEWEST_FOR_A_LOGGED_QUERY]
        for_the_log = min(len(logged) * judging.USUAL_FOR_A_LOGGED_QUERY, share)
        writing = WritingPlan.spread(
            corpus, passages, (most - for_the_log) // _ANSWERS_FOR_A_PASSAGE, examples
        )
        return cls(list(map(Query, logged)), for_the_log, writing, most)


@dataclass(frozen=True)
class Bought:
    labelled: list[Pair]
    """With each written query's own passage, which matches unless the teacher says otherwise."""
    dropped: dict[Query, Fault]
    answers: int
    usage: Usage
    finished: bool


class Buyer:
    def __init__(self, corpus: Corpus, teacher: Matcher, writer: LlmMatcher | None, run: Run) -> None:
        self._corpus, self._teacher, self._writer, self._run = corpus, teacher, writer, run

    def workload(self, order: Order, earlier: Sequence[Pair]) -> Workload:
        """Until the passages are embedded, others stand in for the candidates, or else `earlier` labels."""
        requests, corpus = self._requests(order.writing), self._corpus
        if self._writer:
            yield self._writer, requests.values()
        count = order.most - len(requests) if requests else order.for_the_log
        count = min(count, order.for_the_log + len(requests) * order.writing.count * _ANSWERS_FOR_A_PASSAGE)
        queries = [each.text for each in order.logged] + [corpus.passage(n).content[:60] for n in requests]
        numbered = enumerate(zip(cycle(queries), cycle(sorted(corpus.rows))))
        guessed = (Pair(f"{query} {n}", self._shown(self._teacher, name)) for n, (query, name) in numbered)
        known = [Pair(p.text_a, self._shown(self._teacher, p.fields["passage"], p.text_b)) for p in earlier]
        yield self._teacher, known or list(islice(guessed, count))

    def buy(self, order: Order, index: PassageIndex, known: Iterable[str]) -> Bought:
        """`index` finds the candidates. No query is written that is `known` already."""
        corpus, sieve = self._corpus, Sieve(self._corpus)
        written, tally, is_whole = self._write(order.writing)
        found = sieve.by_search(_search(index, sieve.by_text(written, known)))
        if written:
            log.info(f"Of the {len(written):,} written queries, {len(found):,} are worth learning from.")
        questions = judging.about_logged(_search(index, order.logged), corpus, order.for_the_log)
        questions += judging.about_written(found, corpus)

        def excerpt(query: Query, passage: str) -> str:
            return index.excerpt(query.text, corpus.rows[passage][0])

        teacher = Teacher[judging.Question](
            self._teacher,
            self._run,
            order.most - len(order.writing.passages),
            pair_of=lambda key: query_pair(*key, self._shown(self._teacher, key[1], excerpt(*key))),
            place_of=lambda key: f"{corpus.passage(key[1]).source}, for the query '{key[0].text[:80]}'",
            has_gold=lambda _: False,
        )
        batch = teacher.ask(questions[: teacher.most])
        teacher.log_summary()
        teacher.raise_if_cut_short()
        teacher.tally.check_answered()
        self._teacher.release()  # The retriever may need the same GPU.

        # The models learn from the window that fits the query.
        sources = ((query, query.source) for query in found if query.source)
        labelled = {key: _unjudged(query_pair(*key, excerpt(*key), 1.0)) for key in sources}
        labelled |= {key: query_pair(*key, excerpt(*key), each) for key, each in batch.probabilities.items()}
        usage = billed(self._teacher, teacher.tally.usage) + billed(
            self._writer or self._teacher, tally.usage
        )
        answers, finished = teacher.tally.answered + tally.answered, is_whole and not self._run.stop
        return Bought(list(labelled.values()), sieve.dropped, answers, usage, finished)

    def _write(self, plan: WritingPlan) -> tuple[list[Query], ScoringTally[str], bool]:
        """Also says whether the budget paid for the whole plan."""
        writer, run, requests = self._writer, self._run, self._requests(plan)
        tally = ScoringTally[str](
            (writer or self._teacher).name, "passage", lambda n: self._corpus.passage(n).source
        )
        if not (writer and requests):
            return [], tally, True
        money = None if run.budget is None else _WRITERS_SHARE * run.budget
        written, count = write_queries(writer, requests, plan.count, money, tally, run)
        if count < len(requests) and not run.stop:
            log.info(
                f"To leave the budget for the teacher, {count:,} of {len(requests):,} passages get queries."
            )
        log.info(f"The writer replied for {counted(tally.answered, 'passage')}. {spending(tally.usage)}")
        tally.warn_of_failures()
        if writer is not self._teacher:
            writer.release()
        return written, tally, count == len(requests)

    def _requests(self, plan: WritingPlan) -> dict[str, TextRequest]:
        if not (writer := self._writer):
            return {}
        shown = {name: self._shown(writer, name) for name in plan.passages}
        return {
            name: plan.request(name, text) if writer.chats else plan.plain_request(text)
            for name, text in shown.items()
        }

    def _shown(self, reader: Matcher, name: str, window: str | None = None) -> str:
        """A model on this machine is slow, and may cut a long passage, so it reads one window."""
        passage = self._corpus.passage(name)
        if not isinstance(reader, TokenizingMatcher) and reading_length(passage.content) <= _LONGEST_SHOWN:
            return passage.content
        if window is None:
            windows = window_texts(passage, *split_passages([passage], None))
            window = windows[int(name, 16) % len(windows)]
        return window


def new_texts(texts: Iterable[str], known: Iterable[str]) -> list[str]:
    """One spelling of each."""
    seen, new = set(map(canonical, known)), dict[str, str]()
    for text in sorted(texts):
        new.setdefault(canonical(text), text)
    return [text for key, text in new.items() if key not in seen]


def _search(index: PassageIndex, queries: Sequence[Query]) -> dict[Query, Candidates]:
    return dict(zip(queries, index.candidates([query.text for query in queries]), strict=True))


def _unjudged(pair: Pair) -> Pair:
    return replace(pair, fields={**pair.fields, "labelled_by": "writer"})
