"""Updating a matcher from a new pool."""

from collections.abc import Sequence
from dataclasses import replace

from pairwright.core.pair import Pair
from pairwright.core.run import Run
from pairwright.distill.context import DistillContext, LabelBatch
from pairwright.distill.gold import Gold
from pairwright.distill.history import History, pairs_of, pool_digest
from pairwright.distill.round_plan import affordable
from pairwright.distill.settings import DistillSettings
from pairwright.distill.uncertainty_sampling import UncertaintySampler
from pairwright.distill.updating.decision import Decision, compare_matchers
from pairwright.distill.updating.selection import MOST_HELD_OUT, ONE_HELD_OUT_IN, interleaved
from pairwright.eval.pages import Report
from pairwright.eval.systems import with_deciding_dev
from pairwright.matchers.base import Matcher
from pairwright.matchers.dry_run import Workload
from pairwright.tables.reader import PairFile
from pairwright.tables.split_files import read_splits
from pairwright.tables.splits import Pool, pair_key, read_pool, without


class MatcherUpdate:
    needs_student, has_other_changes = True, False

    def __init__(
        self, settings: DistillSettings, current: Matcher, in_use: History, history: History, run: Run
    ) -> None:
        self._settings, self._current, self._history, self._run = settings, current, history, run
        self._learned = pairs_of([*in_use.train, *in_use.gold])
        self.splits, self.notes = read_splits(test=settings.test, dev=settings.dev, columns=settings.columns)
        self.splits = with_deciding_dev(self.splits)
        self._pool = read_pool(PairFile(settings.pool, settings.columns), self.splits.held_out)
        self.notes += self._pool.notes
        self.inputs, self.gold_files = pool_digest(self._pool.pairs), settings.gold

    def new_pairs(self, most: int | None) -> Pool:
        pool, known = self._pool, set(map(pair_key, self._history.labelled))
        new = [index for index, pair in enumerate(pool.pairs) if pair_key(pair) not in known]
        return replace(pool, pairs=[pool.pairs[i] for i in new], rows=[pool.rows[i] for i in new])

    def with_corrections(self, gold: Gold) -> Gold:
        return gold

    def other_paid_work(self) -> Workload:
        return []

    def buy(self, context: DistillContext) -> tuple[LabelBatch, list[Pair]]:
        """The pool is in a random order, so its first pairs are a fair sample."""
        pairs, teacher = context.pool.pairs, context.teacher
        free = [index for index, pair in enumerate(pairs) if not context.gold.covers(pair)]
        planned = affordable(teacher, context.pool, min(context.most, len(free)), self._run) if free else 0
        needed = 0 if self.splits.dev and self.splits.test else min(planned // ONE_HELD_OUT_IN, MOST_HELD_OUT)
        held_out, others = free[:needed], free[needed:]
        # With grades, pairs near the threshold teach no more than others.
        suits_doubt = self._current.capabilities.trains and not teacher.capabilities.scale
        if planned and (self._settings.select == "active" or (self._settings.select is None and suits_doubt)):
            picks = UncertaintySampler(pairs).uncertain(self._current, others, planned - needed, self._run)
            others = list(dict.fromkeys([*picks, *others]))
        bought = context.buy(interleaved(held_out, others)[: context.most])
        return bought, [pairs[index] for index in held_out]

    def learnable(self, pairs: Sequence[Pair]) -> list[Pair]:
        return without(pairs, self.splits.held_out)

    def judge(self, student: Matcher | None) -> Decision:
        assert student
        history, role = self._history, "dev" if self.splits.dev else "teacher"
        pairs = self.splits.dev or without(pairs_of(history.held_out), pairs_of(history.gold))
        unseen = without(pairs, self._learned)
        return compare_matchers(self._current, student, unseen, role, self._settings.metric, self._run)

    def add_to_report(self, report: Report, *, replaced: bool) -> None:
        pass
