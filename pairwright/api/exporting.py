"""A trained encoder, made fast."""

import math
import os
from pathlib import Path
from typing import Literal, get_args

from pairwright.api.writing import writing
from pairwright.core.errors import InputError, check_positive, suggest
from pairwright.matchers.base import Matcher
from pairwright.matchers.loading import MatcherLike, as_matcher, named_paths
from pairwright.matchers.manifest import check_saveable
from pairwright.matchers.sides import with_fields_of
from pairwright.storage.outputs import check_not_replaced
from pairwright.tables.columns import Columns
from pairwright.tables.reader import Source, tables_of

Precision = Literal["int8", "blockwise", "fp32"]


def export(
    matcher: MatcherLike,
    *,
    output: str | os.PathLike[str],
    dev: Source | None = None,
    tolerance: float = 0.005,
    precision: Precision | None = None,
    layers: int | None = None,
    pool: Source | None = None,
    epochs: int = 2,
    columns: Columns | None = None,
) -> Matcher:
    """Save an encoder as ONNX, in the fastest precision that costs at most `tolerance` of dev AUC.

    With `precision`, that one is kept if it passes, and otherwise the next more exact one that does.
    With `layers`, it is first distilled into that many, for `epochs` over the unlabelled pairs in `pool`.
    """
    if precision is not None and precision not in get_args(Precision):
        raise InputError(f"Unknown precision '{precision}'. {suggest(precision, get_args(Precision))}")
    folder, original = Path(output), as_matcher(matcher)
    _check_arguments(original, folder, tolerance, layers, pool, epochs)
    check_saveable(folder, [dev, pool, *tables_of(columns)])
    check_not_replaced(folder, named_paths(original))
    from pairwright.export.pipeline import ExportSettings, export_matcher

    settings = ExportSettings(tolerance, precision, layers, epochs)
    with writing(folder):
        return export_matcher(
            original, folder, settings, dev=dev, pool=pool, columns=with_fields_of(columns, original)
        )


def _check_arguments(
    original: Matcher, folder: Path, tolerance: float, layers: int | None, pool: Source | None, epochs: int
) -> None:
    if not original.capabilities.exportable:
        raise InputError(f"Only cross:, bi:, features and auto export, and {original.name} is none of them.")
    if original.folder and original.folder.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"An export cannot be trained again, so it may not replace {original.folder}.")
    if not (math.isfinite(tolerance) and tolerance >= 0):
        raise InputError(f"--tolerance must be 0 or more, not {tolerance}.")
    if layers is not None and pool is None:
        raise InputError(
            "Give --layers and --pool together: cut layers must be retrained on unlabelled pairs."
        )
    check_positive("--epochs", epochs)
