"""The systems of a comparison: how each is prepared, fitted, scored and calibrated, and what it is called."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath

from pairwright.core.errors import InputError
from pairwright.core.messages import message
from pairwright.core.pair import Pair, has_grades, named_classes
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.scores import Scores
from pairwright.llm_match.matcher import LlmMatcher
from pairwright.matchers.base import Matcher, decide
from pairwright.matchers.calibration import can_decide, deciding, is_graded
from pairwright.matchers.loading import load
from pairwright.matchers.scoring import latency_of, score_with_progress
from pairwright.matchers.spec import Spec, parse_spec
from pairwright.tables.splits import SAMPLE_SIZE, Splits, sample_and_count

_MOST_FOR_A_THRESHOLD = 5000
# Addresses and prices are long, and say nothing of what a matcher does.
_UNSHOWN = ("name", "base_url", "price_in", "price_out", "currency", "cost")


@dataclass(frozen=True)
class SeedRun:
    seed: int
    scores: Scores
    threshold: float | None


@dataclass(frozen=True)
class SystemResult:
    name: str
    matcher: Matcher
    scores: Scores
    latency: float | None
    is_reference: bool = False
    """Its own answers are the test labels, so its figures mean nothing."""
    seeds: tuple[SeedRun, ...] = ()
    """Where it ran with several seeds. `matcher` and `scores` are then the first one's."""

    @property
    def runs(self) -> list[Scores]:
        return [each.scores for each in self.seeds] or [self.scores]

    @cached_property
    def reasons(self) -> list[str | None] | None:
        return self.scores.reasons


def with_deciding_dev(splits: Splits) -> Splits:
    """A dev set that is too small to decide counts as none."""
    if not splits.dev or deciding(list(splits.dev)):
        return splits
    return replace(splits, dev=(), unused=splits.dev)


def missing_baselines(
    kinds: Sequence[str], present: Sequence[Matcher], test: Sequence[Pair]
) -> list[Matcher]:
    """Lexical baselines cannot tell named classes apart, and a constant has no correlation with grades."""
    usable = ["majority"] if named_classes(test) else kinds
    if has_grades(test):
        usable = [kind for kind in usable if kind != "majority"]
    return [load(kind) for kind in usable if kind not in {matcher.spec.kind for matcher in present}]


def will_learn(matcher: Matcher, splits: Splits) -> bool:
    """A saved or fitted matcher is judged as it is."""
    return bool(splits.train) and not (matcher.folder or matcher.trained_on)


def prepare_system(matcher: Matcher, splits: Splits, run: Run, sample: Sequence[Pair] = ()) -> list[str]:
    """Raise now whatever would go wrong later. Returns notes for the report."""
    learns = will_learn(matcher, splits)
    return matcher.prepare(
        sample or sample_and_count(splits.test, SAMPLE_SIZE)[0],
        train=splits.train if learns else (),
        dev=splits.dev,
        test=splits.test,
        will_fit=learns and matcher.capabilities.trains,
        run=run,
    )


def evaluate(matcher: Matcher, splits: Splits, run: Run, name: str | None = None) -> SystemResult:
    if will_learn(matcher, splits) and matcher.capabilities.trains:
        log.info(f"Training {matcher.name} on {len(splits.train):,} pairs.")
        matcher.fit(splits.train, dev=splits.dev or None, run=run)
    scores = score_with_progress(matcher, splits.test, run, f"Scoring with {matcher.name}")
    if (tuning := tuning_pairs(matcher, splits)) and is_graded(scores.scores):
        _calibrate(matcher, tuning, run)
    result = result_of_system(matcher, splits.test, decide(matcher, scores), run, name)
    matcher.release()
    return result


def seed_of(matcher: Matcher) -> int | None:
    seed = matcher.options.model_dump().get("seed")
    return seed if isinstance(seed, int) else None


def depends_on_seed(matcher: Matcher, splits: Splits) -> bool:
    """Whether this comparison trains it, or draws its examples."""
    if seed_of(matcher) is None or matcher.folder or matcher.trained_on:
        return False
    draws_examples = isinstance(matcher, LlmMatcher) and matcher.shots > 0
    return draws_examples or (will_learn(matcher, splits) and matcher.capabilities.trains)


def with_further_seeds(matcher: Matcher, count: int, splits: Splits, run: Run) -> Iterator[Matcher]:
    """Prepared copies, made one at a time, since each may hold a model."""
    first = seed_of(matcher) or 0
    for seed in range(first + 1, first + count):
        copy = matcher.clone(seed=seed)
        prepare_system(copy, splits, run)
        yield copy


def evaluate_seeds(matcher: Matcher, count: int, splits: Splits, run: Run) -> SystemResult:
    def seed_run(result: SystemResult) -> SeedRun:
        own = result.matcher
        return SeedRun(seed_of(own) or 0, result.scores, None if own.classes else own.threshold)

    first = evaluate(matcher, splits, run)
    further = (evaluate(copy, splits, run) for copy in with_further_seeds(matcher, count, splits, run))
    return replace(first, seeds=(seed_run(first), *map(seed_run, further)))


def tuning_pairs(matcher: Matcher, splits: Splits) -> Sequence[Pair]:
    """Those that choose its threshold. Training pairs may, if it has not memorised them and is free."""
    if matcher.classes or matcher.calibrated:
        return []
    if (
        not can_decide(splits.dev)
        and will_learn(matcher, splits)
        and not matcher.capabilities.uses_prompts
        and not matcher.capabilities.costs_money
    ):
        return sample_and_count(splits.train, _MOST_FOR_A_THRESHOLD)[0]
    return splits.dev


def _calibrate(matcher: Matcher, pairs: Sequence[Pair], run: Run) -> None:
    """Money may be spent by now, so a matcher that cannot answer dev keeps its default threshold."""
    scores = score_with_progress(matcher, pairs, run, f"Calibrating {matcher.name}")
    try:
        if scores.answered.all() or not run.stop:
            matcher.calibrate(pairs, scores=scores)
    except InputError as error:
        log.warning(str(error))


def result_of_system(
    matcher: Matcher, test: Sequence[Pair], scores: Scores, run: Run, name: str | None = None
) -> SystemResult:
    answered = [pair for pair, ok in zip(test, scores.answered, strict=True) if ok]
    return SystemResult(name or matcher.name, matcher, scores, latency_of(matcher, answered, run))


def display_names(results: Sequence[SystemResult]) -> list[str]:
    """Each its `name=`, or else the shortest name that no other has."""
    specs = [parse_spec(result.matcher.name) for result in results]
    choices = [_possible_names(result, spec, specs) for result, spec in zip(results, specs, strict=True)]
    names = [each[0] for each in choices]
    for step in (1, 2, 3):
        counts = Counter(names)
        names = [
            each[min(step, len(each) - 1)] if counts[name] > 1 else name
            for name, each in zip(names, choices, strict=True)
        ]
    counts = Counter(names)
    return [
        message("report.numbered", name=each[0], number=number) if counts[name] > 1 else name
        for number, (name, each) in enumerate(zip(names, choices, strict=True), 1)
    ]


def _possible_names(result: SystemResult, spec: Spec, everyone: Sequence[Spec]) -> list[str]:
    """From the shortest to the longest."""
    matcher = result.matcher
    if result.name != matcher.name:
        return [*filter(None, [matcher.options.name]), result.name]
    if "name" in spec.options:
        return [spec.short_name]
    if matcher.folder:
        parts = PurePath(matcher.folder).parts or (".",)
        short, longer = matcher.options.name or parts[-1], "/".join(parts[-2:])
    else:
        short = longer = f"{spec.kind}:{spec.short_name}" if spec.model else spec.kind
        if spec.kind == "column":
            short = longer = message("report.column", name=spec.model)
        elif matcher.capabilities.uses_prompts and not matcher.capabilities.trains:
            short = spec.short_name  # An LLM is known by its model, whoever serves it.
    twins = [other for other in everyone if other.head == spec.head]
    differing = [
        f"{key}={PurePath(value).name or value}"
        for key, value in spec.options.items()
        if key not in _UNSHOWN and any(other.options.get(key) != value for other in twins)
    ]
    if matcher.spec.kind == "served" and len(twins) > 1:  # Its address is not shown.
        differing.insert(0, "served")
    if not differing:
        return [short] if len(twins) > 1 else [short, longer]
    return [
        short,
        *(
            message("report.with_options", name=name, options=", ".join(differing))
            for name in (short, longer)
        ),
    ]


def without_specs(text: str, names: Mapping[str, str]) -> str:
    """A note from elsewhere may hold a matcher's whole spec."""
    for spec in sorted(names, key=len, reverse=True):
        if "=" in spec:
            text = text.replace(spec, names[spec])
    return text
