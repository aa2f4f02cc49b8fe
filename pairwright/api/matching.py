"""One pair."""

from typing import Any

from pairwright.core.checks import blank_error
from pairwright.core.errors import InputError
from pairwright.core.matchers.dry_run import end_dry_run
from pairwright.core.matchers.loading import MatcherLike, as_matcher
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.runs.run import Run
from pairwright.core.usage import spending
from pairwright.data.reader import clean_text
from pairwright.data.results import ResultLayout
from pairwright.llm_match.matcher import LlmMatcher


def match(
    matcher: MatcherLike, text_a: str, text_b: str, *, budget: float | None = None, explain: bool = False
) -> dict[str, Any]:
    """What `label` would add to this pair's row: `score`, `predicted`, `error` and the matcher's extras."""
    judge, pair = as_matcher(matcher), _pair(text_a, text_b)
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


def render_prompt(matcher: MatcherLike, text_a: str, text_b: str) -> list[str]:
    """Exactly what an LLM matcher sends about this pair: one prompt, or two with `swap=true`."""
    judge = as_matcher(matcher)
    if not isinstance(judge, LlmMatcher):
        raise InputError(f"{judge.name} is no LLM, so it has no prompt.")
    return judge.render(_pair(text_a, text_b))


def _pair(text_a: str, text_b: str) -> Pair:
    pair = Pair(clean_text(text_a), clean_text(text_b))
    if fault := blank_error(pair):
        raise InputError(f"Cannot match: {fault}.")
    return pair
