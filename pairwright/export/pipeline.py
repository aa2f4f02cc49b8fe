"""`export`, from a trained encoder, or a matcher that holds some, to a checked ONNX folder."""

import copy
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pairwright.core.matchers.base import Matcher
from pairwright.core.matchers.composite import CompositeMatcher
from pairwright.core.matchers.loading import load
from pairwright.core.matchers.record import TrainingRecord
from pairwright.core.progress import log
from pairwright.data.columns import Columns
from pairwright.data.pool import read_pool
from pairwright.data.reader import PairFile, Source, read_labelled
from pairwright.data.sample import sample_splits
from pairwright.encoders.base import EncoderMatcher
from pairwright.export.shrinking import check_shrinkable, shrink
from pairwright.export.validation import ExportValidator, export_within

_MOST_UNLABELLED_CHECKS = 500


def export_matcher(
    original: Matcher, folder: Path, *, dev: Source | None, pool: Source | None, columns: Columns | None,
    tolerance: float, precision: Literal["int8", "blockwise", "fp32"], layers: int | None, epochs: int,
) -> Matcher:  # fmt: skip
    checks, unlabelled = read_labelled(dev, columns, main=pool is None), []
    original.prepare(dev=checks)
    if pool is not None:
        unlabelled = read_pool(PairFile(pool, columns), checks).pairs
    for encoder in encoders_in(original) if layers is not None else ():
        check_shrinkable(encoder, layers or 0)
    if not checks:
        if held := min(len(unlabelled) // 10, _MOST_UNLABELLED_CHECKS):
            checks, unlabelled = unlabelled[:held], unlabelled[held:]
        else:
            checks = [replace(pair, label=None) for pair in sample_splits()["test"]]
        pairs = f"{len(checks):,} {'pool' if held else 'built-in English'} pairs"
        log.info(f"Without --dev, the export is checked on {pairs}, and the threshold stays as it is.")

    def converted(matcher: Matcher) -> Matcher:
        if isinstance(matcher, CompositeMatcher):  # Its other members, and its own calibration, stay.
            whole = copy.copy(matcher)
            whole.members = {name: converted(member) for name, member in matcher.members.items()}
            whole.training |= TrainingRecord(fingerprint=None)
            return whole
        if not isinstance(matcher, EncoderMatcher):
            return matcher
        # A cosine inside a model of named classes has no labels of its own to be checked against.
        own = checks if matcher.classes == original.classes else [replace(p, label=None) for p in checks]
        validator = ExportValidator.of(matcher, own)
        source, seconds = (matcher, 0.0) if layers is None else shrink(matcher, layers, unlabelled, epochs)
        exported = export_within(tolerance, matcher, source, validator, precision)
        if layers is not None:
            figures = {**(exported.training.export or {}), "layers": layers}
            exported.training |= TrainingRecord(export=figures, seconds=matcher.training.seconds + seconds)
        return exported

    if not encoders_in(original):
        log.info(f"{original.name} holds no encoder, so it is saved as it is.")
    exported = converted(original)
    exported.save(folder)
    threshold = "" if exported.classes else f", with the threshold {exported.threshold:.3g}"
    log.info(f"Saved the export in {folder}{threshold}.")
    return load(folder)


def encoders_in(matcher: Matcher) -> list[EncoderMatcher]:
    if isinstance(matcher, CompositeMatcher):
        return [encoder for member in matcher.members.values() for encoder in encoders_in(member)]
    return [matcher] if isinstance(matcher, EncoderMatcher) else []
