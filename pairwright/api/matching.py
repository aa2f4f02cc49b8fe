"""One pair."""

from collections.abc import Sequence
from typing import Any

from pairwright.core.checks import blank_error
from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.usage import spending
from pairwright.llm_match.matcher import LlmMatcher
from pairwright.matchers.base import Matcher
from pairwright.matchers.dry_run import end_dry_run
from pairwright.matchers.labelling import ResultLayout
from pairwright.matchers.loading import MatcherLike, as_matcher
from pairwright.matchers.sides import Side, fields_for, read_pair


def match(
    matcher: MatcherLike,
    text_a: Side,
    text_b: Side,
    *,
    budget: float | None = None,
    fields: Sequence[str] | None = None,
    explain: bool = False,
) -> dict[str, Any]:
    """What `label` would add to this pair's row: `score`, `predicted`, `error` and the matcher's extras.

    A record has `fields`; by default those that the matcher was trained on, or else all its keys.
    """
    pair = _pair(judge := as_matcher(matcher), text_a, text_b, fields)
    layout = ResultLayout([], judge, explain=explain)
    with Run(budget=budget) as run:
        end_dry_run(run, lambda: [(judge, [pair])])
        scores = judge.score([pair], run=run)
        run.raise_if_stopped()
    if not (judge.calibrated or judge.classes or judge.capabilities.uses_prompts):
        log.info(
            f"{judge.name} was never calibrated, so it used the default threshold of {judge.threshold:g}."
        )
    if judge.capabilities.costs_money and (spent := spending(scores.usage)):
        log.info(spent)
    return next(layout.rows([pair], scores))


def render_prompt(
    matcher: MatcherLike, text_a: Side, text_b: Side, *, fields: Sequence[str] | None = None
) -> list[str]:
    """Exactly what an LLM matcher sends about this pair: one prompt, or two with `swap=true`."""
    judge = as_matcher(matcher)
    if not isinstance(judge, LlmMatcher):
        raise InputError(f"{judge.name} is no LLM, so it has no prompt.")
    return judge.render(_pair(judge, text_a, text_b, fields))


def _pair(judge: Matcher, a: Side, b: Side, fields: Sequence[str] | None) -> Pair:
    pair = read_pair(a, b, fields_for(judge, fields))
    if fault := blank_error(pair) or judge.training.record_errors([pair])[0]:
        raise InputError(f"Cannot match: {fault}.")
    if isinstance(judge, LlmMatcher):
        judge.read_examples_like([pair])
    return pair
