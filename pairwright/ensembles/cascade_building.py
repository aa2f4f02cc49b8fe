"""`cascade`: certifying a student with its teacher on dev pairs, and saving the result."""

from pathlib import Path

from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.ensembles.cascade import CascadeMatcher
from pairwright.matchers.base import Matcher
from pairwright.matchers.manifest import TrainingRecord
from pairwright.tables.reader import PairFile


def build_cascade(
    student: Matcher,
    teacher: Matcher,
    source: PairFile,
    folder: Path,
    *,
    target: float,
    confidence: float,
    budget: float | None,
) -> Matcher:
    has_gold = any(pair.label is not None for _, pair in source.with_labels())
    pairs = source.labelled() if has_gold else list(source)
    with Run(budget=budget) as run:
        joined = CascadeMatcher.certified(student, teacher, pairs, target, confidence, run)
    joined.training |= TrainingRecord.of_fields(source.fields)
    joined.save(folder)
    log.info(f"{joined.certificate.promise} {joined.certificate.findings}")
    log.info(f"Saved the cascade in {folder}.")
    return joined
