"""Exporting at the lowest precision that does as well as the original."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import spearmanr

from pairwright.core.matchers.base import Matcher
from pairwright.core.matchers.record import TrainingRecord
from pairwright.core.matchers.scoring import score_with_progress
from pairwright.core.matchers.spec import Options, Spec
from pairwright.core.metrics.validation import validation_metric, validation_metric_name
from pairwright.core.pair import Pair, has_grades
from pairwright.core.progress import log
from pairwright.core.runs.run import Run
from pairwright.core.scores import Scores
from pairwright.encoders.base import EncoderMatcher
from pairwright.encoders.outputs import CosineMatcher
from pairwright.export.graph import exports
from pairwright.export.matchers import OnnxBiMatcher, OnnxCrossMatcher, OnnxMatcher
from pairwright.export.quantising import PRECISIONS
from pairwright.export.runtime import Exported
from pairwright.training.coverage import silent_run


@dataclass(frozen=True)
class ExportValidator:
    """Pairs on which to compare with the original: by their labels, or else by its own scores."""

    pairs: Sequence[Pair]
    original: Scores

    @classmethod
    def of(cls, original: Matcher, pairs: Sequence[Pair]) -> "ExportValidator":
        with Run() as run:
            return cls(pairs, score_with_progress(original, pairs, run, "Checking the original"))

    @property
    def labelled(self) -> bool:
        return self.pairs[0].label is not None

    def quality(self, scores: Scores) -> float:
        if self.labelled:
            return validation_metric(self.pairs, scores, "auc")
        if min(np.ptp(scores.scores), np.ptp(self.original.scores)) == 0:  # No order to compare.
            return 1 - float(np.abs(scores.scores - self.original.scores).max())
        return float(spearmanr(scores.scores, self.original.scores).statistic)

    def name(self, classes: Sequence[str]) -> str:
        return (
            f"dev {validation_metric_name(classes, 'auc', graded=has_grades(self.pairs))}"
            if self.labelled
            else "rank correlation with the original"
        )


def export_within(
    tolerance: float,
    original: EncoderMatcher,
    source: EncoderMatcher,
    validator: ExportValidator,
    fastest: str,
) -> OnnxMatcher:
    """`source` is the original or its shallower copy. The tolerance limits the drop from `source`."""
    measure = validator.name(original.classes)
    figures: dict[str, Any] = {"measure": measure, "original": validator.quality(validator.original)}
    before = figures["original"]
    if source is not original:
        before = figures["shrunk"] = validator.quality(_score(source, validator.pairs, "the shrunk model"))
        log.info(f"Shrinking took the {measure} from {figures['original']:.4f} to {before:.4f}.")
    names = list(PRECISIONS)
    for exported in exports(source, names[names.index(fastest) :]):
        precision, matcher = exported.config.precision, _as_matcher(original, exported)
        scores = _score(matcher, validator.pairs, precision)
        after = validator.quality(scores)
        change = f"In {precision}, the {measure} goes from {before:.4f} to {after:.4f}"
        ratio = validator.original.usage.seconds / scores.usage.seconds
        speed = f"It ran {ratio:.1f} times as fast here."
        if precision == "blockwise" and ratio < 1:
            speed += " For this CPU, try --precision fp32, or a higher --tolerance to keep int8."
        if before - after <= tolerance or precision == "fp32":
            log.info(f"{change}, so {precision} is kept. {speed}")
            break
        log.warning(f"{change}, which is more than the tolerance of {tolerance:g} allows. {speed}")
    if not validator.labelled:
        matcher.calibration = original.calibration
    elif not matcher.classes:
        matcher.calibrate(validator.pairs, scores=scores)
    figures |= {"exported": after, "precision": precision, "pairs": len(validator.pairs)}
    # Without the fingerprint, `distill` does not mistake the export for the student that it trained.
    matcher.training = original.training | TrainingRecord(export=figures, fingerprint=None)
    return matcher


def _as_matcher(original: EncoderMatcher, exported: Exported) -> OnnxMatcher:
    kind = OnnxBiMatcher if isinstance(original, CosineMatcher) else OnnxCrossMatcher
    options = original.options.model_dump(include=set(Options.model_fields), exclude_unset=True)
    matcher = kind(Spec(f"onnx-{original.spec.head}", options))
    matcher.use(exported)
    return matcher


def _score(matcher: Matcher, pairs: Sequence[Pair], what: str) -> Scores:
    with silent_run(matcher.name) as run:
        return score_with_progress(matcher, pairs, run, f"Checking {what}")
