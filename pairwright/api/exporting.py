"""A trained encoder, made fast."""

import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

from pairwright.core.errors import InputError, check_positive, suggest
from pairwright.core.matchers.base import Matcher
from pairwright.core.matchers.loading import MatcherLike, as_matcher, load, named_paths
from pairwright.core.matchers.manifest import check_saveable
from pairwright.core.matchers.record import TrainingRecord
from pairwright.core.progress import log
from pairwright.core.storage.outputs import check_not_replaced
from pairwright.data.columns import Columns
from pairwright.data.pool import read_pool
from pairwright.data.reader import PairFile, Source, read_labelled
from pairwright.data.sample import sample_splits

Precision = Literal["int8", "blockwise", "fp32"]

_MOST_UNLABELLED_CHECKS = 500


def export(
    matcher: MatcherLike,
    *,
    output: str | os.PathLike[str],
    dev: Source | None = None,
    tolerance: float = 0.005,
    precision: Precision = "int8",
    layers: int | None = None,
    pool: Source | None = None,
    epochs: int = 2,
    columns: Columns | None = None,
) -> Matcher:
    """Save a cross- or bi-encoder as ONNX, in `precision` unless that costs over `tolerance` of dev AUC.

    With `layers`, it is first distilled into that many, for `epochs` over the unlabelled pairs in `pool`.
    """
    if precision not in get_args(Precision):
        raise InputError(f"Unknown precision '{precision}'. {suggest(precision, get_args(Precision))}")
    folder, original = Path(output), as_matcher(matcher)
    _check_arguments(original, folder, tolerance, layers, pool, epochs)
    check_saveable(folder, [dev, pool])
    check_not_replaced(folder, named_paths(original))
    from pairwright.encoders.base import EncoderMatcher
    from pairwright.export.shrinking import check_shrinkable, shrink
    from pairwright.export.validation import ExportValidator, export_within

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


def _check_arguments(
    original: Matcher, folder: Path, tolerance: float, layers: int | None, pool: Source | None, epochs: int
) -> None:
    if original.spec.kind not in ("cross", "bi"):
        raise InputError(
            f"Only cross: and bi: export, and {original.name} is of the kind {original.spec.kind}."
        )
    if original.folder and original.folder.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"An export cannot be trained again, so it may not replace {original.folder}.")
    if not (math.isfinite(tolerance) and tolerance >= 0):
        raise InputError(f"--tolerance must be 0 or more, not {tolerance}.")
    if (layers is None) != (pool is None):
        raise InputError(
            "Give --layers and --pool together: cut layers must be retrained on unlabelled pairs."
        )
    check_positive("--epochs", epochs)
