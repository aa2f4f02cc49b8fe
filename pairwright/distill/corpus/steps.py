"""The steps of `distill` for a corpus."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.text import canonical
from pairwright.core.usage import counted
from pairwright.distill.corpus import results
from pairwright.distill.corpus.buying import Buyer, Order, new_texts
from pairwright.distill.corpus.fitting import HeldOut
from pairwright.distill.corpus.labels import Corpus, Labels, query_of
from pairwright.distill.corpus.models import Models
from pairwright.distill.corpus.teaching import ALONE, Taught, Teaching, Trainer
from pairwright.distill.folder import clear_candidate, keep_other_inputs_results
from pairwright.distill.history import History, Purchase
from pairwright.distill.in_use import InUse
from pairwright.distill.job import recipe_of
from pairwright.distill.pipeline import Steps
from pairwright.distill.settings import INDEX, RETRIEVER, TRAINING, CorpusSettings
from pairwright.eval.pages import Report
from pairwright.matchers.dry_run import Workload
from pairwright.matchers.loading import load
from pairwright.matchers.manifest import TrainingRecord, is_saved_matcher
from pairwright.search.folder import is_saved_index
from pairwright.search.passages import PassageIndex
from pairwright.storage.digest import digest
from pairwright.tables.corpus import Passage, read_corpus
from pairwright.tables.qrels import Qrels, read_qrels, read_queries

_MOST_LABELS = 4000


class CorpusSteps(Steps):
    dry_run_note = "This is about the most that it may take. The teacher's pairs are not known yet."

    def __init__(self, settings: CorpusSettings, in_use: InUse, history: History, run: Run) -> None:
        self._settings, self._in_use, self._history, self._run = settings, in_use, history, run
        folder, columns = settings.folder, settings.columns
        corpus = self._corpus = Corpus(read_corpus(settings.corpus, columns))
        self._queries = {} if settings.queries is None else read_queries(settings.queries, columns)
        self._qrels = Qrels()
        if settings.qrels is not None:
            self._qrels = read_qrels(settings.qrels, self._queries, corpus.passages, columns)
        self._tested = {canonical(self._queries[key]) for key in self._qrels}
        self._log = new_texts(self._queries.values(), (self._queries[key] for key in self._qrels))
        self._inputs = digest([sorted(corpus.rows), self._log])

        self._last = Teaching.read(folder)
        self._stored = PassageIndex.load(folder / INDEX) if in_use.exists else None
        models = self._models = Models.choose(
            settings, self._last if in_use.exists else None, corpus.passages, run
        )
        self._buyer = Buyer(corpus, models.teacher, models.writer, run)
        self._labels = Labels(corpus, history.labelled, self._tested)
        self._most = settings.max_labels or _MOST_LABELS
        self._order = self._plan()
        self._teaching = Teaching(
            retriever=models.retriever.name, reranker=models.reranker.name, writer=models.named_writer
        )

    def _plan(self) -> Order:
        """An update writes for new passages, and for others only where the same input may buy more."""
        history, models, known = self._history, self._models, list(self._labels.of)
        passages = self._corpus.rows.keys() - {query.source for query in known}
        if self._stored and all(each.inputs != self._inputs for each in history.purchases):
            passages -= set(Corpus(self._stored.passages).rows)
        if not (models.writer or self._log or known):
            raise InputError(
                f"{models.teacher.name} cannot write queries. Give --writer, or a file of queries."
            )
        return Order.plan(
            self._corpus,
            new_texts(self._log, (query.text for query in known)),
            passages if models.writer else (),
            sorted({*self._log, *(query.text for query in known if query.source is None)}),
            history.labels_left(self._inputs, self._most, retry=self._settings.retry_failed) or 0,
            must_write=models.named_writer is not None,
        )

    def workload(self) -> Workload:
        """The labels of a finished run with the same input are what this one would ask for."""
        last = History.read_if_sound(self._settings.folder)
        is_rerun = last and not self._in_use.exists and last.has_bought(self._inputs, self._most)
        earlier = (
            [p for p in last.labelled if p.fields["labelled_by"] == "teacher"] if last and is_rerun else []
        )
        return self._buyer.workload(self._order, earlier)

    def prepare_folder(self) -> None:
        """Also builds the untaught index, and brings the one in use up to the corpus."""
        folder, passages, retriever = self._settings.folder, self._corpus.passages, self._models.retriever
        if not self._in_use.exists:
            keep_other_inputs_results(folder, self._inputs)
        cache = folder / TRAINING / f"{INDEX}-{digest(recipe_of(retriever))}"
        earlier = PassageIndex.load(cache) if is_saved_index(cache) else None
        self._untaught = PassageIndex.build(passages, retriever, reuse=earlier)
        if not earlier:
            self._untaught.save(cache)
        self._current = self._in_folder(self._stored.updated(passages)) if self._stored else None
        if self._stored and (gone := len(self._stored.rows.keys() - self._untaught.rows.keys())):
            log.warning(
                f"The corpus no longer has {counted(gone, 'passage')} of the index, so they leave it."
            )

    def _in_folder(self, index: PassageIndex) -> Taught:
        """The folder's index, with the folder's retriever."""
        retriever = load(self._settings.folder / RETRIEVER)
        for each in (index, self._untaught):
            if each.retriever and each.retriever.training == retriever.training:
                return Taught(index, each.with_fusion(ALONE))
        return Taught(index, self._untaught.with_retriever(retriever).with_fusion(ALONE))

    def buy(self) -> None:
        history, order = self._history, self._order
        known = [*self._queries.values(), *(query.text for query in self._labels.of)]
        bought = self._buyer.buy(order, self._current.index if self._current else self._untaught, known)
        if bought.answers or not self._in_use.exists:
            purchase = Purchase.of(
                bought.answers, bought.usage, self._inputs, self._most, finished=bought.finished
            )
            history.add_labels(
                bought.labelled, (p for p in bought.labelled if query_of(p).held_out), purchase
            )
        history.teacher = self._settings.teacher.name
        labels = self._labels = Labels(self._corpus, history.labelled, self._tested)
        self._teaching.dropped = results.dropped_queries(bought)
        if not (self._qrels or labels.qrels(labels.queries)):
            self._run.raise_if_stopped()
            raise results.no_usable_query(self._teaching.dropped)
        results.write_labels(self._settings.folder, labels)
        models = [recipe_of(each) for each in (self._models.retriever, self._models.reranker)]
        learned = [(p.text_a, p.text_b, p.label) for own in labels.of.values() for p in own.values()]
        self._teaching.fingerprint = digest([models, self._settings.seconds, sorted(learned)])

    @property
    def _is_taught(self) -> bool:
        """Whether the folder's models come from these very labels."""
        return self._last is not None and self._last.fingerprint == self._teaching.fingerprint

    @property
    def _has_other_corpus(self) -> bool:
        return self._stored is not None and _as_saved(self._stored.passages) != _as_saved(
            self._corpus.passages
        )

    def has_news(self) -> bool:
        return not (self._in_use.exists and self._is_taught) or self._has_other_corpus

    def build(self, version: Path) -> None:
        self._built = self._kept() or self._trained()
        if current := self._current:
            self._decision = decision = results.compare(
                current, self._built, HeldOut(self._labels), self._run
            )
            if not decision.no_worse and self._has_other_corpus:
                log.info("The new models are worse, so the index takes the new corpus with the current ones.")
                self._decision = replace(decision, after=decision.before, fixed=[], broke=[])
                self._built, self._teaching.trials = current, self._last.trials if self._last else []
            clear_candidate(self._settings.folder, student=False)
        assert self._built.alone.retriever
        self._built.alone.retriever.save(version / RETRIEVER)
        self._built.index.save(version / INDEX)
        self._teaching.write(version)

    def _kept(self) -> Taught | None:
        folder, passages = self._settings.folder, self._corpus.passages
        is_saved = is_saved_index(folder / INDEX) and is_saved_matcher(folder / RETRIEVER)
        if not (self._last and self._is_taught and is_saved):
            return None
        log.info(f"The models in {folder} come from these very labels, so they are kept.")
        self._teaching = self._last
        return self._current or self._in_folder(PassageIndex.load(folder / INDEX).updated(passages))

    def _trained(self) -> Taught:
        history, settings = self._history, self._settings
        source = TrainingRecord(teacher=history.teacher, labels=history.answer_count)
        source |= TrainingRecord.of_labels(history.usage)
        trainer = Trainer(self._labels, source, settings.seconds, settings.folder / TRAINING, self._run)
        taught = trainer.teach(self._untaught, self._models.retriever, self._models.reranker)
        self._teaching.trials, self._teaching.seconds = trainer.trials, trainer.seconds
        return taught

    def compare(self) -> dict[str, Any]:
        return self._decision.as_section()

    def report(self, *, replaced: bool) -> Report:
        kept = self._current if self._current and not replaced else self._built
        teaching = self._last if self._last and not replaced else self._teaching
        return results.build_report(
            self._settings, kept, self._untaught, self._labels, teaching, self._history, self._queries,
            self._qrels, self._run,
        )  # fmt: skip

    def write_report(self, version: Path, report: Report) -> None:
        results.write_report(version, report)
        shutil.rmtree(self._settings.folder / TRAINING, ignore_errors=True)


def _as_saved(passages: Sequence[Passage]) -> bytes:
    return TypeAdapter(list[Passage]).dump_json(list(passages))
