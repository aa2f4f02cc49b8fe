"""`export`, from a trained encoder, or a matcher that holds some, to a checked ONNX folder.

What needs torch is imported on use, since `features` exports without it.
"""

import copy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.demo.sample import sample_splits
from pairwright.export.validation import ExportSettings, ExportValidator
from pairwright.matchers.base import Matcher
from pairwright.matchers.calibration import deciding
from pairwright.matchers.composite import CompositeMatcher
from pairwright.matchers.coverage import split_readable
from pairwright.matchers.loading import load
from pairwright.matchers.manifest import SCRIPT, TrainingRecord
from pairwright.tables.columns import Columns
from pairwright.tables.memory import pair_of
from pairwright.tables.reader import PairFile, Source, read_labelled
from pairwright.tables.splits import read_pool

if TYPE_CHECKING:
    from pairwright.encoders.base import EncoderMatcher

_MOST_UNLABELLED_CHECKS = 500


def export_matcher(
    original: Matcher, folder: Path, settings: ExportSettings, *,
    dev: Source | None, pool: Source | None, columns: Columns | None,
) -> Matcher:  # fmt: skip
    checks, unlabelled = read_labelled(dev, columns, main=pool is None), []
    original.prepare(dev=checks)
    if pool is not None:
        unlabelled = read_pool(PairFile(pool, columns), checks).pairs
    encoders = encoders_in(original)
    if encoders and settings.layers is not None:
        from pairwright.export.shrinking import check_shrinkable

        for encoder in encoders:
            check_shrinkable(encoder, settings.layers)
    if not (checks and deciding(checks)):
        checks = []
        spare = len(unlabelled) if settings.layers is None else len(unlabelled) // 10
        if held := min(spare, _MOST_UNLABELLED_CHECKS):
            checks, unlabelled = unlabelled[:held], unlabelled[held:]
        checks = [replace(pair, label=None) for pair in checks or _built_in_pairs(original)]
        pairs = f"{len(checks):,} {'pool' if held else 'built-in English'} pairs"
        log.info(f"Without dev, the export is checked on {pairs}, and the threshold stays as it is.")

    def converted(matcher: Matcher) -> Matcher:
        if isinstance(matcher, CompositeMatcher):  # Its other members, and its own calibration, stay.
            whole = copy.copy(matcher)
            whole.members = {name: converted(member) for name, member in matcher.members.items()}
            whole.training |= TrainingRecord(fingerprint=None)
            if encoders_in(matcher):
                whole.calibration = matcher.calibration.measured_on("original")
            return whole
        if not (encoder := next(iter(encoders_in(matcher)), None)):
            return matcher
        from pairwright.export.encoder import export_encoder

        # A cosine inside a model of named classes has no labels of its own to be checked against.
        own = checks if matcher.classes == original.classes else [replace(p, label=None) for p in checks]
        validator = ExportValidator.of(matcher, own)
        return export_encoder(encoder, validator, split_readable(matcher, unlabelled)[0], settings)

    if not encoders:
        log.info(f"{original.name} holds no encoder, so it is saved as it is.")
    exported = converted(original)
    exported.save(folder)
    threshold = "" if exported.classes else f", with the threshold {exported.threshold:.3g}"
    use = f"Its {SCRIPT} runs without pairwright."
    if not (folder / SCRIPT).exists():
        use = f"It has no {SCRIPT}, since not all of it is ONNX. Its card says what it needs."
    log.info(f"Saved the export in {folder}{threshold}. {use}")
    return load(folder)


def _built_in_pairs(original: Matcher) -> list[Pair]:
    """For a matcher of records, each text is the first field's value."""
    pairs, fields = sample_splits()["test"], original.training.fields
    return [pair_of({fields[0]: p.text_a}, {fields[0]: p.text_b}) for p in pairs] if fields else pairs


def encoders_in(matcher: Matcher) -> list["EncoderMatcher"]:
    if isinstance(matcher, CompositeMatcher):
        return [encoder for member in matcher.members.values() for encoder in encoders_in(member)]
    if not matcher.capabilities.exportable:
        return []
    from pairwright.encoders.base import EncoderMatcher

    return [matcher] if isinstance(matcher, EncoderMatcher) else []
