"""The candidates of `auto`, how each does on dev, and the choice among them."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pairwright.core.metrics import ranking_metrics, spearman, validation_metric, validation_metric_name
from pairwright.core.pair import Pair, has_grades, named_classes
from pairwright.core.progress import log
from pairwright.core.scores import Floats, Scores, plain_scores
from pairwright.ensembles.leaderboard import Trial
from pairwright.ensembles.options import AutoOptions
from pairwright.ensembles.stacking import Stacker, forward_selection, logits_of
from pairwright.matchers.base import Matcher
from pairwright.matchers.calibration import can_decide
from pairwright.matchers.coverage import silent_run
from pairwright.tables.splits import sample_and_count

_HEADROOM = 0.9
"""The share of `latency=` that is aimed at, since the next measurement will differ."""
_PAIRS_TIMED, _FEWEST_TIMED, _WARM_UP = 400, 20, 3
_SECONDS_TIMED = 1.5


@dataclass(frozen=True, eq=False)
class Candidate:
    step: str
    """Its folder. A blend holds at most one candidate of each step."""
    matcher: Matcher
    logits: Floats
    """On dev."""
    trial: Trial


@dataclass(frozen=True)
class Blend:
    members: list[Candidate]
    stacker: Stacker

    @property
    def on_dev(self) -> Floats:
        return self.stacker([member.logits for member in self.members])


def speed_of(members: Sequence[Candidate]) -> float:
    return 1 / sum(1 / member.trial.pairs_per_second for member in members)


def milliseconds_of(members: Sequence[Candidate]) -> float:
    """0 without `latency=`."""
    return sum(member.trial.milliseconds or 0 for member in members)


class Standings:
    def __init__(self, options: AutoOptions, train: list[Pair], dev: list[Pair]) -> None:
        self._options, self.holds_out = options, bool(dev)
        self.dev = dev = dev or (train if can_decide(train) else [])
        """Without held-out pairs, the training pairs rate what has not learned from them, if they can."""
        self._scored = dev or train
        self._timed = sample_and_count([*dev, *train], _PAIRS_TIMED)[0]
        self.classes = named_classes(train)
        self.metric = validation_metric_name(self.classes, graded=has_grades(self._scored))
        self._truth = (
            np.array([pair.label for pair in dev], dtype=np.float64)
            if has_grades(dev)
            else np.array([(self.classes or (0, 1)).index(pair.hard_label) for pair in dev])
        )
        self.room = _HEADROOM * (options.latency or math.inf)
        """The milliseconds that the members of the result may take together."""
        self.candidates: list[Candidate] = []
        self.notes: list[str] = []

    def add(
        self, step: str, name: str, matcher: Matcher, seconds: float, *,
        trained: bool = True, scores: Scores | None = None, logits: Floats | None = None,
        milliseconds: float | None = None,
    ) -> Candidate:  # fmt: skip
        """What is not given is measured. `logits` is for a matcher that has learned from dev."""
        if scores is None or len(scores) != len(self._scored):
            scores = self.score(matcher)
        if logits is None:
            logits = logits_of(matcher, scores)
            if self.dev:
                matcher.calibrate(self.dev, scores=scores)
        # The few pairs that it cannot read count as average ones.
        logits = np.where(np.isnan(logits), np.nanmean(logits, axis=0), logits)
        trial = Trial(
            name=name,
            spec=matcher.name,
            trained=trained,
            quality=self.quality(logits) if self.dev else None,
            seconds=seconds,
            pairs_per_second=len(scores) / scores.usage.seconds,
            milliseconds=milliseconds or self.milliseconds(matcher),
        )
        matcher.release()
        self.candidates.append(candidate := Candidate(step, matcher, logits, trial))
        if self.dev:
            alone = f", and {trial.milliseconds:.1f} ms for one pair" if trial.milliseconds else ""
            log.info(f"{name}: {self.metric} on dev {trial.quality:.3f}{alone}")
        return candidate

    def score(self, matcher: Matcher) -> Scores:
        with silent_run(matcher.name) as run:  # Training has said what was cut.
            return matcher.score(self._scored, run=run)

    def withdraw(self, matcher: Matcher) -> None:
        """Before its weights change."""
        self.candidates = [each for each in self.candidates if each.matcher is not matcher]

    def milliseconds(self, matcher: Matcher) -> float | None:
        """The 95th percentile for one pair alone. It is measured only with `latency=`."""
        if not (latency := self._options.latency):
            return None
        first = self._time_alone(matcher)
        # A busy moment must not rule out what is nearly fast enough.
        return min(first, self._time_alone(matcher)) if _HEADROOM < first / latency < 2 else first

    def _time_alone(self, matcher: Matcher) -> float:
        seconds: list[float] = []
        with silent_run(matcher.name) as run:
            for pair in [self._timed[-1]] * _WARM_UP + self._timed:
                started = time.perf_counter()
                matcher.score([pair], run=run)
                seconds.append(time.perf_counter() - started)
                if len(seconds) > _FEWEST_TIMED and sum(seconds) > _SECONDS_TIMED:
                    break
        return 1000 * float(np.percentile(seconds[_WARM_UP:], 95))

    def quality(self, table: Floats) -> float:
        if self.classes:
            return float(np.mean(table.argmax(axis=1) == self._truth))
        return validation_metric(self.dev, plain_scores(table[:, 1]))

    def auc(self, candidate: Candidate) -> float:
        """One scale for any labels: the mean over the classes, and for grades Spearman, moved to 0..1."""
        table, weights = candidate.logits, np.ones((1, len(self.dev)))
        if has_grades(self.dev):
            return float(1 + np.nan_to_num(spearman(self._truth, table[:, 1])[0])) / 2
        present = np.unique(self._truth) if self.classes else [1]
        found = [ranking_metrics(self._truth == each, table[:, each], weights)["auc"] for each in present]
        return float(np.mean(found))

    def is_fast_enough(self, members: Sequence[Candidate]) -> bool:
        return speed_of(members) >= (self._options.speed or 0) and milliseconds_of(members) <= self.room

    def select(self, *, fast_enough: bool) -> Blend:
        """The best blend. Where nothing is fast enough, the fastest candidate."""
        if self._options.latency:
            fastest = min(self.candidates, key=lambda each: milliseconds_of([each]))
        else:
            fastest = max(self.candidates, key=lambda each: speed_of([each]))
        if not self.dev:
            return Blend([fastest], Stacker(weights=[1], biases=[0] * (len(self.classes) or 2)))

        def allowed(numbers: list[int]) -> bool:
            members = [self.candidates[number] for number in numbers]
            is_one_of_each = len({each.step for each in members}) == len(members)
            return is_one_of_each and (not fast_enough or self.is_fast_enough(members))

        def blend(members: list[Candidate]) -> Blend:
            return Blend(members, Stacker.fit([each.logits for each in members], self._truth))

        numbers = forward_selection([each.logits for each in self.candidates], self._truth, allowed)
        best = blend([self.candidates[number] for number in numbers] or [fastest])
        for number, each in enumerate(self.candidates):
            if (
                not each.trial.trained
                and allowed([number])
                and self.quality(each.logits) > self.quality(best.on_dev)
            ):
                best = blend([each])
        return best
