"""The FAQ as a subject of `distill`: an index learns from a log, corrections and an edited catalogue."""

import random
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import groupby
from operator import add
from pathlib import Path

from pairwright.active.rounds import RoundPlan, buy_in_rounds
from pairwright.active.samplers import ONE_HELD_OUT_IN, interleaved
from pairwright.active.teacher import LabelBatch, Teacher
from pairwright.candidates.retriever import check_binary
from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.rules import Rules
from pairwright.core.run import Run
from pairwright.core.text import canonical
from pairwright.distill.folder import keep_other_logs_results
from pairwright.distill.history import MOST_HELD_OUT, History, pairs_of
from pairwright.distill.in_use import InUse
from pairwright.distill.job import DistillJob, saved_fingerprint
from pairwright.distill.report import Decision
from pairwright.distill.settings import INDEX, POOL, STUDENT, DistillSettings
from pairwright.distill.subject import Subject
from pairwright.eval.pages import Report
from pairwright.eval.systems import with_deciding_dev
from pairwright.faq.inputs import read_faq_inputs
from pairwright.faq.labels import FaqLabels
from pairwright.faq.report import add_index_section, compare_indexes
from pairwright.matchers.base import Matcher
from pairwright.matchers.dry_run import Workload
from pairwright.matchers.loading import MatcherLike, as_matcher
from pairwright.search.documents import Document, Found
from pairwright.search.index import CANDIDATES, Index
from pairwright.storage.outputs import keeping_edits
from pairwright.tables.formats.writer import write_rows
from pairwright.tables.splits import Pool, shuffled_pool

_TEXTS_SEARCHED_PER_LABEL = 5
_WAVES = RoundPlan(smallest=500, stretches=False)


class FaqSubject(Subject):
    def __init__(self, settings: DistillSettings, in_use: InUse, history: History, run: Run) -> None:
        super().__init__(settings, in_use, history, run)
        check_binary(settings.teacher, run)  # Mining may take minutes, so a missing key shows first.
        stored = Index.load(settings.folder / INDEX) if in_use.exists else None
        if stored:
            _check_same_retriever(settings.retriever, stored.retriever)
        faq = self._faq = read_faq_inputs(settings, stored)
        self._labels = FaqLabels(history, faq)
        self._labels.follow_catalogue()
        self._labels.add_corrections()
        self.inputs, self.notes, self.gold_files = faq.digest, faq.notes, faq.gold_files
        self.splits = faq.splits if stored else with_deciding_dev(faq.splits)
        # It answers with the edited catalogue's keys, so that a new id is no wrong answer.
        self._current = stored.with_keys(faq.moves) if stored else None
        if stored:
            learned_from = stored.reranker and stored.reranker.training.fingerprint
            own = saved_fingerprint(settings.folder / STUDENT)
            self.needs_student = bool(learned_from) and learned_from == own
        # An index learns from the pool's labels alone, and the student seldom reranks for it.
        self.ships_student = settings.student is not None or bool(
            stored and stored.reranker and self.needs_student
        )
        self._mined: list[Pair] = []
        self._held_out: set[str] = set()
        self._built = self._current or faq.index

    def new_pairs(self, most: int | None) -> Pool:
        """A first run mines the whole log. In an update, the index in use puts the texts in order."""
        name = str(self._settings.folder / POOL)
        if not self._current:
            self._mined = mined = self._faq.mine_pool()
            return shuffled_pool(name, enumerate(mined, 1), list(mined[0].fields), self.splits.held_out)
        settled = self._labels.settled_texts()
        texts = [text for text in self._faq.texts if canonical(text) not in settled]
        # Texts keep their order when the log grows, so a rerun finds its answers in the ledger.
        texts.sort(key=lambda text: random.Random(text).random())
        texts = texts if most is None else texts[: most * _TEXTS_SEARCHED_PER_LABEL]
        self._mined = pairs = self._pairs_to_ask(self._neighbours(self._current, texts))
        return Pool(pairs, list(range(1, len(pairs) + 1)), name, list(pairs[0].fields) if pairs else [], [])

    def _neighbours(self, current: Index, texts: Sequence[str]) -> dict[str, Found]:
        """Among the entries that the catalogue has now. No reranker is called."""
        index = current.copy()
        if texts and self._has_other_catalogue(current):
            index = self._rebuilt(current, current.carry_examples(self._faq.documents).examples)
        found = index.without_reranker().stream(texts, top=CANDIDATES, what="Finding neighbours")
        return dict(zip(texts, found, strict=True))

    def _pairs_to_ask(self, found: Mapping[str, Found]) -> list[Pair]:
        """Each text with the entries that it has not met, in the order of asking. Holds some texts out."""
        history = self._history
        met: dict[str, set[object]] = defaultdict(set)
        for pair in (*history.labelled, *pairs_of(history.gold)):
            met[canonical(pair.text_a)] |= {pair.text_b, pair.fields.get("key")}
        # A text that an earlier run found hard is no fair sample.
        fair = [text for text in found if canonical(text) not in met]
        has_both = self._labels.first_query_set("dev").role == "dev" and self.splits.test
        held_out = [] if has_both else fair[: min(len(fair) // ONE_HELD_OUT_IN, MOST_HELD_OUT // 2)]
        self._held_out = set(held_out)
        others = [text for text in found if text not in self._held_out]
        if self._settings.select != "random":
            others.sort(key=lambda text: (canonical(text) in met, _lead(found[text])))
        pairs = []
        for number, text in enumerate(interleaved(held_out, others), 1):
            group, asked = f"{len(history.purchases) + 1}-{number}", met[canonical(text)]
            for hit in found[text].hits:
                if asked.isdisjoint((hit.key, hit.text)):
                    asked.add(hit.text)
                    row = {"text_a": text, "text_b": hit.text, "group": group, "key": hit.key}
                    pairs.append(Pair(text, hit.text, group=group, fields=row | {"found_as": "neighbour"}))
        return pairs

    def learnable(self, pairs: Sequence[Pair]) -> list[Pair]:
        banned = self._faq.held_out_texts
        return [pair for pair in pairs if canonical(pair.text_a) not in banned]

    def corrected_pairs(self, pairs: Sequence[Pair]) -> list[Pair]:
        return self._labels.corrected_pairs(pairs)

    def other_paid_work(self) -> Workload:
        current = self._current
        if current and current.reranker and current.reranker.capabilities.costs_money:
            sets = (self._labels.first_query_set(role) for role in ("dev", "test"))
            texts = [query.text for each in sets for query in each.queries]
            yield from current.workload(texts)

    def prepare_folder(self) -> None:
        folder = self._settings.folder
        if not self._current:
            keep_other_logs_results(folder, self._mined)
        if self._mined:
            with keeping_edits(folder / POOL) as draft:
                write_rows(draft, list(self._mined[0].fields), (dict(pair.fields) for pair in self._mined))

    def buy(self, job: DistillJob) -> tuple[LabelBatch[int], list[Pair]]:
        teacher = job.teacher
        job.ask_about_edits(lambda: teacher.paid_for(range(len(job.pool.pairs))))
        # With batch=true, each wave would be a job of its own, and may wait a day.
        in_waves = teacher.matcher.capabilities.answers_at_once
        bought = _buy_until_matched(teacher, job.pool.pairs) if in_waves else teacher.ask(range(teacher.most))
        return bought, [pair for pair in bought.labelled if pair.text_a in self._held_out]

    def has_other_changes(self) -> bool:
        """A dev set that would change no setting is nothing new. Finding out may call a paid reranker."""
        current = self._current
        if not current or self._has_other_catalogue(current):
            return True
        return self._may_get_threshold(current) and current.copy().tune(self._faq.queries["dev"], self._run)

    def _has_other_catalogue(self, current: Index) -> bool:
        # In JSON, as they were saved.
        old, new = (
            [each.model_dump_json() for each in documents if each.role != "example"]
            for documents in (current.documents, self._faq.documents)
        )
        return old != new

    def _may_get_threshold(self, current: Index) -> bool:
        is_tuned = current.threshold is not None or bool(current.unanswerable)
        return not is_tuned and any(query.key is None for query in self._faq.queries.get("dev", []))

    def _rebuilt(self, current: Index, examples: Sequence[Document], student: Matcher | None = None) -> Index:
        """On the catalogue as it now stands."""
        retired = current.carry_examples(self._faq.documents).retired
        return current.rebuilt([*self._faq.documents, *examples], retired=retired, reranker=student)

    def build(self, student: Matcher | None, version: Path) -> None:
        faq, current, dev = self._faq, self._current, self._labels.first_query_set("dev").queries
        examples, rules = self._labels.examples(current), Rules(self._history.never_match)
        if current:  # It keeps its weights and its threshold.
            index = _without_idle_reranker(
                self._rebuilt(current, examples, student if self.needs_student else None).with_rules(rules)
            )
            if self._may_get_threshold(current):
                index.tune(dev, self._run)
        else:
            retriever = faq.index.retriever
            index = Index.build([*faq.documents, *examples], retriever, has_intents=True, reuse=faq.index)
            index = index.with_rules(rules)
            # The index learned from the same labels, so the student reranks only if dev shows that it helps.
            if student and dev:
                index.add_reranker(student, enabled=False)
                index.tune(dev, self._run)
        self._built = _without_idle_reranker(index)
        self._built.save(version / INDEX)

    def compare(self) -> Decision:
        assert self._current
        current = self._current.with_rules(Rules(self._history.never_match))  # The rules are not on trial.
        return compare_indexes(current, self._built, self._labels.first_query_set("dev"), self._run)

    def add_to_report(self, report: Report, *, replaced: bool) -> None:
        if self._current and not replaced:
            add_index_section(report, self._current, self._labels, self._run)
        else:
            add_index_section(report, self._built, self._labels, self._run, earlier=self._current)


def _buy_until_matched(teacher: Teacher[int], pairs: Sequence[Pair]) -> LabelBatch[int]:
    """Asks about a text's likeliest entry, and about the next only if the teacher says no."""
    free = (index for index in range(len(pairs)) if not teacher.has_gold(index))
    waiting = deque(list(own) for _, own in groupby(free, lambda index: pairs[index].group))
    batches, wave = [teacher.ask([])], list[list[int]]()

    def pick(count: int) -> list[int]:
        # Near the limit, waves shrink, so that few texts are left half asked.
        wave[:] = [waiting.popleft() for _ in range(min(count, len(waiting), max(teacher.room() // 2, 1)))]
        return [own[0] for own in wave]

    def learn(bought: LabelBatch[int]) -> None:
        batches.append(bought)
        answers = zip(wave, bought.scores.predicted, strict=True)
        waiting.extendleft(reversed([own[1:] for own, answer in answers if answer != 1 and own[1:]]))

    buy_in_rounds(teacher, _WAVES, pick, learn)
    return reduce(add, batches)


def _lead(found: Found) -> float:
    """Of the best hit over the second."""
    return found.hits[0].score - found.hits[1].score if len(found.hits) > 1 else 0.0


def _without_idle_reranker(index: Index) -> Index:
    return index if index.reranker else index.without_reranker()


def _check_same_retriever(given: MatcherLike | None, current: Matcher | None) -> None:
    head = current.spec.head if current else "bm25"
    if given is not None and as_matcher(given).spec.head != head:
        raise InputError(f"--update keeps the retriever, which is {head}. To change it, leave out --update.")
