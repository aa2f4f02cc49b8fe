"""The matcher that `auto` trains and saves."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import tee
from pathlib import Path
from typing import Self

from pairwright.core.checks import check_trainable, never_trained
from pairwright.core.errors import InputError, Interrupted
from pairwright.core.installation import require
from pairwright.core.messages import message
from pairwright.core.pair import Pair, named_classes
from pairwright.core.progress import log
from pairwright.core.run import Run, using
from pairwright.core.scores import Floats, Scores, as_scores
from pairwright.core.usage import Usage
from pairwright.encoders.standalone import write_standalone
from pairwright.ensembles import leaderboard
from pairwright.ensembles.leaderboard import Leaderboard
from pairwright.ensembles.model_search import ModelSearch
from pairwright.ensembles.options import AutoOptions
from pairwright.ensembles.stacking import logits_of
from pairwright.ensembles.standings import Blend, milliseconds_of
from pairwright.matchers.base import Matcher, Preparation
from pairwright.matchers.calibration import Calibration, can_decide, deciding
from pairwright.matchers.capabilities import Capabilities, Explains
from pairwright.matchers.composite import CompositeMatcher
from pairwright.matchers.coverage import check_readable
from pairwright.matchers.fitting import StartsPretrained, hold_out_dev
from pairwright.matchers.loading import load
from pairwright.matchers.manifest import MANIFEST, TrainingRecord, is_saved_matcher, read_manifest
from pairwright.matchers.spec import Spec
from pairwright.storage.migrations import read_record, write_record
from pairwright.tables.pairs import PairsLike
from pairwright.tables.splits import hold_out

_HELD_OUT_SHARE, _MOST_DEV = 0.15, 2000
_MEMBER_NAME = re.compile(r"features|bi|cross|base|lexical|saved-\d+")


class AutoMatcher(CompositeMatcher):
    options_type = AutoOptions
    options: AutoOptions
    batch_size = 4096

    def __init__(self, spec: Spec | None = None) -> None:
        super().__init__(spec)
        self.leaderboard: Leaderboard | None = None
        self._pool: Sequence[Pair] = ()

    @property
    def capabilities(self) -> Capabilities:
        lexical = bool(self.members) and all(each.capabilities.lexical for each in self.members.values())
        return replace(
            super().capabilities,
            trains=True,
            exportable=True,
            learns_classes=True,
            gives_probabilities=True,
            lexical=lexical,
        )

    @property
    def classes(self) -> tuple[str, ...]:
        return next((member.classes for member in self.members.values()), ())

    def use_pool(self, pairs: Sequence[Pair]) -> None:
        self._pool = pairs

    def saved_matchers(self) -> list[Path]:
        return self.options.saved_folders

    def selector(self) -> Matcher:
        return load("features", seed=self.options.seed)

    def before_training(self) -> Matcher | None:
        """The first of the encoders that it kept, among those that could score before."""
        encoders = (each for each in self.members.values() if isinstance(each, StartsPretrained))
        return next(filter(None, (each.before_training() for each in encoders)), None)

    def fit(self, pairs: PairsLike, *, dev: PairsLike | None = None, run: Run | None = None) -> Self:
        """After Ctrl-C it keeps the best of the steps that were finished, and then raises the interrupt."""
        self._check_named_encoders()
        train, given_dev = self._training_pairs(pairs, dev)
        check_trainable(train, "training")
        saved = self._open_saved(train)
        train, held_out = self._split(train, given_dev)
        with using(run) as active:
            search = ModelSearch(self.options, train, held_out, self._pool, active)
            try:
                search.run(saved)
            except (KeyboardInterrupt, Interrupted):
                if search.standings.candidates:
                    self._keep(search, train, held_out)
                    self.training |= TrainingRecord(interrupted=True)
                raise
        self._keep(search, train, held_out)
        return self

    def score_batch(self, pairs: list[Pair]) -> Scores:
        return self.score(pairs)

    def explain(self, pairs: Sequence[Pair]) -> list[str]:
        """The comparisons of `features`, and the score of each encoder."""
        columns = [
            member.explain(pairs)
            if isinstance(member, Explains)
            else [f"{member.spec.short_name} scores {score:.2f}" for score in member.score(pairs).scores]
            for member in self.members.values()
        ]
        return ["; ".join(filter(None, parts)) for parts in zip(*columns, strict=True)]

    def notes(self, scores: Scores) -> list[str]:
        kept = [trial.name for trial in self._trained().trials if trial.kept and trial.spec]
        if len(kept) == 2:
            return [message("notes.auto_kept_two", first=kept[0], second=kept[1])]
        return [message("notes.auto_kept", name=", ".join(kept))]

    def write_files(self, folder: Path) -> None:
        write_record(folder / leaderboard.FILE, self._trained())
        super().write_files(folder)
        write_standalone(self, folder)

    def read_files(self, folder: Path) -> None:
        board = self.leaderboard = read_record(folder / leaderboard.FILE, Leaderboard)
        is_named = all(map(_MEMBER_NAME.fullmatch, board.members))
        if not (is_named and 0 < len(board.members) == len(board.stacker.weights)):
            raise ValueError(f"the members in {leaderboard.FILE} do not fit its weights.")
        self.members = {name: self._open(folder / name) for name in board.members}

    def _open(self, folder: Path) -> Matcher:
        is_torch = read_manifest(folder).kind in ("bi", "cross")
        return load(folder, **self.options.device_option if is_torch else {})

    def _open_saved(self, sample: Sequence[Pair] = ()) -> dict[str, Matcher]:
        """Those of `blend=`, each under the name of its folder in the result. `sample` has labels."""
        saved = {}
        for number, folder in enumerate(self.options.saved_folders, 1):
            if not is_saved_matcher(folder):
                raise InputError(
                    f"blend= names {folder}, which is not a saved matcher: it has no {MANIFEST}."
                )
            matcher = saved[f"saved-{number}"] = self._open(folder)
            if matcher.capabilities.costs_money:
                raise InputError(
                    f"blend= names {folder}, which makes paid calls. To use those, make a cascade."
                )
            if sample:
                matcher.prepare(sample)
                check_readable(matcher, sample, "training")
                if matcher.classes != (classes := named_classes(sample)):
                    theirs, ours = (", ".join(each) or "1 and 0" for each in (matcher.classes, classes))
                    raise InputError(
                        f"blend= names {folder}, which answers {theirs}, but the labels are {ours}."
                    )
        return saved

    def _split(self, train: list[Pair], dev: list[Pair] | None) -> tuple[list[Pair], list[Pair]]:
        """Dev is empty where there are too few pairs for one."""
        if dev is not None:
            check_trainable(dev, "dev")
            if all(errors := TrainingRecord.of_pairs(train).record_errors(dev)):
                raise InputError(f"The training pairs are records, but in dev {errors[0]}.")
        if not (dev := deciding(dev)):
            if self.options.blend:
                raise InputError(
                    "blend= needs --dev, with pairs that the saved matchers did not learn from. On pairs "
                    "that they did learn from, they would seem better than they are."
                )
            train, dev = hold_out_dev(train, _HELD_OUT_SHARE, self.options.seed)
        if unknown := {pair.hard_label for pair in dev} - {pair.hard_label for pair in train}:
            raise InputError(f"The dev pairs have the label {unknown.pop()}, which no training pair has.")
        # Each candidate scores dev several times, which must not take the time for training.
        most = min(_MOST_DEV, max(300, round(2 * self.options.time)))
        sample = dev if len(dev) <= most else hold_out(dev, most / len(dev), self.options.seed)[1]
        return train, sample if can_decide(sample) else dev

    def _keep(self, search: ModelSearch, train: list[Pair], dev: list[Pair]) -> None:
        standings, self.training = search.standings, TrainingRecord.of_pairs(train)
        while True:
            self._use(search, blend := standings.select(fast_enough=True))
            milliseconds = standings.milliseconds(self)
            is_too_slow = (milliseconds or 0) > (self.options.latency or 0)
            if not (is_too_slow and standings.is_fast_enough(blend.members)):
                break
            # The whole is slower than the sum of its members, so only a faster choice will do.
            standings.room = math.nextafter(milliseconds_of(blend.members), 0)
        self.leaderboard = search.leaderboard(blend, milliseconds)
        self.training |= TrainingRecord(dev_pairs=len(dev), seconds=search.clock.seconds)
        log.info(str(self.leaderboard))

    def _use(self, search: ModelSearch, blend: Blend) -> None:
        self.members = {member.step: member.matcher for member in blend.members}
        self.leaderboard = search.leaderboard(blend, None)
        self.calibration = Calibration(None if self.classes else 0.5)
        if dev := search.standings.dev:
            self.calibrate(dev, scores=self._as_scores(blend.on_dev))

    def _adapt(self, given: Preparation) -> list[str]:
        if given.train and not given.will_fit:
            self.fit(given.train, run=given.run)
        if not given.will_fit:
            return super()._adapt(given)
        # A missing library must show before labels are bought.
        self._check_named_encoders()
        self._open_saved()
        return self.selector().prepare(will_fit=True)

    def _check_named_encoders(self) -> None:
        for step in ("bi", "cross", "base"):
            if getattr(self.options, step) not in (None, "none"):
                require(f"auto with {step}=", "torch", "sentence_transformers")

    def _check_trained(self) -> None:
        self._trained()

    def _trained(self) -> Leaderboard:
        if self.leaderboard is None:
            raise never_trained(self.name)
        return self.leaderboard

    def _score_batches(self, batches: Iterator[list[Pair]], run: Run) -> Iterator[Scores]:
        stacker, members = self._trained().stacker, list(self.members.values())
        streams = [
            self._member_scores(*each, run) for each in zip(members, tee(batches, len(members)), strict=True)
        ]
        for parts in zip(*streams, strict=True):
            scores = self._as_scores(stacker(list(map(logits_of, members, parts))))
            rows = zip(*(part.errors for part in (*parts, scores)), strict=True)
            errors = [next(filter(None, row), None) for row in rows]
            yield replace(scores, errors=errors, usage=Usage(seconds=sum(p.usage.seconds for p in parts)))

    def _as_scores(self, table: Floats) -> Scores:
        return as_scores(table if self.classes else table[:, 1], len(table), len(self.classes), self.name)
