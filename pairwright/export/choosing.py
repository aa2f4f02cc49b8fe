"""Choosing the precision: the fastest that stays within the tolerance."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.scores import Scores
from pairwright.encoders.base import EncoderMatcher
from pairwright.encoders.outputs import CosineMatcher
from pairwright.export.graph import PRECISIONS, exports
from pairwright.export.timing import speedups, timing_sample
from pairwright.export.validation import ExportValidator
from pairwright.matchers.spec import Options, Spec
from pairwright.onnx_models.matchers import OnnxBiMatcher, OnnxCrossMatcher, OnnxMatcher
from pairwright.onnx_models.runtime import Exported


@dataclass(frozen=True)
class Candidate:
    precision: str
    matcher: OnnxMatcher
    speedup: float
    """How many times as fast as the original it scores on this CPU."""


def candidates(
    original: EncoderMatcher,
    source: EncoderMatcher,
    validator: ExportValidator,
    calibration: Sequence[Pair],
    first: str | None,
) -> Iterator[Candidate]:
    """Exports of `source`, which is the original or its shallower copy, in the order in which to try them.

    That is from `first` to the most exact, or without it from the fastest to the slowest.
    """
    rival = original.on_cpu()  # An export runs on the CPU alone.
    sample = timing_sample(rival, validator.pairs)

    def timed(graphs: Sequence[Exported]) -> list[Candidate]:
        matchers = [_as_matcher(original, graph) for graph in graphs]
        names = [graph.config.precision for graph in graphs]
        return list(map(Candidate, names, matchers, speedups(rival, matchers, sample)))

    if first:
        for graph in exports(source, PRECISIONS[PRECISIONS.index(first) :], calibration):
            yield from timed([graph])
    else:
        found = sorted(timed(list(exports(source, PRECISIONS, calibration))), key=lambda each: -each.speedup)
        speeds = ", ".join(f"{each.precision} {each.speedup:.2f}" for each in found)
        log.info(f"Speeds on this CPU, where the original's is 1: {speeds}.")
        yield from found


def first_within(
    tolerance: float, before: Scores, tried: Iterable[Candidate], validator: ExportValidator
) -> tuple[Candidate, Scores]:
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


def _as_matcher(original: EncoderMatcher, exported: Exported) -> OnnxMatcher:
    kind = OnnxBiMatcher if isinstance(original, CosineMatcher) else OnnxCrossMatcher
    options = original.options.model_dump(include=set(Options.model_fields), exclude_unset=True)
    matcher = kind(Spec(f"onnx-{original.spec.head}", options))
    matcher.use(exported)
    return matcher
