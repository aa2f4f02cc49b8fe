"""The search of `auto`: `features`, short trials of the encoders, a plan for the time left, and training."""

import copy
import logging
import random
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from pairwright.core.errors import InputError
from pairwright.core.installation import has_torch, how_to_install
from pairwright.core.pair import Pair, texts_of
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.text import language_of
from pairwright.ensembles.leaderboard import Leaderboard, Share, Trial
from pairwright.ensembles.options import AutoOptions, Clock
from pairwright.ensembles.planning import Outlook, plan
from pairwright.ensembles.speeding import Profile, Speeder
from pairwright.ensembles.stacking import out_of_fold_logits
from pairwright.ensembles.standings import Blend, Candidate, Standings, milliseconds_of, speed_of
from pairwright.ensembles.steps import (
    MULTILINGUAL,
    SCORING_SHARE,
    SECONDS_TO_SAVE,
    STEPS,
    Contender,
    EncoderLoader,
    Step,
    work_of,
)
from pairwright.export.pipeline import encoders_in
from pairwright.matchers.base import Matcher
from pairwright.matchers.capabilities import UsesPool
from pairwright.matchers.coverage import silent_run
from pairwright.matchers.loading import load

if TYPE_CHECKING:
    from pairwright.encoders.base import EncoderMatcher

_SECONDS_TO_IMPORT_TORCH = 30
_CANNOT_READ = "its vocabulary lacks too many of the texts"
_TOO_FEW = "there are too few labelled pairs"
_NO_TIME = "there was too little time left"
_TRIAL_PAIRS, _FEWEST_TRIAL_PAIRS, _SHARE_FOR_TRIALS = 800, 64, 0.15
_LARGE_WORK = 40
# The shares of `time` by which training ends, where its result must then be made faster.
_TO_BE_EXPORTED_BY, _TEACHER_TRAINED_BY = 0.5, 0.3


class ModelSearch:
    def __init__(
        self, options: AutoOptions, train: list[Pair], dev: list[Pair], pool: Sequence[Pair], run: Run
    ) -> None:
        self._options, self._train, self._pool, self._run = options, train, pool, run
        self.clock, self.standings = Clock(options.time), Standings(options, train, dev)
        self._loader = EncoderLoader(options, train, len(dev), self.clock, run)
        self._speeder = Speeder(options, self.standings, train, pool, self.clock)
        self._contenders: list[Contender] = []
        self._profiles: dict[str, Profile] = {}
        """Of each step's encoder, saved ones too."""
        self._shares: list[Share] = []
        self._estimate: float | None = None

    def run(self, saved: Mapping[str, Matcher]) -> None:
        """`saved` are trained already. Each key is the folder that it gets in the result."""
        standings = self.standings
        self._try_features("features", self._train)
        if not standings.dev:
            standings.notes.append("The pairs are too few to choose on, so no encoder was tried.")
            return
        if milliseconds_of(standings.candidates) > standings.room and not standings.classes:
            standings.add("lexical", "tfidf", load("tfidf").fit(self._train), 0)
        for step, matcher in saved.items():
            self._enter_saved(step, matcher)
        self._survey()
        given = self._plan()
        self._announce(given)
        self._train_as_planned(given)
        if taught := self._speeder.run():
            self._try_features(f"features, taught on {len(taught):,} more pairs", [*self._train, *taught])

    def leaderboard(self, blend: Blend, milliseconds: float | None) -> Leaderboard:
        """`milliseconds` is what the blend took as a whole."""
        standings, options, notes = self.standings, self._options, list(self.standings.notes)
        trials = [
            each.trial.model_copy(update={"kept": each in blend.members}) for each in standings.candidates
        ]
        if len(blend.members) > 1:
            whole = Trial(
                name="their blend",
                quality=standings.quality(blend.on_dev),
                seconds=sum(each.trial.seconds for each in blend.members),
                pairs_per_second=speed_of(blend.members),
                milliseconds=milliseconds,
                kept=True,
            )
            trials.append(whole)
        if speed_of(blend.members) < (options.speed or 0):
            notes.append(f"Nothing reaches speed={options.speed:g} here, so the fastest is kept.")
        if options.latency and milliseconds and milliseconds > options.latency:
            notes.append(f"Nothing reaches latency={options.latency:g} here, so the fastest is kept.")
        return Leaderboard(
            metric=standings.metric,
            dev_pairs=len(standings.dev),
            trials=trials,
            notes=notes,
            members=[member.step for member in blend.members],
            stacker=blend.stacker,
            plan=self._shares,
            estimated_seconds=self._estimate,
            milliseconds=milliseconds,
        )

    def _try_features(self, name: str, train: list[Pair]) -> None:
        started, matcher = self.clock.seconds, load("features", seed=self._options.seed)
        assert isinstance(matcher, UsesPool)
        matcher.use_pool(self._pool)
        is_rated_on_train = self.standings.dev and not self.standings.holds_out
        logits = out_of_fold_logits(matcher, train, self._run) if is_rated_on_train else None
        matcher.fit(train, run=self._run)
        self.standings.add("features", name, matcher, self.clock.seconds - started, logits=logits)

    def _enter_saved(self, step: str, matcher: Matcher) -> None:
        candidate = self.standings.add(step, matcher.name, matcher, 0)
        per_pair = 1 / speed_of([candidate]) / SCORING_SHARE
        if encoders_in(matcher) == [matcher]:
            self._profiles[step] = self._speeder.profile(cast("EncoderMatcher", matcher), per_pair)

    # Which encoders take part.

    def _survey(self) -> None:
        if not has_torch():
            self.standings.notes.append("No encoder was tried, since torch is not installed.")
            log.info(f"auto trains only `features` here. Its encoders need torch. {how_to_install('full')}")
            return
        for step in STEPS[language_of(texts_of(self._train[:500]))]:
            given = getattr(self._options, step.name)
            if given and given != "none":
                self._survey_step(replace(step, model=given, work=0, fewest_labels=0))
            elif not (given or self._options.blend):
                self._survey_step(step, instead=MULTILINGUAL if step.name != "base" else None)

    def _survey_step(self, step: Step, instead: str | None = None) -> None:
        """`instead` is the model for texts that the step's own cannot read."""
        try:
            why = self._enter(step)
        except InputError as error:  # Such as a model that cannot be downloaded.
            self.standings.notes.append(f"{step.kind}:{step.model} was not trained. {error}")
            return
        if why:
            self.standings.notes.append(f"{step.kind}:{step.model} was not trained: {why}.")
        if why == _CANNOT_READ and instead and instead != step.model:
            self._survey_step(replace(step, model=instead))

    def _enter(self, step: Step) -> str | None:
        """Returns why it will not be trained, if it will not."""
        standings, fewest = self.standings, min(step.fewest_pairs, len(self._train))
        if step.kind == "bi" and (standings.classes or len({pair.weight for pair in self._train}) > 1):
            return "it cannot learn named classes or weighted pairs"
        if self.clock.left() < _SECONDS_TO_IMPORT_TORCH * ("torch" not in sys.modules) + 2 * SECONDS_TO_SAVE:
            return _NO_TIME
        if step.work and (known := next(reversed(self._profiles.values()), None)):
            scale = step.work / known.work  # This spares the download.
            if why := self._why_not(
                Profile(step.work, scale * known.per_pair, scale * known.milliseconds), fewest
            ):
                return why
        if len(self._train) < step.fewest_labels or not (standings.holds_out or step.kind == "bi"):
            return _TOO_FEW
        if not self._loader.can_get(step.model):
            return "it is not on this machine, and huggingface.co (or HF_ENDPOINT) cannot be reached"
        if not (contender := self._loader.load(step)):
            return _CANNOT_READ
        profile = self._speeder.profile(contender.matcher, contender.pace.per_pair)
        is_untrained_rated = step.kind == "bi" and not self._why_not(profile, 0)
        if is_untrained_rated:
            self._profiles[step.name] = profile
            standings.add(
                step.name, f"{contender.name}, untrained", contender.matcher, contender.seconds, trained=False
            )
        if why := self._why_not(profile, fewest) if standings.holds_out else _TOO_FEW:
            return why
        if is_untrained_rated:
            contender.matcher = copy.deepcopy(contender.matcher)
        self._profiles[step.name] = profile
        self._contenders.append(contender)
        return None

    def _why_not(self, profile: Profile, pairs: int) -> str | None:
        if not self._speeder.can_be_fast(profile):
            limit = "speed=" if not self._options.latency else "latency="
            if not self._speeder.can_teach:
                return (
                    f"it is slower than {limit}, and there is no pool in which it could teach a faster kind"
                )
            if any(self._speeder.can_be_fast(self._profiles[each.step.name]) for each in self._contenders):
                return f"it is slower than {limit}, and the time goes to an encoder that can be fast enough"
        needed = self._loader.pace(profile.per_pair, 1).overhead + pairs * profile.per_pair
        return _NO_TIME if self.clock.left(self._share_for([profile])) < needed else None

    def _share_for(self, profiles: Sequence[Profile]) -> float:
        """Of `time`, by which these encoders must be trained."""
        if all(map(self._speeder.is_fast_as_it_is, profiles)):
            return 1
        return _TO_BE_EXPORTED_BY if any(map(self._speeder.can_be_fast, profiles)) else _TEACHER_TRAINED_BY

    @property
    def _training_left(self) -> float:
        return self.clock.left(self._share_for([self._profiles[each.step.name] for each in self._contenders]))

    # The plan.

    def _plan(self) -> list[float]:
        """The seconds for each contender."""
        contenders, needs = self._contenders, [each.pace.full_seconds for each in self._contenders]
        if not contenders or (len(self._train) < 2 * _TRIAL_PAIRS and sum(needs) <= self._training_left):
            return needs  # A trial would take much of the time that it could save.
        affordable = _SHARE_FOR_TRIALS * self._training_left / sum(each.pace.per_pair for each in contenders)
        count = min(_TRIAL_PAIRS, len(self._train) // 2, affordable)
        sample = _with_each_class(self._train, max(int(count), _FEWEST_TRIAL_PAIRS), self._options.seed)
        outlooks = []
        for contender in list(contenders):
            log.info(f"A trial of {contender.name}, on {len(sample):,} pairs.")
            if outlook := self._try_out(contender, sample):
                outlooks.append(outlook)
            else:
                contenders.remove(contender)
        if not contenders:
            return []
        best = max(map(self.standings.auc, self.standings.candidates))
        only_one = not any(
            self._speeder.is_fast_as_it_is(self._profiles[each.step.name]) for each in contenders
        )
        allowances = plan(outlooks, best, self._training_left, only_one=only_one)
        self._shares = [
            Share(name=each.name, after_trial=outlook.auc, forecast=given.forecast, seconds=given.seconds)
            for each, outlook, given in zip(contenders, outlooks, allowances, strict=True)
        ]
        for share in self._shares:
            log.info(str(share))
        self.standings.notes += [str(share) for share in self._shares if not share.seconds]
        return [given.seconds for given in allowances]

    def _try_out(self, contender: Contender, sample: list[Pair]) -> Outlook | None:
        """Further training starts from the weights that the trial leaves."""
        matcher = contender.matcher
        with _unlogged(), silent_run(matcher.name) as run:
            limit = max(
                2 * len(sample) * contender.pace.per_pair, self._training_left / len(self._contenders)
            )
            if not self._fit(contender, sample, run, epochs=1, time=limit):
                return None
        per_pair = matcher.epoch_seconds / len(sample) or contender.pace.per_pair
        contender.pace = self._loader.pace(per_pair, contender.pace.epochs)
        self._profiles[contender.step.name] = replace(self._profiles[contender.step.name], per_pair=per_pair)
        auc = self.standings.auc(self._add(contender, f"{contender.name}, after its trial"))
        return Outlook(
            contender.pace, len(sample), auc, work_of(matcher) > _LARGE_WORK, contender.step.kind == "cross"
        )

    def _announce(self, given: list[float]) -> None:
        idle = {each.step.name for each, seconds in zip(self._contenders, given, strict=True) if not seconds}
        profiles = [profile for step, profile in self._profiles.items() if step not in idle]
        speeding = self._speeder.seconds_needed(profiles, self.clock.left() - sum(given))
        if (to_come := min(sum(given) + speeding, self.clock.left())) > 0:
            self._estimate = self.clock.seconds + to_come
            sooner = " It ends sooner if the best model is fast enough as it is." if speeding else ""
            log.info(
                f"auto will take about {self._estimate:.0f} seconds here, "
                f"of which {self.clock.seconds:.0f} have passed.{sooner}"
            )

    # Training.

    def _train_as_planned(self, given: list[float]) -> None:
        for number, (contender, seconds) in enumerate(zip(self._contenders, given, strict=True)):
            if not seconds:
                continue
            # It may also use what those after it do not need. The last check on dev follows the limit.
            last_check = SCORING_SHARE * contender.pace.per_pair * len(self.standings.dev)
            limit = self._training_left - sum(given[number + 1 :]) - last_check - SECONDS_TO_SAVE
            log.info(f"Training {contender.matcher.name}.")
            self.standings.withdraw(contender.matcher)
            if self._fit(contender, self._train, self._run, time=max(limit, 1)):
                self._add(contender, contender.name)
                self.clock.reserved += SECONDS_TO_SAVE

    def _fit(self, contender: Contender, pairs: list[Pair], run: Run, **changes: float) -> bool:
        """False, with a note, if it fails."""
        matcher, started = contender.matcher, self.clock.seconds
        options, matcher.options = matcher.options, matcher.options.model_copy(update=changes)
        try:
            matcher.fit(pairs, dev=self.standings.dev, run=run)
        except InputError as error:  # Such as too little memory.
            self.standings.notes.append(f"{contender.name} was not trained. {error}")
            matcher.release()
            return False
        finally:
            matcher.options = options
            contender.seconds += self.clock.seconds - started
        return True

    def _add(self, contender: Contender, name: str) -> Candidate:
        matcher = contender.matcher
        return self.standings.add(
            contender.step.name, name, matcher, contender.seconds, scores=matcher.scores_on_dev
        )


def _with_each_class(pairs: list[Pair], count: int, seed: int) -> list[Pair]:
    order = random.Random(seed).sample(pairs, len(pairs))
    present = {pair.hard_label for pair in order[:count]}
    return [*order[:count], *{p.hard_label: p for p in order[count:] if p.hard_label not in present}.values()]


@contextmanager
def _unlogged() -> Iterator[None]:
    """What a trial warns of, such as having learned little, is not true of the result."""
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)
