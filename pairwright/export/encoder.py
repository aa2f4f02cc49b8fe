"""Exporting one encoder, in the fastest precision that stays within the tolerance."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.scores import Scores
from pairwright.encoders.base import EncoderMatcher
from pairwright.encoders.exported import Exported, OnnxBiMatcher, OnnxCrossMatcher, OnnxMatcher
from pairwright.encoders.outputs import CosineMatcher
from pairwright.export.graph import PRECISIONS, exports
from pairwright.export.shrinking import shrink
from pairwright.export.validation import ExportSettings, ExportValidator
from pairwright.matchers.base import Matcher
from pairwright.matchers.calibration import can_decide
from pairwright.matchers.coverage import silent_run
from pairwright.matchers.manifest import TrainingRecord
from pairwright.matchers.spec import Options, Spec

# What shrinking may cost without a warning. The two are about the same loss.
_MOST_DROP, _LEAST_AGREEMENT = 0.02, 0.9

_SECONDS_A_TURN = 1.5
_TURNS = 3
_FEWEST_PAIRS = 8


@dataclass(frozen=True)
class TimedExport:
    precision: str
    matcher: OnnxMatcher
    speedup: float
    """How many times as fast as the original it scores on this CPU."""


def export_encoder(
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
    tried = _candidates(original, source, validator, pool or validator.pairs, settings.precision)
    kept, scores = _first_within(settings.tolerance, before, tried, validator)
    matcher = kept.matcher
    if not can_decide(validator.pairs):
        matcher.calibration = original.calibration.measured_on("original")
    else:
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


def _candidates(
    original: EncoderMatcher,
    source: EncoderMatcher,
    validator: ExportValidator,
    calibration: Sequence[Pair],
    first: str | None,
) -> Iterator[TimedExport]:
    """Exports of `source`, which is the original or its shallower copy, in the order in which to try them.

    That is from `first` to the most exact, or without it from the fastest to the slowest.
    """
    rival = original.on_cpu()  # An export runs on the CPU alone.
    sample = _timing_sample(rival, validator.pairs)

    def timed(graphs: Sequence[Exported]) -> list[TimedExport]:
        matchers = [as_onnx_matcher(original, graph) for graph in graphs]
        names = [graph.config.precision for graph in graphs]
        return list(map(TimedExport, names, matchers, speedups(rival, matchers, sample)))

    if first:
        for graph in exports(source, PRECISIONS[PRECISIONS.index(first) :], calibration):
            yield from timed([graph])
    else:
        found = sorted(timed(list(exports(source, PRECISIONS, calibration))), key=lambda each: -each.speedup)
        speeds = ", ".join(f"{each.precision} {each.speedup:.2f}" for each in found)
        log.info(f"Speeds on this CPU, where the original's is 1: {speeds}.")
        yield from found


def _first_within(
    tolerance: float, before: Scores, tried: Iterable[TimedExport], validator: ExportValidator
) -> tuple[TimedExport, Scores]:
    """The first that loses no more than the tolerance, with its scores. fp32 always passes."""
    for candidate in tried:
        name, scores = candidate.precision, validator.score(candidate.matcher, candidate.precision)
        verdict = validator.judge(before, scores, tolerance)
        if verdict.passed or name == "fp32":
            break
        log.warning(f"In {name}, {verdict.evidence}, which loses more than the tolerance of {tolerance:g}.")
    log.info(
        f"In {name}, {verdict.evidence}, so {name} is kept. "
        f"It is {candidate.speedup:.1f} times as fast on this CPU."
    )
    return candidate, scores


def as_onnx_matcher(original: EncoderMatcher, exported: Exported) -> OnnxMatcher:
    kind = OnnxBiMatcher if isinstance(original, CosineMatcher) else OnnxCrossMatcher
    options = original.options.model_dump(include=set(Options.model_fields), exclude_unset=True)
    matcher = kind(Spec(f"onnx-{original.spec.head}", options))
    matcher.use(exported)
    matcher.never_match = original.never_match
    return matcher


def _timing_sample(original: Matcher, pairs: Sequence[Pair]) -> list[Pair]:
    """Enough for one turn. They are of middling length, and so fill batches as those of a long input do."""
    ordered = sorted(pairs, key=lambda pair: len(pair.text_a) + len(pair.text_b))

    def middle(count: int) -> list[Pair]:
        return ordered[max(0, (len(ordered) - count) // 2) :][:count]

    few = middle(_FEWEST_PAIRS)
    return middle(max(_FEWEST_PAIRS, round(_SECONDS_A_TURN * len(few) / _seconds(original, few))))


def speedups(original: Matcher, others: Sequence[Matcher], sample: Sequence[Pair]) -> list[float]:
    """They take turns, and each one's best turn counts, so neither warming up nor a busy moment decides."""
    turns = [[_seconds(matcher, sample) for matcher in (original, *others)] for _ in range(_TURNS)]
    best = np.min(turns, axis=0)
    return [float(best[0] / seconds) for seconds in best[1:]]


def _seconds(matcher: Matcher, sample: Sequence[Pair]) -> float:
    with silent_run(matcher.name) as run:
        started = time.perf_counter()
        matcher.score(sample, run=run)
        return time.perf_counter() - started
