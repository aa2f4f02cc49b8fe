"""Learning to link: each round asks the teacher about the candidates that are most in doubt."""

import math
import time
from collections.abc import Callable, Sequence

import numpy as np

from pairwright.active.labels import REPEATS
from pairwright.active.rounds import RoundPlan, buy_in_rounds
from pairwright.active.teacher import LabelBatch, Teacher
from pairwright.candidates.generators import CandidateGenerator, distinct_pairs
from pairwright.candidates.ranking import Indices, rank_within
from pairwright.core.errors import StoppedEarly
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.records import fields_of
from pairwright.core.scores import Floats
from pairwright.features.comparer import Comparisons
from pairwright.linkage.evidence import LinkLabels, RecordPair, as_array, places_of
from pairwright.linkage.matcher import LinkageMatcher
from pairwright.linkage.records import DistinctRecords
from pairwright.matchers.calibration import log_odds
from pairwright.matchers.manifest import TrainingRecord

_TRAINING_SHARE, _DECIDING_SHARE = 0.6, 0.9
"""Of the teacher's limits, once each step is over. The rest measures agreement. It is kept with `--truth`
too, which must change no decision."""

MOST_DOUBTS = 2000
"""Of a large job's pairs, the teacher is asked only about some of the so many that are most in doubt."""

_MOST_IN_THE_POOL, _MOST_IN_A_LARGE_JOBS_POOL = 30_000, 8000
_RECORDS_FOR_RARITY = 10_000
_LARGE_JOBS_GROWTH = 0.4
_FIRST_ROUND, _SMALLEST_ROUND, _GROWTH = 40, 20, 0.15
_DECIDING_ROUNDS, _SMALLEST_DECIDING_ROUND = 6, 10
_FEWEST_ANSWERS = 10
_IDENTICAL_PAIRS = 10
_FOLDS = 4
_SURE = 6.0

InContext = Callable[[Indices, Floats], Floats]
"""From the pool and its held-out logits, to logits that also weigh each pair's rivals."""
Doubts = Callable[[], tuple[Indices, Floats]]
"""Some pairs, and how far each is from being decided the other way, by the answers so far."""


class LinkTraining:
    def __init__(
        self, matcher: LinkageMatcher, teacher: Teacher[RecordPair], records: DistinctRecords,
        answers: LinkLabels, gold_elsewhere: Sequence[Pair],
    ) -> None:  # fmt: skip
        self._matcher, self._teacher, self._records, self._answers = matcher, teacher, records, answers
        # A record matches itself. These pairs keep a model sound even where the teacher finds no match.
        spread = np.linspace(0, len(records) - 1, _IDENTICAL_PAIRS, dtype=int).tolist()
        self._extra = [*gold_elsewhere, *(records.pair(each, each) for each in spread)]
        self._extra_labels = [float(pair.label or 0) for pair in gold_elsewhere] + [1.0] * len(spread)
        self._extra_weights = [REPEATS] * len(gold_elsewhere) + [1] * len(spread)

    def run(
        self, candidates: Indices, generator: CandidateGenerator, in_context: InContext | None = None
    ) -> tuple[Indices, Floats]:
        """Returns the pool and its scores. A labelled pair's is from a model that did not learn from it."""
        started, teacher, answers = time.perf_counter(), self._teacher, self._answers
        pool, askable = self._pool(candidates, generator)
        pairs = [*teacher.as_pairs(pool.tolist()), *self._extra]
        self._matcher.use_pool(
            [*pairs, *self._every_record(_RECORDS_FOR_RARITY if generator.is_large else len(self._records))]
        )
        compared = self._matcher.compare(pairs)
        scores: Floats = np.empty(0)
        doubts: list[Floats] = []

        def pick(count: int) -> list[RecordPair]:
            return _most_doubtful(pool, doubts, count, {*teacher.asked, *answers.gold})

        def learn(bought: LabelBatch[RecordPair]) -> None:
            nonlocal scores, doubts
            answers.add_answers(bought)
            scores = self._train(pool, compared)
            logits = log_odds(scores)
            views = [in_context(pool, logits), logits] if in_context else [logits]
            doubts = [np.where(askable, abs(view), np.inf) for view in views]

        picks = self._first_round(pool[askable], generator.overlap(pool[askable]).astype(float))
        first = teacher.ask(picks[: teacher.affordable(picks, _TRAINING_SHARE)])
        self._check_enough(len(picks))
        learn(first)
        # With batch=true, each round is a job that may wait a day.
        growth = _LARGE_JOBS_GROWTH if generator.is_large else _GROWTH
        growth = growth if teacher.matcher.capabilities.answers_at_once else 2
        plan = RoundPlan(smallest=_SMALLEST_ROUND, growth=growth, share=_TRAINING_SHARE, whole=True)
        buy_in_rounds(teacher, plan, pick, learn, picked=len(first.keys))

        labelled = ~np.isnan(answers.labels(pool))
        record = TrainingRecord(pairs=int(labelled.sum()), seconds=time.perf_counter() - started)
        self._matcher.training = record | TrainingRecord.of_fields(fields_of(pairs[-1:]))
        log.info(f"The matcher learned from {record.pairs:,} labelled pairs.")
        return pool, scores

    def _every_record(self, most: int) -> list[Pair]:
        """So that it sees which terms are rare."""
        return [
            self._records.pair(each, each)
            for each in range(0, len(self._records), -(-len(self._records) // most))
        ]

    def _pool(self, candidates: Indices, generator: CandidateGenerator) -> tuple[Indices, Indices]:
        """The candidates to learn from, and a mask of those whose rivals are among them.

        From a large job it takes some left records at random, with the nearest rivals for their partners.
        """
        most = _MOST_IN_A_LARGE_JOBS_POOL if generator.is_large else _MOST_IN_THE_POOL
        if len(candidates) <= most:
            return candidates, candidates[:, 0] != candidates[:, 1]

        def nearest(pairs: Indices, side: int) -> Indices:
            return pairs[rank_within(pairs[:, side], generator.overlap(pairs).astype(float)) < 2]

        draws = np.random.default_rng(0).random(len(self._records))
        sampled = (draws < 0.7 * most / len(candidates))[candidates[:, 0]]
        rivals = nearest(
            candidates[np.isin(candidates[:, 1], nearest(candidates[sampled], 0)[:, 1], kind="table")], 1
        )
        askable = candidates[sampled]
        if generator.is_large and len(self._records.tables) == 1:
            askable = distinct_pairs(np.concatenate([askable, self._namesakes(generator, most // 4)]))
        pool = distinct_pairs(np.concatenate([askable, rivals, as_array(self._answers.gold)]))
        return pool, (places_of(pool, askable) >= 0) & (pool[:, 0] != pool[:, 1])

    def _namesakes(self, generator: CandidateGenerator, count: int) -> Indices:
        """Where things repeat often, a record's candidates are all its own repeats, and teach no difference.

        Among a few of the fuller records, its nearest are mostly other things.
        """
        chance, filled = np.random.default_rng(0), self._records.filled
        among = np.argsort(-(filled + 3 * chance.random(len(filled))).astype(np.float32))[
            : min(len(filled) // 8, 50_000)
        ]
        queries = chance.choice(among, min(count, len(among)), replace=False)
        return np.sort(generator.neighbours(np.sort(queries), np.sort(among), 5, skip_self=True), axis=1)

    def _first_round(self, pool: Indices, overlaps: Floats) -> list[RecordPair]:
        """Nearest candidates, second nearest ones and others, each spread from most alike to least."""
        count = min(_FIRST_ROUND, self._teacher.room(_TRAINING_SHARE))
        ranks, picks = np.minimum(rank_within(pool[:, 0], overlaps), 2), []
        for rank, share in enumerate((0.5, 0.3, 0.2)):
            places = np.flatnonzero(ranks == rank)
            ordered = places[np.argsort(-overlaps[places], kind="stable")]
            parts = np.array_split(ordered, round(share * count))
            picks += [part[len(part) // 2] for part in parts if len(part)]
        mixed = np.random.default_rng(0).permutation(np.unique(np.array(picks, dtype=np.int64)))
        return [pair for pair in map(tuple, pool[mixed].tolist()) if pair not in self._answers.gold]

    def _check_enough(self, wanted: int) -> None:
        teacher, count = self._teacher, self._teacher.tally.answered
        teacher.tally.check_answered()
        if count + len(teacher.tally.errors) + len(self._answers.gold) < min(_FEWEST_ANSWERS, wanted):
            teacher.raise_if_cut_short()
            raise StoppedEarly(
                f"The budget leaves {count} answers to learn from, which is too few. Raise --budget: "
                "--dry-run shows the cost."
            )

    def _train(self, pool: Indices, compared: Comparisons) -> Floats:
        """Returns the pool's scores. A labelled pair's score is from a model that did not learn from it."""
        matcher = self._matcher
        labels = np.append(self._answers.labels(pool), self._extra_labels)
        weights = np.append(np.ones(len(pool)), self._extra_weights)
        weights[places_of(as_array(self._answers.gold), pool)] = REPEATS
        known = np.flatnonzero(~np.isnan(labels))
        # By left record, since one answer tells much about that record's other candidates.
        folds = np.append(pool[:, 0] % _FOLDS, [-1] * len(self._extra))[known]
        held_out = np.full(len(labels), np.nan)
        for fold in np.unique(folds[folds >= 0]):
            rest, held = known[folds != fold], known[folds == fold]
            matcher.learn_compared(compared[rest], labels[rest], weights[rest])
            held_out[held] = matcher.score_compared(compared[held])
        matcher.learn_compared(compared[known], labels[known], weights[known])
        return np.where(np.isnan(held_out), matcher.score_compared(compared), held_out)[: len(pool)]


def ask_about_doubts(teacher: Teacher[RecordPair], answers: LinkLabels, doubts: Doubts) -> None:
    """About the decisions that are most in doubt. Each answer may settle others too."""

    def pick(count: int) -> list[RecordPair]:
        pairs, current = doubts()
        return _most_doubtful(pairs, [current], count, {*teacher.asked, *answers.gold})

    rounds = _DECIDING_ROUNDS if teacher.matcher.capabilities.answers_at_once else 1
    size = max(math.ceil(teacher.room(_DECIDING_SHARE) / rounds), _SMALLEST_DECIDING_ROUND)
    plan = RoundPlan(smallest=size, stretches=False, share=_DECIDING_SHARE)
    buy_in_rounds(teacher, plan, pick, answers.add_answers)


def _most_doubtful(
    pairs: Indices, doubts: Sequence[Floats], count: int, known: set[RecordPair]
) -> list[RecordPair]:
    """The lists of `doubts` take turns, each from its lowest. No record is asked about twice in a round."""
    orders = [
        np.argsort(each, kind="stable")[: min(50 * count + len(known), (each < _SURE).sum())]
        for each in doubts
    ]
    turns = sorted(
        (turn, view, place) for view, order in enumerate(orders) for turn, place in enumerate(order.tolist())
    )
    picks: list[RecordPair] = []
    taken: set[int] = set()
    for *_, place in turns:
        a, b = pairs[place].tolist()
        if len(picks) < count and a != b and (a, b) not in known and taken.isdisjoint((a, b)):
            picks.append((a, b))
            taken |= {a, b}
    return picks
