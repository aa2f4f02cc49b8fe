"""Updating an index from a new log, new corrections, and the catalogue as it now stands."""

from collections.abc import Sequence
from functools import cached_property

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.run import Run
from pairwright.core.text import canonical
from pairwright.distill.context import INDEX, POOL, STUDENT, DistillContext, LabelBatch
from pairwright.distill.gold import Gold
from pairwright.distill.history import History, pairs_of
from pairwright.distill.settings import DistillSettings
from pairwright.distill.student import saved_fingerprint
from pairwright.distill.updating.decision import Decision, compare_indexes
from pairwright.distill.updating.selection import MOST_HELD_OUT, buy_until_matched, shuffled, text_pairs
from pairwright.distill.updating.versions import CANDIDATE
from pairwright.eval.pages import Report
from pairwright.faq.learning.corrections import add_corrections, follow_catalogue, with_corrections
from pairwright.faq.learning.inputs import read_faq_inputs
from pairwright.faq.learning.report import add_index_section
from pairwright.faq.learning.teaching import (
    examples_from,
    first_query_set,
    not_overruled,
    without_idle_reranker,
)
from pairwright.matchers.base import Matcher
from pairwright.matchers.dry_run import Workload
from pairwright.matchers.loading import MatcherLike, as_matcher
from pairwright.search.documents import Document
from pairwright.search.index import Index
from pairwright.storage.outputs import keeping_edits
from pairwright.tables.formats.writer import write_rows
from pairwright.tables.reader import Source
from pairwright.tables.splits import Pool

_TEXTS_SEARCHED_PER_LABEL = 5


class IndexUpdate:
    def __init__(
        self, settings: DistillSettings, catalogue: Source, current: Index, history: History, run: Run
    ) -> None:
        self._settings, self._history, self._run = settings, history, run
        _check_same_retriever(settings.retriever, current.retriever)
        faq = self._faq = read_faq_inputs(settings, catalogue, current)
        self._current = current.with_keys(faq.moves)
        self._candidate: Index = self._current
        self._carried = current.carry_examples(faq.documents)
        follow_catalogue(history, faq)
        add_corrections(history, faq)
        self.inputs, self.splits, self.notes = faq.digest, faq.splits, faq.notes
        self.gold_files: Sequence[Source] = faq.gold_files
        learned_from = current.reranker and current.reranker.training.fingerprint
        self.needs_student = bool(learned_from) and learned_from == saved_fingerprint(
            settings.folder / STUDENT
        )
        # In JSON, as they were saved.
        old, new = (
            [each.model_dump_json() for each in documents if each.role != "example"]
            for documents in (current.documents, faq.documents)
        )
        self._catalogue_changed = old != new
        without_answer = [query for query in faq.queries.get("dev", []) if query.key is None]
        is_tuned = current.threshold is not None or bool(current.unanswerable)
        self._may_get_threshold = bool(without_answer) and not is_tuned
        self._held_out: set[str] = set()

    @cached_property
    def has_other_changes(self) -> bool:
        """A dev set that would change no setting is nothing new. Finding out may call a paid reranker."""
        if self._catalogue_changed or not self._may_get_threshold:
            return self._catalogue_changed
        return self._current.copy().tune(self._faq.queries["dev"], self._run)

    def new_pairs(self, most: int | None) -> Pool:
        history, searching = self._history, self._current.copy()
        known = [*history.labelled, *pairs_of(history.gold)]
        standing = [*not_overruled(history.labelled, history), *pairs_of(history.gold)]
        matched = (pair.text_a for pair in standing if pair.hard_label == 1)
        settled = set(map(canonical, [*history.corrections, *matched]))
        texts = shuffled([text for text in self._faq.texts if canonical(text) not in settled])
        texts = texts if most is None else texts[: most * _TEXTS_SEARCHED_PER_LABEL]
        if texts and self._catalogue_changed:
            searching = self._rebuilt(self._carried.examples)
        has_dev = first_query_set(history, self._faq, "dev").role == "dev"
        pairs, self._held_out = text_pairs(
            texts,
            searching,
            known,
            prefix=str(len(history.purchases) + 1),
            by_doubt=self._settings.select != "random",
            most_held_out=0 if has_dev and self.splits.test else MOST_HELD_OUT // 2,
        )
        name, columns = str(self._settings.folder / POOL), list(pairs[0].fields) if pairs else []
        return Pool(pairs, list(range(1, len(pairs) + 1)), name, columns, [])

    def with_corrections(self, gold: Gold) -> Gold:
        return with_corrections(gold, self._history, self._faq, self._history.labelled)

    def other_paid_work(self) -> Workload:
        if (reranker := self._current.reranker) and reranker.capabilities.costs_money:
            sets = (first_query_set(self._history, self._faq, role) for role in ("dev", "test"))
            yield from self._current.workload([q.text for each in sets for q in each.queries])

    def buy(self, context: DistillContext) -> tuple[LabelBatch, list[Pair]]:
        if context.pool.pairs:
            with keeping_edits(context.folder / POOL) as draft:
                write_rows(
                    draft,
                    list(context.pool.pairs[0].fields),
                    (dict(pair.fields) for pair in context.pool.pairs),
                )
        # With batch=true, each wave would be a job of its own, and may wait a day.
        in_waves = context.teacher.capabilities.answers_at_once
        bought = buy_until_matched(context) if in_waves else context.buy(range(context.most))
        return bought, [pair for pair in bought.labelled if pair.text_a in self._held_out]

    def learnable(self, pairs: Sequence[Pair]) -> list[Pair]:
        banned = self._faq.held_out_texts
        return [pair for pair in pairs if canonical(pair.text_a) not in banned]

    def judge(self, student: Matcher | None) -> Decision:
        dev = first_query_set(self._history, self._faq, "dev")
        examples = examples_from(self._history, self._faq, self._current)
        candidate = without_idle_reranker(self._rebuilt(examples, student if self.needs_student else None))
        if self._may_get_threshold:
            candidate.tune(dev.queries, self._run)
        self._candidate = without_idle_reranker(candidate)
        self._candidate.save(self._settings.folder / CANDIDATE / INDEX)
        return compare_indexes(self._current, self._candidate, dev, self._run)

    def _rebuilt(self, examples: Sequence[Document], reranker: Matcher | None = None) -> Index:
        documents = [*self._faq.documents, *examples]
        return self._current.rebuilt(documents, retired=self._carried.retired, reranker=reranker)

    def add_to_report(self, report: Report, *, replaced: bool) -> None:
        in_use, earlier = (self._candidate, self._current) if replaced else (self._current, None)
        add_index_section(report, in_use, self._history, self._faq, self._run, earlier)


def _check_same_retriever(given: MatcherLike | None, current: Matcher | None) -> None:
    head = current.spec.head if current else "bm25"
    if given is not None and as_matcher(given).spec.head != head:
        raise InputError(f"--update keeps the retriever, which is {head}. To change it, leave out --update.")
