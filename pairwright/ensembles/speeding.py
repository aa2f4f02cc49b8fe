"""Making the result of `auto` fast enough: by exporting, by shrinking, and by teaching a faster kind.

What needs torch is imported on use, since `auto` runs without it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair, chunked
from pairwright.core.progress import log, progress
from pairwright.core.usage import counted
from pairwright.ensembles.options import AutoOptions, Clock
from pairwright.ensembles.stacking import logits_of
from pairwright.ensembles.standings import Blend, Candidate, Standings, milliseconds_of, speed_of
from pairwright.ensembles.steps import SCORING_SHARE, work_of
from pairwright.export.pipeline import encoders_in
from pairwright.matchers.base import Matcher
from pairwright.matchers.coverage import silent_run, split_readable
from pairwright.tables.splits import sample_and_count

if TYPE_CHECKING:
    from pairwright.encoders.base import EncoderMatcher

_LEAST_LAYERS = 0.25
"""As a share. With fewer, little is left of what it learned."""
_MOST_DEPTHS_TIMED = 3
_MOST_PAIRS_SHRUNK_ON, _SHRINKING_EPOCHS = 60_000, 2
_FEWEST_PAIRS_SHRUNK_ON = 10_000
"""With fewer it loses much quality. Teaching needs less time for a pair, so it then gets all the time."""
_FITTING_COST = 3
"""`features` learns from a pair in about the time in which it scores this many."""
_MOST_LABELLED_AT_ONCE = 2048


@dataclass(frozen=True)
class Profile:
    """How fast an encoder is."""

    work: float
    per_pair: float
    """Seconds to train on one."""
    milliseconds: float = 0
    """For one pair alone. 0 where it is not known."""


@dataclass(frozen=True)
class _Export:
    """The first, whose speed predicts that of the others."""

    source: Matcher
    matcher: Matcher
    work: float
    milliseconds: float
    per_pair: float
    """Seconds to score one, in a batch."""
    seconds: float
    """For exporting it and timing it."""


class Speeder:
    def __init__(
        self,
        options: AutoOptions,
        standings: Standings,
        train: list[Pair],
        pool: Sequence[Pair],
        clock: Clock,
    ) -> None:
        self._options, self._standings, self._train, self._clock = options, standings, train, clock
        known = {(pair.text_a, pair.text_b) for pair in train}
        is_limited = options.speed or options.latency
        self._pool = [pair for pair in pool if (pair.text_a, pair.text_b) not in known] if is_limited else []
        self._first: _Export | None = None

    @property
    def can_teach(self) -> bool:
        return bool(self._pool) and self._standings.holds_out and self._room_beside_features >= 0

    def profile(self, encoder: "EncoderMatcher", per_pair: float) -> Profile:
        """The first encoder that is too slow is exported now, to see what that gains on this machine."""
        standings, work = self._standings, work_of(encoder)
        profile = Profile(work, per_pair, standings.milliseconds(encoder) or 0)
        started = self._clock.seconds
        is_first = not self._first and profile.milliseconds > max(self._room_beside_features, 0)
        if is_first and (exported := self._export(encoder)):
            alone = standings.milliseconds(exported) or 0
            scores = standings.score(exported)
            in_batch = scores.usage.seconds / len(scores)
            self._first = _Export(encoder, exported, work, alone, in_batch, self._clock.seconds - started)
        encoder.release()
        return profile

    def is_fast_as_it_is(self, profile: Profile) -> bool:
        return self._has_the_speed([profile]) and profile.milliseconds <= self._standings.room

    def can_be_fast(self, profile: Profile) -> bool:
        if self._first:
            return _LEAST_LAYERS * self._once_exported(profile) <= self._standings.room
        return self.is_fast_as_it_is(profile)

    def seconds_needed(self, profiles: Sequence[Profile], left: float) -> float:
        """For `run`, once these encoders are trained and `left` seconds remain."""
        first = self._first
        exported = [each for each in profiles if first and self.can_be_fast(each)]
        shrunk = [each.per_pair for each in exported if self._once_exported(each) > self._standings.room]
        exporting, teaching = first.seconds * len(exported) if first else 0, 0.0
        if shrunk or not (self._has_the_speed(profiles) and all(map(self.can_be_fast, profiles))):
            scoring = (
                first.per_pair * each.work / first.work
                if first and each in exported
                else SCORING_SHARE * each.per_pair
                for each in profiles
            )
            teaching = self._seconds_to_teach(sum(scoring))
        shrinking = self._seconds_to_shrink(max(shrunk), teaching, left - exporting) if shrunk else 0
        return exporting + shrinking + teaching

    def run(self) -> list[Pair]:
        """Adds faster candidates. Returns the pool's pairs that the best blend labelled for a faster kind."""
        standings = self._standings
        if standings.is_fast_enough(standings.candidates):
            return []
        teacher = standings.select(fast_enough=False)
        if standings.is_fast_enough(teacher.members):
            return []
        exports = self._export_the_best(teacher.members)
        members = [
            max(each, exports.get(each, each), key=lambda one: speed_of([one])) for each in teacher.members
        ]
        # The little that `features` adds to a fast encoder is not worth the time for teaching.
        encoders = [exports.get(each, each) for each in teacher.members if each.step != "features"]
        is_done = standings.is_fast_enough(encoders or members)
        teaching = 0 if is_done else self._seconds_to_teach(1 / speed_of(members))
        best = max(exports, key=standings.auc, default=None)
        if best and milliseconds_of([exports[best]]) > standings.room and self._leads(best):
            self._shrink(best, milliseconds_of([exports[best]]), teaching)
        return self._label_pool(Blend(members, teacher.stacker)) if teaching else []

    @property
    def _room_beside_features(self) -> float:
        return self._standings.room - milliseconds_of(self._standings.candidates[:1])

    def _has_the_speed(self, profiles: Sequence[Profile]) -> bool:
        return sum(SCORING_SHARE * each.per_pair for each in profiles) * (self._options.speed or 0) <= 1

    def _once_exported(self, profile: Profile) -> float:
        """Its milliseconds for one pair."""
        assert self._first
        return self._first.milliseconds * profile.work / self._first.work

    def _leads(self, candidate: Candidate) -> bool:
        """Whether it is better than all that are fast enough."""
        standings = self._standings
        fast = [each for each in standings.candidates if standings.is_fast_enough([each])]
        return standings.auc(candidate) > max(map(standings.auc, fast), default=0)

    def _seconds_to_fit(self, taught: int) -> float:
        features = self._standings.candidates[0]
        return features.trial.seconds + _FITTING_COST * taught / speed_of([features])

    def _seconds_to_teach(self, per_pair: float) -> float:
        """0 where it cannot. The teacher scores a pair in `per_pair` seconds."""
        return len(self._pool) * per_pair + self._seconds_to_fit(len(self._pool)) if self.can_teach else 0

    def _seconds_to_shrink(self, per_pair: float, teaching: float, left: float) -> float:
        """With its exports. It may take half of the time from `teaching`, or else it is left out, as 0."""
        assert self._first
        exporting, offered = (_MOST_DEPTHS_TIMED + 1) * self._first.seconds, max(left - teaching, left / 2, 0)
        pairs = min(_SHRINKING_EPOCHS * (len(self._train) + len(self._pool)), _MOST_PAIRS_SHRUNK_ON)
        if teaching and offered < exporting + min(pairs, _FEWEST_PAIRS_SHRUNK_ON) * per_pair:
            return 0
        return min(offered, exporting + pairs * per_pair)

    def _export(self, encoder: "EncoderMatcher") -> Matcher | None:
        from pairwright.export.encoder import as_onnx_matcher
        from pairwright.export.graph import exports

        try:
            matcher = as_onnx_matcher(encoder, next(exports(encoder, ["int8"], self._train)))
        except InputError as error:
            self._standings.notes.append(str(error))
            return None
        matcher.training = encoder.training
        encoder.release()
        return matcher

    def _export_the_best(self, members: Sequence[Candidate]) -> dict[Candidate, Candidate]:
        """Those of the best blend that can become fast enough, or else the best other encoder that can."""
        if not (first := self._first):
            return {}
        encoders = {
            each: encoder
            for each in sorted(self._standings.candidates, key=self._standings.auc, reverse=True)
            for encoder in encoders_in(each.matcher)
            if encoder is each.matcher and self.can_be_fast(Profile(work_of(encoder), 0))
        }
        exports = {}
        for each in [each for each in encoders if each in members] or list(encoders)[:1]:
            started, matcher = self._clock.seconds, None
            if each.matcher is first.source and not each.trial.trained:
                matcher = first.matcher
            elif self._clock.left() > first.seconds:
                log.info(f"Exporting {each.trial.name}.")
                matcher = self._export(encoders[each])
            if matcher:
                exports[each] = self._add(each, "exported", matcher, started)
        return exports

    def _shrink(self, original: Candidate, milliseconds: float, teaching: float) -> None:
        """`milliseconds` is what its export takes, and `teaching` the seconds that teaching would take."""
        from pairwright.export.shrinking import check_shrinkable, shrink

        assert self._first
        standings, started, [encoder] = self._standings, self._clock.seconds, encoders_in(original.matcher)
        try:
            check_shrinkable(encoder, 1)
        except InputError:
            standings.notes.append(f"{original.trial.name} cannot be shrunk.")
            return
        per_pair = 1 / speed_of([original]) / SCORING_SHARE
        until = started + self._seconds_to_shrink(per_pair, teaching, self._clock.left())
        layers, milliseconds = self._deepest_that_fits(encoder, milliseconds, until)
        if not layers:
            standings.notes.append(f"{original.trial.name} could not be shrunk enough in the time left.")
            return
        seconds = max(until - self._clock.seconds - self._first.seconds, 1)
        # More pairs than the time allows, so that the clock ends the training.
        count = min(math.ceil(2 * seconds / per_pair), _MOST_PAIRS_SHRUNK_ON)
        pairs = split_readable(encoder, sample_and_count([*self._train, *self._pool], count)[0])[0]
        epochs = _SHRINKING_EPOCHS if len(pairs) < 0.9 * count else 1
        if matcher := self._export(shrink(encoder, layers, pairs, epochs, standings.dev, seconds)[0]):
            how = f"shrunk to {counted(layers, 'layer')} and exported"
            self._add(original, how, matcher, started, milliseconds)

    def _deepest_that_fits(self, encoder: "EncoderMatcher", whole: float, until: float) -> tuple[int, float]:
        """Its layers and their milliseconds; 0 layers if none was found. `until` is a time on the clock.

        Depths are timed, since a model slows down by a leap once it outgrows the CPU's cache.
        """
        from pairwright.export.shrinking import cut

        assert self._first
        room, fits, milliseconds = self._standings.room, (0, 0.0), whole
        layers = too_deep = encoder.transformer()[0].config.num_hidden_layers
        for _ in range(_MOST_DEPTHS_TIMED):
            layers = min(max(math.floor(layers * room / milliseconds), 1), too_deep - 1)
            if layers <= fits[0] or until - self._clock.seconds < 2 * self._first.seconds:
                break
            if not (exported := self._export(cut(encoder, layers))):
                break
            milliseconds = self._standings.milliseconds(exported) or 0
            log.info(f"With {counted(layers, 'layer')}, one pair takes {milliseconds:.1f} ms.")
            if milliseconds <= room:
                fits = layers, milliseconds
            else:
                too_deep = layers
                if fits[0]:  # Try between the two.
                    layers, milliseconds = (fits[0] + too_deep) // 2, room
        return fits

    def _add(
        self,
        original: Candidate,
        how: str,
        matcher: Matcher,
        started: float,
        milliseconds: float | None = None,
    ) -> Candidate:
        trial, seconds = original.trial, original.trial.seconds + self._clock.seconds - started
        name = f"{trial.name}, {how}"
        return self._standings.add(
            original.step, name, matcher, seconds, trained=trial.trained, milliseconds=milliseconds
        )

    def _label_pool(self, teacher: Blend) -> list[Pair]:
        """For as long as leaves the time to learn from the labels."""
        classes, members = self._standings.classes, [each.matcher for each in teacher.members]
        size = min(math.ceil(speed_of(teacher.members) * self._options.time / 200), _MOST_LABELLED_AT_ONCE)
        taught: list[Pair] = []
        with progress("Labelling the pool", len(self._pool), time_limit=self._clock.left()) as advance:
            for batch in chunked(self._pool, size):
                if not batch or self._clock.left() <= self._seconds_to_fit(len(taught) + size):
                    break
                logits = []
                for member in members:
                    with silent_run(member.name) as run:
                        logits.append(logits_of(member, member.score(batch, run=run)))
                table = teacher.stacker(logits)
                labels = [classes[row.argmax()] if classes else float(row[1]) for row in table]
                answered = compress(zip(batch, labels, strict=True), ~np.isnan(table[:, 0]))
                taught += [replace(pair, label=label) for pair, label in answered]
                advance(len(batch))
        return taught
