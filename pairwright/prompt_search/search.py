"""Prompt search: successive halving over the templates, then over the examples for the best template."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np

from pairwright.core.errors import InputError
from pairwright.core.messages import message
from pairwright.core.metrics import rank_losses
from pairwright.core.pair import Pair, has_grades, texts_of
from pairwright.core.progress import log
from pairwright.core.records import fields_of
from pairwright.core.run import Run
from pairwright.core.scores import Floats, Scores, concatenate
from pairwright.core.text import language_of
from pairwright.core.usage import Usage
from pairwright.llm_match.matcher import LlmMatcher
from pairwright.matchers.base import decide
from pairwright.matchers.calibration import can_decide
from pairwright.matchers.dry_run import Workload, end_dry_run
from pairwright.matchers.scoring import score_with_progress
from pairwright.matchers.tally import check_answered
from pairwright.prompts.template import built_in_names, find_templates
from pairwright.tables.splits import hold_out

_FEWEST_PAIRS = 60
_HELD_OUT_SHARE = 1 / 3
_EXAMPLES_SHARE = 0.2
_MOST_EXAMPLES = 200
_USUAL_SHOTS = (2, 6)
_FIRST_SLICE = 32
_CLEARLY_BEHIND = 1.645  # Standard errors: a one-sided test at 5%.
_FAILED_GRADE = 2.0  # The mean loss of a reversed order.


@dataclass(eq=False)
class PromptCandidate:
    name: str
    matcher: LlmMatcher
    _parts: list[Scores] = field(default_factory=list)

    @property
    def seen(self) -> int:
        return sum(map(len, self._parts))

    @property
    def scores(self) -> Scores:
        return decide(self.matcher, concatenate(self._parts))

    def advance(self, pairs: Sequence[Pair], run: Run) -> None:
        """Answer those of `pairs` that are new, and calibrate on them all.

        The winner is used calibrated, so a prompt that only leans to one answer must not lose for that.
        """
        if self.seen >= len(pairs):
            return
        self._parts.append(score_with_progress(self.matcher, pairs[self.seen :], run, self.name))
        run.raise_if_stopped()
        scores = self.scores
        answered = [pair for pair, ok in zip(pairs, scores.answered, strict=True) if ok]
        if can_decide(answered) and not self.matcher.classes:
            self.matcher.calibrate(pairs, scores=scores)

    def losses(self, pairs: Sequence[Pair]) -> Floats:
        return _losses(self.scores, pairs)


def _losses(scores: Scores, pairs: Sequence[Pair]) -> Floats:
    """The squared shortfall of the right answer's probability. A failed pair counts as wholly wrong.

    It tells variants apart on fewer pairs than right-or-wrong does, and equals it for bare answers.
    With graded labels, it is the pair's share of 1 less Spearman's correlation.
    """
    count = min(len(pairs), len(scores))
    if has_grades(pairs):
        grades, answered = np.array([pair.label for pair in pairs[:count]]), scores.answered[:count]
        found = np.full(count, _FAILED_GRADE)
        if answered.any():
            found[answered] = rank_losses(grades[answered], scores.scores[:count][answered])
        return found
    table = scores.probabilities
    if table is None:  # A grade that is not calibrated stands in for a probability.
        table = np.stack([1 - scores.scores, scores.scores], axis=1)
    right = [scores.classes.index(pair.hard_label or 0) for pair in pairs[:count]]
    return (1 - np.nan_to_num(table[np.arange(count), right])) ** 2


def _successive_halving(
    candidates: Sequence[PromptCandidate], pairs: Sequence[Pair], run: Run
) -> PromptCandidate:
    """Variants answer ever longer slices of the same pairs, and those clearly behind the leader stop.

    Returns the winner, which has answered every pair. Of equals, the earlier wins.
    """
    running, size = list(candidates), _FIRST_SLICE
    while True:
        part = pairs[:size] if len(running) > 1 else pairs
        for candidate in running:
            candidate.advance(part, run)
        # One that has run before is judged under its present calibration, which has seen more pairs.
        loss = {candidate: candidate.losses(part) for candidate in running}
        leader = min(running, key=lambda candidate: loss[candidate].mean())
        if len(part) == len(pairs):
            return leader
        running = [each for each in running if not _is_clearly_behind(loss[each] - loss[leader])]
        log.info(
            f"After {len(part):,} pairs, {len(running)} of {len(candidates)} go on. Ahead: {leader.name}."
        )
        size *= 2


def _is_clearly_behind(excess: Floats) -> bool:
    return bool(excess.mean() > _CLEARLY_BEHIND * excess.std(ddof=1) / np.sqrt(len(excess)))


@dataclass(frozen=True)
class TuningResult:
    dev_name: str
    candidates: list[PromptCandidate]
    """The untuned prompt comes first."""
    best: PromptCandidate
    tuning: list[Pair]
    held_out: list[Pair]
    examples: int
    on_held_out: dict[str, Scores]
    """Under `untuned`, `calibrated` and `tuned`."""
    calls_per_pair: float
    usage: Usage


def tune(
    given: LlmMatcher,
    dev: Sequence[Pair],
    dev_name: str,
    prompts: Sequence[str] | None,
    shots: Sequence[int] | None,
    run: Run,
) -> TuningResult:
    given.withhold(dev)
    bank, tuning, held_out = _split(given, dev, dev_name)
    counts = sorted(set(shots)) if shots else [count for count in _USUAL_SHOTS if count <= len(bank)]
    if not all(0 <= count <= len(bank) for count in counts):
        raise InputError(f"--shots must lie between 0 and the {len(bank):,} pairs that serve as examples.")
    given.prepare(dev, train=bank, dev=[*tuning, *held_out], run=run)
    untuned = PromptCandidate(message("notes.untuned"), given.variant(given.examples))
    candidates = [untuned, *_other_templates(given, prompts, dev, run)]
    log.info(
        f"Tuning on {len(tuning):,} pairs. {len(held_out):,} are held out; {len(bank):,} serve as examples."
    )
    end_dry_run(
        run,
        lambda: _workload(candidates, bank, counts, tuning, held_out),
        "This is about the most that it may take: a variant that falls clearly behind is dropped early.",
    )

    untuned.advance(tuning, run)  # Every other variant is compared with it.
    best, usage = _successive_halving(candidates, tuning, run), Usage()
    if any(counts):
        on_bank = score_with_progress(best.matcher, bank, run, "Finding the examples that it gets wrong")
        run.raise_if_stopped()
        errors = _losses(on_bank, bank)
        with_examples = list(_example_choices(best.name, best.matcher, bank, errors, counts))
        best = _successive_halving([best, *with_examples], tuning, run)
        candidates, usage = candidates + with_examples, on_bank.usage
    if not _is_clearly_behind(untuned.losses(tuning) - best.losses(tuning)):
        best = untuned
    check_answered(given, best.scores)

    calibrated = score_with_progress(untuned.matcher, held_out, run, "Testing the untuned prompt")
    tuned = calibrated
    if best is not untuned:
        tuned = score_with_progress(best.matcher, held_out, run, "Testing the tuned prompt")
        usage += tuned.usage
    run.raise_if_stopped()
    return TuningResult(
        dev_name=dev_name,
        candidates=candidates,
        best=best,
        tuning=tuning,
        held_out=held_out,
        examples=len(bank),
        on_held_out={"untuned": decide(given, calibrated), "calibrated": calibrated, "tuned": tuned},
        calls_per_pair=given.calls_per_pair,
        usage=sum((candidate.scores.usage for candidate in candidates), usage + calibrated.usage),
    )


def _workload(
    templates: Sequence[PromptCandidate],
    bank: list[Pair],
    counts: Sequence[int],
    tuning: list[Pair],
    held_out: list[Pair],
) -> Workload:
    """As if no variant were dropped, and the one with the longest prompt won."""
    untuned = templates[0].matcher
    variants = [*templates[1:], *_example_choices("", untuned, bank, np.zeros(len(bank)), counts)]
    yield untuned, [*tuning, *held_out, *(bank if any(counts) else [])]
    for variant in variants:
        yield variant.matcher, [*tuning, *(held_out if variant is variants[-1] else [])]


def _split(given: LlmMatcher, dev: Sequence[Pair], name: str) -> tuple[list[Pair], list[Pair], list[Pair]]:
    """Examples, pairs to tune on, and pairs held out. A spec's own examples spare some of dev."""
    if len(dev) < _FEWEST_PAIRS:
        raise InputError(f"{name} has {len(dev)} pairs. Tuning needs at least {_FEWEST_PAIRS}.")
    tuning, held_out = hold_out(dev, _HELD_OUT_SHARE)
    bank = given.examples
    if not bank:
        tuning, bank = hold_out(tuning, min(_EXAMPLES_SHARE, _MOST_EXAMPLES / len(tuning)))
    if any(len({pair.hard_label for pair in part}) < 2 for part in (bank, tuning, held_out)):
        raise InputError(f"{name} has too few pairs of one class to tune on some and test on others.")
    return bank, random.Random(0).sample(tuning, len(tuning)), held_out


def _other_templates(
    given: LlmMatcher, named: Sequence[str] | None, dev: Sequence[Pair], run: Run
) -> Iterator[PromptCandidate]:
    """By default, the built-in templates of the texts' language, and the spec's own in English."""
    language = language_of(texts_of(dev))
    own = {template.name for template in given.templates if template.language == "en"}
    usual = [name for name in built_in_names() if name.endswith(language) or name in own]
    if not fields_of(dev):  # That template asks about records.
        usual = [name for name in usual if not name.startswith("same_entity") or name in own]
    if not has_grades(dev):
        usual = [name for name in usual if not name.startswith("similarity") or name in own]
    in_use = given.prompt.template_for(dev[0]).source
    for name in dict.fromkeys(named or usual):
        templates = find_templates(name)
        if not named and templates[0].source == in_use and not given.shots:
            continue
        variant = given.variant([], prompt=name, shots=0)
        try:
            variant.prepare(dev, dev=dev, run=run)
        except InputError:
            if named:
                raise
            continue  # A built-in template for other labels, or in a language that the model lacks.
        yield PromptCandidate(name, variant)


def _example_choices(
    name: str, base: LlmMatcher, bank: list[Pair], errors: Floats, counts: Sequence[int]
) -> Iterator[PromptCandidate]:
    by_label: dict[object, list[Pair]] = defaultdict(list)
    for index in np.argsort(-errors, kind="stable"):
        by_label[bank[index].hard_label].append(bank[index])
    most_wrong = [pair for turn in zip_longest(*by_label.values()) for pair in turn if pair]
    for count in filter(None, counts):
        choices = {
            "notes.fixed_examples": (bank, "fixed"),
            "notes.nearest_examples": (bank, "nearest"),
            "notes.wrong_examples": (most_wrong[:count], "fixed"),
        }
        for key, (examples, pick) in choices.items():
            if pick == "fixed" or not base.shares_prompts:
                yield PromptCandidate(
                    message(key, name=name, count=count), base.variant(examples, shots=count, pick=pick)
                )
