"""`export`, from a trained encoder to a checked ONNX folder."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from pairwright.core.matchers.base import Matcher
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


def export_encoder(
    original: Matcher, folder: Path, *, dev: Source | None, pool: Source | None, columns: Columns | None,
    tolerance: float, precision: Literal["int8", "blockwise", "fp32"], layers: int | None, epochs: int,
) -> Matcher:  # fmt: skip
    assert isinstance(original, EncoderMatcher)
    checks, unlabelled = read_labelled(dev, columns, main=pool is None), []
    original.prepare(dev=checks)
    if pool is not None:
        unlabelled = read_pool(PairFile(pool, columns), checks).pairs
    if layers is not None:
        check_shrinkable(original, layers)
    if not checks:
        if held := min(len(unlabelled) // 10, _MOST_UNLABELLED_CHECKS):
            checks, unlabelled = unlabelled[:held], unlabelled[held:]
        else:
            checks = [replace(pair, label=None) for pair in sample_splits()["test"]]
        pairs = f"{len(checks):,} {'pool' if held else 'built-in English'} pairs"
        log.info(f"Without --dev, the export is checked on {pairs}, and the threshold stays as it is.")
    validator = ExportValidator.of(original, checks)
    source, seconds = (original, 0.0) if layers is None else shrink(original, layers, unlabelled, epochs)
    exported = export_within(tolerance, original, source, validator, precision)
    if layers is not None:
        figures = {**(exported.training.export or {}), "layers": layers}
        exported.training |= TrainingRecord(export=figures, seconds=original.training.seconds + seconds)
    exported.save(folder)
    threshold = "" if exported.classes else f", with the threshold {exported.threshold:.3g}"
    log.info(f"Saved the export in {folder}{threshold}.")
    return load(folder)
