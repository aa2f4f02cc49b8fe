"""The answer that needs no reading: always the commonest label. Every result is measured against it."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from pairwright.core.matchers.base import Matcher
from pairwright.core.pair import Pair, named_classes
from pairwright.core.scores import Scores, plain_scores
from pairwright.core.storage.parts import read_json

_FILE = "shares.json"


class _Shares(BaseModel):
    match: float | None
    classes: dict[str, float]


class MajorityMatcher(Matcher):
    """Its score is the share of matches that it was fitted on; unfitted, it says "no match"."""

    _scores_are_probabilities = True
    _shares: tuple[tuple[str, float], ...] = ()
    _match_share: float | None = None

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self._shares)

    def _check_classes(self, pairs: Sequence[Pair]) -> None:
        if self._match_share is None:
            self._learn(list(pairs))

    def _learn(self, pairs: list[Pair]) -> None:
        counts = Counter(pair.hard_label for pair in pairs)
        self._shares = tuple((name, counts[name] / len(pairs)) for name in named_classes(pairs))
        self._match_share = self._shares[0][1] if self._shares else counts[1] / len(pairs)
        self._fitted_threshold = 0.5

    def _calibrate_on(self, pairs: Sequence[Pair], scores: Scores) -> None:
        """A constant score leaves nothing to choose."""

    def _score_chunk(self, pairs: list[Pair]) -> Scores:
        scores = plain_scores([self._match_share or 0.0] * len(pairs))
        if not self._shares:
            return scores
        return replace(scores, probabilities=np.tile([share for _, share in self._shares], (len(pairs), 1)))

    def _write_files(self, folder: Path) -> None:
        content = {"match": self._match_share, "classes": dict(self._shares)}
        (folder / _FILE).write_text(json.dumps(content), encoding="utf-8")

    def _read_files(self, folder: Path) -> None:
        content = read_json(folder / _FILE, _Shares)
        self._match_share, self._shares = content.match, tuple(content.classes.items())
