"""`export`, from a trained encoder, or a matcher that holds some, to a checked ONNX folder."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.demo.sample import sample_splits
from pairwright.encoders.base import EncoderMatcher
from pairwright.export.choosing import candidates, first_within
from pairwright.export.shrinking import check_shrinkable, shrink
from pairwright.export.validation import ExportValidator
from pairwright.matchers.base import Matcher
from pairwright.matchers.composite import CompositeMatcher
from pairwright.matchers.dev_size import can_decide, deciding
from pairwright.matchers.loading import load
from pairwright.matchers.record import TrainingRecord
from pairwright.matchers.unknown_texts import split_readable
from pairwright.tables.columns import Columns
from pairwright.tables.memory import pair_of
from pairwright.tables.reader import PairFile, Source, read_labelled
from pairwright.tables.splits import read_pool

_MOST_UNLABELLED_CHECKS = 500
# What shrinking may cost without a warning. The two are about the same loss.
_MOST_DROP, _LEAST_AGREEMENT = 0.02, 0.9


@dataclass(frozen=True)
class ExportSettings:
    tolerance: float
    precision: str | None
    """The first to try. Without one, the fastest is."""
    layers: int | None
    epochs: int


def export_matcher(
    original: Matcher, folder: Path, settings: ExportSettings, *,
    dev: Source | None, pool: Source | None, columns: Columns | None,
) -> Matcher:  # fmt: skip
    checks, unlabelled = read_labelled(dev, columns, main=pool is None), []
    original.prepare(dev=checks)
    if pool is not None:
        unlabelled = read_pool(PairFile(pool, columns), checks).pairs
    for encoder in encoders_in(original) if settings.layers is not None else ():
        check_shrinkable(encoder, settings.layers or 0)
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
            return whole
        if not isinstance(matcher, EncoderMatcher):
            return matcher
        # A cosine inside a model of named classes has no labels of its own to be checked against.
        own = checks if matcher.classes == original.classes else [replace(p, label=None) for p in checks]
        validator = ExportValidator.of(matcher, own)
        return _export_encoder(matcher, validator, split_readable(matcher, unlabelled)[0], settings)

    if not encoders_in(original):
        log.info(f"{original.name} holds no encoder, so it is saved as it is.")
    exported = converted(original)
    exported.save(folder)
    threshold = "" if exported.classes else f", with the threshold {exported.threshold:.3g}"
    log.info(f"Saved the export in {folder}{threshold}.")
    return load(folder)


def _built_in_pairs(original: Matcher) -> list[Pair]:
    """For a matcher of records, each text is the first field's value."""
    pairs, fields = sample_splits()["test"], original.training.fields
    return [pair_of({fields[0]: p.text_a}, {fields[0]: p.text_b}) for p in pairs] if fields else pairs


def encoders_in(matcher: Matcher) -> list[EncoderMatcher]:
    if isinstance(matcher, CompositeMatcher):
        return [encoder for member in matcher.members.values() for encoder in encoders_in(member)]
    return [matcher] if isinstance(matcher, EncoderMatcher) else []


def _export_encoder(
    original: EncoderMatcher, validator: ExportValidator, pool: Sequence[Pair], settings: ExportSettings
) -> Matcher:
    source, before, record = original, validator.original, original.training
    figures: dict[str, Any] = {"measure": validator.measure, "original": validator.quality(before)}
    if settings.layers is not None:
        source, seconds = shrink(original, settings.layers, pool, settings.epochs, validator.pairs)
        before = validator.score(source, "the shrunk model")
        figures |= {"layers": settings.layers, "shrunk": validator.quality(before)}
        record |= TrainingRecord(seconds=record.seconds + seconds)
        log.info("Shrinking took the {measure} from {original:.4f} to {shrunk:.4f}.".format_map(figures))
    tried = candidates(original, source, validator, pool or validator.pairs, settings.precision)
    kept, scores = first_within(settings.tolerance, before, tried, validator)
    matcher = kept.matcher
    if not can_decide(validator.pairs):
        matcher.calibration = original.calibration
    elif not matcher.classes:
        matcher.calibrate(validator.pairs, scores=scores)
    figures |= {"exported": validator.quality(scores), "precision": kept.precision}
    figures |= {"pairs": len(validator.pairs), "speedup": kept.speedup}
    if kept.speedup < 1:
        _warn_of_slowness(original, kept.speedup, settings)
    if settings.layers is not None:
        _warn_if_much_worse(validator, figures["original"], figures["exported"])
    # Without the fingerprint, `distill` does not mistake the export for the student that it trained.
    matcher.training = record | TrainingRecord(export=figures, fingerprint=None)
    return matcher


def _warn_of_slowness(original: EncoderMatcher, speedup: float, settings: ExportSettings) -> None:
    advice = (
        "leave out --precision" if settings.precision else "raise --tolerance, or shrink it with --layers"
    )
    log.warning(
        f"The export is SLOWER on this CPU than {original.name}: it has {speedup:.2f} of its speed. "
        f"It still needs no torch. For speed, keep the original, or {advice}."
    )


def _warn_if_much_worse(validator: ExportValidator, before: float, after: float) -> None:
    if after < (before - _MOST_DROP if validator.labelled else _LEAST_AGREEMENT):
        log.warning(
            f"The shrunk model is MUCH WORSE than the original: the {validator.measure} falls from "
            f"{before:.3f} to {after:.3f}. Try more --layers, more --epochs or a larger --pool."
        )
