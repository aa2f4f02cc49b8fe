"""The majority baseline: it always predicts the commonest label."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from pairwright.core.pair import Pair, named_classes
from pairwright.core.run import Run
from pairwright.core.scores import BatchScores, Scores
from pairwright.matchers.base import Matcher, Preparation
from pairwright.matchers.calibration import Calibration
from pairwright.matchers.capabilities import Capabilities
from pairwright.matchers.manifest import read_json
from pairwright.tables.pairs import PairsLike
from pairwright.tables.splits import sampling_weights

_FILE = "shares.json"


class _Shares(BaseModel):
    match: float | None
    classes: dict[str, float]


class MajorityMatcher(Matcher):
    """Its score is the share of matches that it was fitted on; unfitted, it says "no match"."""

    _shares: tuple[tuple[str, float], ...] = ()
    _match_share: float | None = None

    @property
    def capabilities(self) -> Capabilities:
        return replace(super().capabilities, gives_probabilities=True, learns_classes=True, constant=True)

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self._shares)

    def _adapt(self, given: Preparation) -> list[str]:
        """Without training pairs, it takes the commonest label of dev, or else of test."""
        notes = super()._adapt(given)
        labelled = [pair for pair in given.dev or given.test if pair.label is not None]
        if labelled and not given.will_fit:
            self.calibrate(labelled)
        return notes

    def _check_classes(self, pairs: Sequence[Pair]) -> None:
        """It works with any labels."""

    def learn(self, pairs: list[Pair]) -> None:
        weights = sampling_weights(pairs)

        def share(label: int | str) -> float:
            return float(weights[[pair.hard_label == label for pair in pairs]].sum() / weights.sum())

        self._shares = tuple((name, share(name)) for name in named_classes(pairs))
        self._match_share = self._shares[0][1] if self._shares else share(1)
        self.calibration = Calibration(0.5)

    def calibrate(self, dev: PairsLike, *, run: Run | None = None, scores: Scores | None = None) -> Self:
        """A constant score leaves no threshold to choose."""
        if self._match_share is None:
            self.learn(self._dev_pairs(dev))
        return self

    def score_batch(self, pairs: list[Pair]) -> BatchScores:
        if self._shares:
            return [[share for _, share in self._shares]] * len(pairs)
        return [self._match_share or 0.0] * len(pairs)

    def write_files(self, folder: Path) -> None:
        content = {"match": self._match_share, "classes": dict(self._shares)}
        (folder / _FILE).write_text(json.dumps(content), encoding="utf-8")

    def read_files(self, folder: Path) -> None:
        content = read_json(folder / _FILE, _Shares)
        self._match_share, self._shares = content.match, tuple(content.classes.items())
