"""The matcher that `--teacher` trains, and `--save` writes: `features`, with a model of rival candidates."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pairwright.core.pair import Pair
from pairwright.core.scores import Floats
from pairwright.features.comparer import Comparisons
from pairwright.features.matcher import FeaturesMatcher
from pairwright.features.model import FeatureModel
from pairwright.linkage.rivals import RivalModel
from pairwright.matchers.calibration import Calibration
from pairwright.matchers.spec import Spec
from pairwright.storage.migrations import read_record, write_record

_RIVALS = "rivals.json"


class LinkageMatcher(FeaturesMatcher):
    """`link` weighs its scores against their rivals, and `dedup` clusters them by average linkage."""

    def __init__(self, spec: Spec | None = None) -> None:
        super().__init__(spec or Spec("linkage"))
        self.rivals = RivalModel()
        self.calibration = Calibration(0.5)

    def compare(self, pairs: Sequence[Pair]) -> Comparisons:
        """Once, for all the rounds of active learning. `use_pool` comes first."""
        return self._compare(pairs)[1]

    def learn_compared(self, pairs: Comparisons, labels: Floats, weights: Floats) -> None:
        assert self._pool_comparer
        self._model = FeatureModel.fit_compared(
            self._pool_comparer, pairs, labels.tolist(), weights=weights, seed=self.options.seed
        )

    def score_compared(self, pairs: Comparisons) -> Floats:
        return np.asarray(self._trained_model().predict_compared(pairs))

    def write_files(self, folder: Path) -> None:
        super().write_files(folder)
        write_record(folder / _RIVALS, self.rivals)

    def read_files(self, folder: Path) -> None:
        super().read_files(folder)
        self.rivals = read_record(folder / _RIVALS, RivalModel)
