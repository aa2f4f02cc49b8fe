"""Exporting at the lowest precision that does as well as the original."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import spearmanr

from pairwright.core.coverage import silent_run
from pairwright.core.matcher import Matcher
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.rating import rate, rating_name
from pairwright.core.run import Run
from pairwright.core.scores import Scores
from pairwright.core.spec import Options, Spec
from pairwright.core.watching import score_with_progress
from pairwright.encoders.base import EncoderMatcher
from pairwright.encoders.exported import OnnxBiMatcher, OnnxCrossMatcher, OnnxMatcher, OnnxOptions
from pairwright.encoders.graph import exports
from pairwright.encoders.outputs import CosineMatcher
from pairwright.encoders.quantising import PRECISIONS
from pairwright.encoders.runtime import Exported


@dataclass(frozen=True)
class Yardstick:
    """Pairs on which to compare with the original: by their labels, or else by its own scores."""

    pairs: Sequence[Pair]
    original: Scores

    @classmethod
    def of(cls, original: Matcher, pairs: Sequence[Pair]) -> "Yardstick":
        with Run() as run:
            return cls(pairs, score_with_progress(original, pairs, run, "Checking the original"))

    @property
    def labelled(self) -> bool:
        return self.pairs[0].label is not None

    def quality(self, scores: Scores) -> float:
        if self.labelled:
            return rate(self.pairs, scores, "auc")
        if min(np.ptp(scores.scores), np.ptp(self.original.scores)) == 0:  # No order to compare.
            return 1 - float(np.abs(scores.scores - self.original.scores).max())
        return float(spearmanr(scores.scores, self.original.scores).statistic)

    def name(self, classes: Sequence[str]) -> str:
        return f"dev {rating_name(classes, 'auc')}" if self.labelled else "rank correlation with the original"


def export_within(
    tolerance: float, original: EncoderMatcher, source: EncoderMatcher, yardstick: Yardstick, fastest: str
) -> OnnxMatcher:
    """`source` is the original or its shallower copy. The tolerance is on what exporting costs that one."""
    measure = yardstick.name(original.classes)
    figures: dict[str, Any] = {"measure": measure, "original": yardstick.quality(yardstick.original)}
    before = figures["original"]
    if source is not original:
        before = figures["shrunk"] = yardstick.quality(_score(source, yardstick.pairs, "the shrunk model"))
        log.info(f"Shrinking took the {measure} from {figures['original']:.4f} to {before:.4f}.")
    names = list(PRECISIONS)
    for exported in exports(source, names[names.index(fastest) :]):
        precision, matcher = exported.layout.precision, _as_matcher(original, exported)
        scores = _score(matcher, yardstick.pairs, precision)
        after = yardstick.quality(scores)
        change = f"In {precision}, the {measure} goes from {before:.4f} to {after:.4f}"
        ratio = yardstick.original.usage.seconds / scores.usage.seconds
        speed = f"It ran {ratio:.1f} times as fast here."
        if precision == "blockwise" and ratio < 1:
            speed += " For this CPU, try --precision fp32, or a higher --tolerance to keep int8."
        if before - after <= tolerance or precision == "fp32":
            log.info(f"{change}, so {precision} is kept. {speed}")
            break
        log.warning(f"{change}, which is more than the tolerance of {tolerance:g} allows. {speed}")
    if not yardstick.labelled:
        matcher._fitted_threshold, matcher._platt = original._fitted_threshold, original._platt
    elif not matcher.classes:
        matcher._calibrate_on(yardstick.pairs, scores)
    figures |= {"exported": after, "precision": precision, "pairs": len(yardstick.pairs)}
    matcher.trained_on = {**original.trained_on, "export": figures}
    return matcher


def _as_matcher(original: EncoderMatcher, exported: Exported) -> OnnxMatcher:
    kind = OnnxBiMatcher if isinstance(original, CosineMatcher) else OnnxCrossMatcher
    options = original._options.model_dump(include=set(Options.model_fields), exclude_unset=True)
    matcher = kind(Spec(f"onnx-{original._spec.head}"), OnnxOptions(**options))
    matcher._use(exported)
    return matcher


def _score(matcher: Matcher, pairs: Sequence[Pair], what: str) -> Scores:
    with silent_run(matcher.name) as run:
        return score_with_progress(matcher, pairs, run, f"Checking {what}")
