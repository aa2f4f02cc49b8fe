"""Training the retriever, the fusion and a reranker. Each is kept only if it helps on held-out queries."""

import copy
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel

from pairwright.core.errors import InputError
from pairwright.core.messages import message
from pairwright.core.pair import Pair, chunked
from pairwright.core.progress import log, progress
from pairwright.core.run import Run
from pairwright.core.scores import Floats
from pairwright.distill.corpus.fitting import FEWEST_QUERIES, HeldOut
from pairwright.distill.corpus.labels import Labels
from pairwright.distill.job import fingerprint_of, recipe_of, saved_fingerprint
from pairwright.distill.settings import RETRIEVER, TEACHING
from pairwright.matchers.base import Matcher
from pairwright.matchers.loading import load
from pairwright.matchers.manifest import TrainingRecord
from pairwright.search.fusion import PHRASES, RERANKER, Candidates
from pairwright.search.passages import PassageIndex
from pairwright.storage.migrations import dump_record, read_record
from pairwright.storage.outputs import keeping_edits
from pairwright.tables.formats.prose import reading_length

if TYPE_CHECKING:
    from pairwright.encoders.bi import BiMatcher

Part = Literal["retriever", "retriever_in_index", "fusion", "reranker", "trained_reranker"]

ALONE = {"dense": 1.0}
_RETRIEVERS_SHARE, _RERANKERS_SHARE = 0.6, 0.2
"""Of the time. The rest is for measuring."""
_MOST_PASSAGES_SAMPLED = 4000
_FEWEST_MATCHES = 20
_QUERIES_AT_ONCE = 16
_RERANKED_SHORT, _RERANKED_LONG = 20, 8
_SHORT_PASSAGE = 400
_PHRASES_WEIGHT, _RERANKERS_WEIGHT = 0.1, 0.4
"""Where fitting starts, as shares."""
_ON_A_LOG = {"epochs": 1, "lr": 3e-5}
_ON_WRITTEN = {"epochs": 1, "lr": 2e-5, "loss": "hinge", "batch_size": 8}
"""The few judged passages of a written query are no fair sample, so only their order is learned."""


class _OutOfTime(Exception):
    pass


class Trial(BaseModel):
    """nDCG@10 on the held-out queries, without a part and with it."""

    part: Part
    before: float
    after: float
    kept: bool

    @property
    def sentence(self) -> str:
        verdict = message("teaching.kept" if self.kept else "teaching.left_out")
        part = message(f"teaching.part_{self.part}")
        return message("teaching.trial", part=part, before=self.before, after=self.after, verdict=verdict)


class Teaching(BaseModel):
    """`teaching.json`: how a version of the index was made."""

    retriever: str
    reranker: str
    writer: str | None = None
    """The specs that it started from."""
    fingerprint: str = ""
    """Of the labels, the models and the time. A run that has the same one trains nothing."""
    trials: list[Trial] = []
    seconds: float = 0.0
    dropped: dict[str, list[str]] = {}
    """The last run's written queries, by their fault."""

    @classmethod
    def read(cls, folder: Path) -> "Teaching | None":
        return read_record(folder / TEACHING, cls) if (folder / TEACHING).is_file() else None

    def write(self, folder: Path) -> None:
        with keeping_edits(folder / TEACHING) as draft:
            draft.write_text(dump_record(TEACHING, self), encoding="utf-8")


@dataclass(frozen=True)
class Taught:
    index: PassageIndex
    alone: PassageIndex
    """The best retriever on its own. With BM25, another may be better."""


class Trainer:
    """A model that has finished its training waits in `work`, so that a rerun goes on from there."""

    def __init__(self, labels: Labels, source: TrainingRecord, seconds: float, work: Path, run: Run) -> None:
        self._labels, self._source, self._limit, self._work, self._run = labels, source, seconds, work, run
        self._held_out = HeldOut(labels)
        self.trials: list[Trial] = []
        self.seconds = 0.0
        """Of training, and of measuring rerankers. Embedding the corpus is not counted."""

    def teach(self, untaught: PassageIndex, retriever: "BiMatcher", reranker: Matcher) -> Taught:
        """`retriever` is the index's. Only copies of the two matchers are trained."""
        index, alone = untaught, untaught.with_fusion(ALONE)
        if len(self._held_out.texts) < FEWEST_QUERIES or not self._limit:
            return Taught(index, alone)
        index = self._better("fusion", self._with_fitted_weights(index), index)
        pairs = self._labels.for_training
        can_train = sum(pair.hard_label == 1 for pair in pairs) >= _FEWEST_MATCHES
        if can_train:
            trained = self._with_trained_retriever(untaught, copy.deepcopy(retriever), pairs)
            if self._keeps("retriever", self.ndcg(trained.with_fusion(ALONE)), self.ndcg(alone)):
                alone = trained.with_fusion(ALONE)
                # A better retriever deserves more weight, and at the old one it may add nothing.
                index = self._better("retriever_in_index", self._with_fitted_weights(trained), index)
        return Taught(self._with_best_reranker(index, reranker, pairs if can_train else []), alone)

    def ndcg(self, index: PassageIndex) -> Floats:
        return self._held_out.ndcg(self._candidates(index), index.weights)

    def _candidates(self, index: PassageIndex) -> list[Candidates]:
        """A reranker is slow, so it is timed, and raises `_OutOfTime` at the limit."""
        texts, found = self._held_out.texts, list[Candidates]()
        if not index.reranker:
            return list(index.candidates(texts))
        with progress("Trying the reranker", len(texts)) as advance:
            for some in chunked(texts, _QUERIES_AT_ONCE):
                self._check_time()
                started = time.perf_counter()
                found += index.candidates(some, run=self._run)
                self.seconds += time.perf_counter() - started
                advance(len(some))
        return found

    def _check_time(self, needed: float = 0) -> None:
        if self.seconds + needed >= self._limit:
            raise _OutOfTime

    def _keeps(self, part: Part, new: Floats, old: Floats) -> bool:
        kept = self._held_out.helps(new, old, proven=part == "retriever_in_index")
        trial = Trial(part=part, before=old.mean(), after=new.mean(), kept=kept)
        self.trials.append(trial)
        log.info(trial.sentence)
        return trial.kept

    def _better(self, part: Part, new: PassageIndex, old: PassageIndex) -> PassageIndex:
        return new if self._keeps(part, self.ndcg(new), self.ndcg(old)) else old

    def _trained(self, name: str, matcher: Matcher, pairs: list[Pair], fit: Callable[[], object]) -> Matcher:
        folder = self._work / name
        fingerprint = fingerprint_of([*recipe_of(matcher), self._limit], pairs, [])
        if saved_fingerprint(folder) == fingerprint:
            log.info(f"The {name} was trained before the interruption.")
        else:
            log.info(f"Training the {name}, {matcher.name}, on {len(pairs):,} labels.")
            fit()
            matcher.training |= self._source | TrainingRecord(fingerprint=fingerprint)
            matcher.save(folder)
        saved = load(folder, **matcher.spec.machine_options)
        saved.prepare(run=self._run)  # The folder is removed at the end.
        saved.name = matcher.name
        self.seconds += saved.training.seconds
        return saved

    def _with_trained_retriever(
        self, untaught: PassageIndex, retriever: "BiMatcher", pairs: list[Pair]
    ) -> PassageIndex:
        rows, unseen = self._labels.corpus.rows, self._labels.held_out_passages
        names = islice((name for name in sorted(rows) if name not in unseen), _MOST_PASSAGES_SAMPLED)
        windows = ((name, untaught.windows(rows[name][0])) for name in names)
        texts = [own[int(name, 16) % len(own)] for name, own in windows]
        seconds = _RETRIEVERS_SHARE * self._limit
        trained = self._trained(
            RETRIEVER, retriever, pairs, lambda: retriever.fit_to_corpus(pairs, texts, seconds)
        )
        return untaught.with_retriever(trained)

    def _with_fitted_weights(self, index: PassageIndex) -> PassageIndex:
        prior = {**index.weights, PHRASES: _PHRASES_WEIGHT * sum(index.weights.values())}
        return index.with_fusion(
            self._held_out.fit_weights(self._candidates(index.with_fusion(prior)), prior)
        )

    def _with_best_reranker(self, index: PassageIndex, reranker: Matcher, pairs: list[Pair]) -> PassageIndex:
        """As it comes, if it can score that way, and then trained."""
        best, value, before = index, self.ndcg(index), self.seconds
        learner = _to_train(
            reranker, _ON_WRITTEN if self._held_out.written else _ON_A_LOG, _RERANKERS_SHARE * self._limit
        )
        try:
            if _can_score(reranker, self._run):
                reranking, reached = self._reranking(index, reranker)
                if self._keeps("reranker", reached, value):
                    best, value = reranking, reached
            if learner.capabilities.trains and _can_rank(pairs):
                self._check_time(_RERANKERS_SHARE * self._limit + self.seconds - before)
                trained = self._trained(RERANKER, learner, pairs, lambda: learner.fit(pairs, run=self._run))
                reranking, reached = self._reranking(index, trained)
                if self._keeps("trained_reranker", reached, value):
                    best = reranking
        except _OutOfTime:
            log.info("There is no time left for the reranker. --time gives it more.")
        return best

    def _reranking(self, index: PassageIndex, reranker: Matcher) -> tuple[PassageIndex, Floats]:
        """The index with it, and its nDCG for each query."""
        sample = index.passages[:: len(index.passages) // 100 + 1]
        is_short = sum(reading_length(each.content) for each in sample) <= _SHORT_PASSAGE * len(sample)
        depth, total = _RERANKED_SHORT if is_short else _RERANKED_LONG, sum(index.weights.values())
        prior = {name: (1 - _RERANKERS_WEIGHT) * each / total for name, each in index.weights.items() if each}
        prior[RERANKER] = _RERANKERS_WEIGHT
        found = self._candidates(index.with_fusion(prior, reranker=reranker, reranked=depth))
        # The first stage keeps its ratio, so that the reranker sees the same candidates in use.
        share = self._held_out.fit_weights(found, prior)[RERANKER]
        weights = {name: round((1 - share) * each / total, 3) for name, each in index.weights.items()}
        weights[RERANKER] = share
        reranking = index.with_fusion(weights, reranker=reranker, reranked=depth)
        return reranking, self._held_out.ndcg(found, weights)


def _to_train(reranker: Matcher, usual: Mapping[str, object], seconds: float) -> Matcher:
    """A copy. A cross-encoder that ranks already needs only a light touch. The user's options stay."""
    from pairwright.encoders.cross import CrossMatcher

    learner, options, changes = copy.deepcopy(reranker), reranker.options, {}
    if isinstance(learner, CrossMatcher):
        learner.stop_dropout()
        changes = {k: v for k, v in usual.items() if k not in options.model_fields_set}
    if "time" in type(options).model_fields:
        changes["time"] = min(seconds, options.model_dump()["time"] or seconds)
    learner.options = options.model_copy(update=changes)
    return learner


def _can_score(matcher: Matcher, run: Run) -> bool:
    try:
        matcher.prepare(run=run)
    except InputError:  # It was loaded before any label was bought, so it only lacks training.
        return False
    return True


def _can_rank(pairs: list[Pair]) -> bool:
    matched, unmatched = ({pair.text_a for pair in pairs if pair.hard_label == label} for label in (1, 0))
    return len(matched & unmatched) >= FEWEST_QUERIES
