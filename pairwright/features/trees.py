"""Boosted trees. LightGBM is imported on use, since that takes seconds."""

import sys
from types import ModuleType
from typing import Any, Self

import numpy as np

from pairwright.core.errors import InputError, first_line
from pairwright.core.installation import usable_cores
from pairwright.features.terms import Array

_ROUNDS = 120


def import_lightgbm() -> ModuleType:
    try:
        import lightgbm
    except OSError as error:
        remedy = {
            "darwin": "run `brew install libomp`",
            "linux": "install libgomp, as with `apt-get install libgomp1`",
        }.get(sys.platform, "install Microsoft's Visual C++ Redistributable")
        raise InputError(
            f"LightGBM cannot be loaded. It needs the system's OpenMP library, so {remedy}. "
            f"Cause: {first_line(error)}"
        ) from error
    return lightgbm


def _threads() -> int:
    """On macOS, LightGBM and torch load two OpenMP runtimes, and a second thread of LightGBM's crashes."""
    return 1 if sys.platform == "darwin" else usable_cores()


class Trees:
    def __init__(self, text: str) -> None:
        lightgbm, self.text = import_lightgbm(), text
        # Loading takes no `num_threads`, and uses that of the last call that did.
        lightgbm.Dataset(np.zeros((1, 1)), params={"num_threads": 1, "verbose": -1}).construct()
        try:
            self.booster = lightgbm.Booster(model_str=text)
        except lightgbm.basic.LightGBMError as error:
            raise ValueError(str(error)) from error

    @classmethod
    def fit(
        cls, inputs: Array, signs: Array, targets: Array, weights: Array, start: Array, seed: int
    ) -> Self:
        """Learn what to add to the logits `start`. An input with a sign moves a match only that way."""
        lightgbm = import_lightgbm()
        count, outputs = targets.shape
        settings: dict[str, Any] = {
            "learning_rate": 0.08,
            "num_leaves": 12,
            "min_data_in_leaf": max(3, min(count // 200, 20)),
            "feature_fraction": 0.3,
            "lambda_l2": 1,
            "max_bin": 63,
            "min_data_in_bin": 1,
            "feature_pre_filter": False,
            "seed": seed % 2**31,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": _threads() if count >= 20_000 else 1,  # on fewer, threads only wait
            "verbose": -1,
        }
        if outputs == 1:
            settings |= {"objective": "cross_entropy", "monotone_constraints": signs.tolist()}
        else:
            settings |= {"objective": "multiclass", "num_class": outputs}
        labels = targets[:, 0] if outputs == 1 else targets.argmax(axis=1)
        starts = np.tile(start, (count, 1))
        rows = lightgbm.Dataset(
            inputs, labels, weight=weights, init_score=starts if outputs > 1 else starts.ravel()
        )
        return cls(lightgbm.train(settings, rows, _ROUNDS).model_to_string())

    def logits(self, inputs: Array) -> Array:
        return self._predict(inputs, raw_score=True).reshape(len(inputs), -1)

    def contributions(self, inputs: Array) -> Array:
        """SHAP values, by pair, input and output."""
        shares = self._predict(inputs, pred_contrib=True).reshape(len(inputs), -1, inputs.shape[1] + 1)
        return shares[:, :, :-1].transpose(0, 2, 1)

    def _predict(self, inputs: Array, **what: Any) -> Array:
        return np.asarray(
            self.booster.predict(inputs, num_threads=_threads() if len(inputs) >= 500 else 1, **what)
        )
