"""The built-in prompts, and the search for the best one."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pairwright.api.command import Outputs, command
from pairwright.core.errors import InputError
from pairwright.core.messages import check_language
from pairwright.core.metrics import DecisionMetric
from pairwright.core.records import fields_of
from pairwright.core.run import Run
from pairwright.core.text import Language
from pairwright.eval.comparison import check_metric
from pairwright.eval.pages import PREDICTIONS
from pairwright.llm_match.matcher import LlmMatcher
from pairwright.matchers.loading import MatcherLike, as_matcher
from pairwright.matchers.manifest import MANIFEST, TrainingRecord
from pairwright.matchers.sides import with_fields_of
from pairwright.prompt_search.report import tuning_report, write_tuning_report
from pairwright.prompt_search.search import tune
from pairwright.prompts.template import built_in_names, find_templates
from pairwright.storage.outputs import remove_written, replacing_folder
from pairwright.tables.columns import Columns
from pairwright.tables.queries import holds_queries
from pairwright.tables.reader import Source, display_name, named, read_labelled


def list_prompts() -> dict[str, str]:
    """Each built-in template's name, with the question that it asks."""
    return {name: find_templates(name)[0].about for name in built_in_names()}


def show_prompt(name: str) -> dict[str, str]:
    """The source of each template that `prompt=NAME` would use."""
    return {template.name: template.source for template in find_templates(name)}


@command(output=partial(Outputs.matcher, may_replace=["matcher"]))
def tune_prompt(
    matcher: MatcherLike,
    dev: Source,
    *,
    output: str | os.PathLike[str],
    catalogue: Source | None = None,
    retriever: MatcherLike | None = None,
    prompts: Sequence[str] | None = None,
    shots: Sequence[int] | None = None,
    budget: float | None = None,
    metric: DecisionMetric | None = None,
    columns: Columns | None = None,
    language: Language | None = None,
) -> dict[str, Any]:
    """Save the best variant of an LLM matcher's prompt in `output`, with a report, and return the report.

    With a `catalogue`, `dev` may hold labelled queries, which are paired with its nearest entries.
    """
    from pairwright.faq.mining import pairs_of_files

    check_metric(metric)
    check_language(language)
    untuned = as_matcher(matcher)
    if not isinstance(untuned, LlmMatcher):
        raise InputError(f"{untuned.name} is no LLM, so it has no prompt to tune.")
    if not holds_queries(dev := named(dev), columns, prefer_pairs=catalogue is None):
        pairs = read_labelled(dev, with_fields_of(columns, untuned), main=True)
    elif catalogue is None:
        raise InputError(f"{display_name(dev)} holds labelled queries. Name their FAQ with --catalogue.")
    else:
        pairs = pairs_of_files(dev, named(catalogue, "catalogue"), retriever, columns)
    with Run(budget=budget) as run:
        result = tune(untuned, pairs, display_name(dev), prompts, shots, run)
    report = tuning_report(result, metric, language)
    result.best.matcher.training = TrainingRecord.of_fields(fields_of(pairs)) | TrainingRecord(
        tuned_on_pairs=len(result.tuning), variant=result.best.name
    )
    with replacing_folder(Path(output), MANIFEST) as draft:
        result.best.matcher.save(draft)
        write_tuning_report(draft, report)
    remove_written(Path(output, PREDICTIONS))  # Those of a comparison whose report is now replaced.
    return report
