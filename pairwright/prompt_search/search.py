"""Prompt search: successive halving over the templates, then over the examples, and then any rewriting."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np

from pairwright.core.errors import InputError
from pairwright.core.messages import message
from pairwright.core.pair import Pair, has_grades, texts_of
from pairwright.core.progress import log
from pairwright.core.records import fields_of
from pairwright.core.run import Run
from pairwright.core.scores import Floats, Scores
from pairwright.core.text import language_of
from pairwright.core.usage import Usage
from pairwright.llm_match.matcher import LlmMatcher
from pairwright.matchers.base import decide
from pairwright.matchers.dry_run import Workload, end_dry_run
from pairwright.matchers.scoring import score_with_progress
from pairwright.matchers.tally import check_answered
from pairwright.prompt_search.candidate import PromptCandidate, are_right, is_clearly_behind, pair_losses
from pairwright.prompt_search.critic import Critic
from pairwright.prompt_search.rewriting import Rewrite, Rewriting
from pairwright.prompt_search.versions import HELD_OUT_SHARE
from pairwright.prompts.template import built_in_names, find_templates
from pairwright.tables.splits import hold_out

Split = tuple[list[Pair], list[Pair]]
"""The pairs to tune on, and those that are held out."""

_FEWEST_PAIRS = 60
_EXAMPLES_SHARE = 0.2
_MOST_EXAMPLES = 200
_USUAL_SHOTS = (2, 6)
_FIRST_SLICE = 32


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
        running = [each for each in running if not is_clearly_behind(loss[each] - loss[leader])]
        log.info(
            f"After {len(part):,} pairs, {len(running)} of {len(candidates)} go on. Ahead: {leader.name}."
        )
        size *= 2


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
    """Under `untuned`, `calibrated` and `tuned`, and `rewritten` for a best rewrite that is not kept."""
    calls_per_pair: float
    usage: Usage
    critic: Critic | None = None
    rewrites: Sequence[Rewrite] = ()


def tune(
    given: LlmMatcher,
    dev: Sequence[Pair],
    split: Split | None,
    dev_name: str,
    prompts: Sequence[str] | None,
    shots: Sequence[int] | None,
    critic: Critic | None,
    run: Run,
) -> TuningResult:
    """With a `critic`, it tries only the templates and the numbers of examples that are named."""
    given.withhold(dev)
    bank, tuning, held_out = _split(
        given, dev, split, dev_name, needs_bank=bool(shots or given.shots or not critic)
    )
    usual = [] if critic else [count for count in _USUAL_SHOTS if count <= len(bank)]
    counts = sorted(set(shots)) if shots else usual
    if not all(0 <= count <= len(bank) for count in counts):
        raise InputError(f"--shots must lie between 0 and the {len(bank):,} pairs that serve as examples.")
    given.prepare(dev, train=bank, dev=[*tuning, *held_out], run=run)
    untuned = PromptCandidate(message("notes.untuned"), given.variant(given.examples))
    candidates = [untuned, *(_other_templates(given, prompts, dev, run) if prompts or not critic else ())]
    if critic:
        critic.llm.check((), run)
    log.info(
        f"Tuning on {len(tuning):,} pairs. {len(held_out):,} are held out; {len(bank):,} serve as examples."
    )
    end_dry_run(
        run,
        lambda: _workload(candidates, bank, counts, tuning, held_out, critic),
        "This is about the most that it may take: a variant that falls clearly behind is dropped early.",
    )

    untuned.advance(tuning, run)  # Every other variant is compared with it.
    best, usage = _successive_halving(candidates, tuning, run), Usage()
    if any(counts):
        on_bank = score_with_progress(best.matcher, bank, run, "Finding the examples that it gets wrong")
        run.raise_if_stopped()
        errors = pair_losses(on_bank, bank)
        with_examples = list(_example_choices(best.name, best.matcher, bank, errors, counts))
        best = _successive_halving([best, *with_examples], tuning, run)
        candidates, usage = candidates + with_examples, on_bank.usage
    if not is_clearly_behind(untuned.losses(tuning) - best.losses(tuning)):
        best = untuned
    check_answered(given, best.scores)

    calibrated = score_with_progress(untuned.matcher, held_out, run, "Testing the untuned prompt")
    tuned = calibrated
    if best is not untuned:
        tuned = score_with_progress(best.matcher, held_out, run, "Testing the tuned prompt")
        usage += tuned.usage
    run.raise_if_stopped()
    result = TuningResult(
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
    return _rewritten(result, critic, run) if critic else result


def _rewritten(result: TuningResult, critic: Critic, run: Run) -> TuningResult:
    """A rewrite has read its mistakes among the tuning pairs, so the held-out pairs must prefer it too."""
    base, tuning, held_out = result.best, result.tuning, result.held_out
    rewriting = Rewriting(base, tuning, critic, run)
    finished = rewriting.search()
    result = replace(
        result, critic=critic, rewrites=rewriting.rewrites, candidates=[*result.candidates, *finished],
        usage=sum((each.scores.usage for each in finished), result.usage + rewriting.usage),
    )  # fmt: skip
    if (best := min([base, *finished], key=lambda each: each.losses(tuning).mean())) is base:
        return result
    before, after = (
        result.on_held_out["tuned"],
        score_with_progress(best.matcher, held_out, run, "Testing it"),
    )
    run.raise_if_stopped()
    is_kept = (
        is_clearly_behind(base.losses(tuning) - best.losses(tuning))
        and is_clearly_behind(pair_losses(before, held_out) - pair_losses(after, held_out))
        and (has_grades(held_out) or are_right(after, held_out).sum() >= are_right(before, held_out).sum())
    )
    return replace(
        result, best=best if is_kept else base, usage=result.usage + after.usage,
        on_held_out=result.on_held_out | {"tuned" if is_kept else "rewritten": after},
    )  # fmt: skip


def _workload(
    templates: Sequence[PromptCandidate],
    bank: list[Pair],
    counts: Sequence[int],
    tuning: list[Pair],
    held_out: list[Pair],
    critic: Critic | None,
) -> Workload:
    """As if no variant were dropped, and the one with the longest prompt won."""
    untuned = templates[0].matcher
    variants = [*templates[1:], *_example_choices("", untuned, bank, np.zeros(len(bank)), counts)]
    yield untuned, [*tuning, *held_out, *(bank if any(counts) else [])]
    for variant in variants:
        yield variant.matcher, [*tuning, *(held_out if variant is variants[-1] else [])]
    if critic:
        yield from critic.workload([*templates, *variants][-1].matcher, tuning, held_out)


def _split(
    given: LlmMatcher, dev: Sequence[Pair], split: Split | None, name: str, *, needs_bank: bool
) -> tuple[list[Pair], list[Pair], list[Pair]]:
    """Examples, pairs to tune on, and pairs held out. A spec's own examples spare some of dev."""
    if len(dev) < _FEWEST_PAIRS:
        raise InputError(f"{name} has {len(dev)} pairs. Tuning needs at least {_FEWEST_PAIRS}.")
    tuning, held_out = split or hold_out(dev, HELD_OUT_SHARE)
    bank = given.examples
    if from_dev := needs_bank and not bank:
        tuning, bank = hold_out(tuning, min(_EXAMPLES_SHARE, _MOST_EXAMPLES / len(tuning)))
    parts = [tuning, held_out, bank] if from_dev else [tuning, held_out]
    if any(len({pair.hard_label for pair in part}) < 2 for part in parts):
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
