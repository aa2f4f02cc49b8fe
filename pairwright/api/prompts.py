"""The built-in prompts, trying one's own, and the search for the best one."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pairwright.api.command import Outputs, command
from pairwright.core.errors import InputError, check_positive
from pairwright.core.messages import check_language
from pairwright.core.metrics import DecisionMetric
from pairwright.core.records import fields_of
from pairwright.core.run import Run, is_dry_run
from pairwright.core.text import Language
from pairwright.eval.comparison import check_metric
from pairwright.eval.pages import PREDICTIONS
from pairwright.llm_match.matcher import LlmMatcher
from pairwright.matchers.base import write_card
from pairwright.matchers.loading import MatcherLike, as_matcher
from pairwright.matchers.manifest import MANIFEST, TrainingRecord, holds_file
from pairwright.matchers.sides import with_fields_of
from pairwright.matchers.spec import parse_spec
from pairwright.prompt_search.critic import Critic
from pairwright.prompt_search.report import tuning_report, write_tuning_report
from pairwright.prompt_search.search import tune
from pairwright.prompt_search.trials import Dev, PromptFile, Trials
from pairwright.prompt_search.trying import Turn
from pairwright.prompt_search.versions import TRIALS
from pairwright.prompts.template import Template, built_in_names, find_templates
from pairwright.storage.outputs import remove_written, replacing_folder
from pairwright.tables.columns import Columns
from pairwright.tables.queries import holds_queries
from pairwright.tables.reader import PairFile, Source, display_name, named


def list_prompts() -> dict[str, str]:
    """Each built-in template's name, with the question that it asks."""
    return {name: find_templates(name)[0].about for name in built_in_names()}


def show_prompt(name: str) -> dict[str, str]:
    """The source of each template that `prompt=NAME` would use."""
    return {template.name: template.source for template in find_templates(name)}


@command(output=Outputs.matcher)
def try_prompt(
    matcher: MatcherLike,
    dev: Source,
    *,
    prompt: str | os.PathLike[str],
    output: str | os.PathLike[str],
    held_out: bool = False,
    restore: int | None = None,
    page: bool = False,
    port: int = 8002,
    catalogue: Source | None = None,
    retriever: MatcherLike | None = None,
    budget: float | None = None,
    metric: DecisionMetric | None = None,
    columns: Columns | None = None,
    language: Language | None = None,
) -> dict[str, Any]:
    """Ask an LLM about `dev` with the template `prompt`, add that version to `output`, and return the report.

    `held_out` also tests it on the third of `dev` that is otherwise unseen. `restore` first writes an earlier
    version back into `prompt`. With `page`, it serves the workbench until interrupted, and returns the last
    report, which is empty if nothing was run.
    """
    check_metric(metric)
    check_language(language)
    if page and held_out:
        raise InputError("--held-out does not go with --page, which has a button for it.")
    llm = _llm(matcher)
    trials = Trials(Path(output), _read_dev(dev, llm, catalogue, retriever, columns), metric, language)
    file = PromptFile(os.fspath(prompt), trials.dev)
    if restore is not None:
        trials.restore(restore, file)
    with Run(budget=budget) as run:
        if page and not is_dry_run():
            from pairwright.annotate.workbench.session import serve_workbench

            return serve_workbench(trials, llm, file, run, port)
        return Turn(trials, llm, Template(file.name, file.source), run, held_out=held_out).take()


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
    rewrite: int | None = None,
    critic: MatcherLike | None = None,
    budget: float | None = None,
    metric: DecisionMetric | None = None,
    columns: Columns | None = None,
    language: Language | None = None,
) -> dict[str, Any]:
    """Save the best variant of an LLM matcher's prompt in `output`, with a report, and return the report.

    With a `catalogue`, `dev` may hold labelled queries, which are paired with its nearest entries.
    With `rewrite`, the LLM `critic` writes up to that many new wordings. By default it is `matcher` itself.
    A folder of `try_prompt` brings its corrected labels, its examples and its held-out pairs.
    """
    check_metric(metric)
    check_language(language)
    if rewrite is not None:
        check_positive("--rewrite", rewrite)
    elif critic is not None:
        raise InputError("--critic needs --rewrite N, the number of wordings to try.")
    untuned = _llm(matcher)
    writer = Critic(untuned if critic is None else _llm(critic), rewrite) if rewrite else None
    given = _read_dev(dev, untuned, catalogue, retriever, columns)
    pairs, split = given.pairs, None
    if holds_file(folder := Path(parse_spec(untuned.name).head), TRIALS):
        trials = Trials(folder, given, metric, language)
        split = list(trials.shown.values()), list(trials.held_out.values())
        pairs = [*split[0], *split[1]]
    with Run(budget=budget) as run:
        result = tune(untuned, pairs, split, given.name, prompts, shots, writer, run)
    report = tuning_report(result, metric, language)
    result.best.matcher.training = TrainingRecord.of_fields(fields_of(given.pairs)) | TrainingRecord(
        tuned_on_pairs=len(result.tuning), variant=result.best.name
    )
    with replacing_folder(Path(output), MANIFEST) as draft:
        result.best.matcher.save(draft)
        for kept in (each for each in result.rewrites if each.candidate is result.best):
            (draft / "prompt.jinja").write_text(kept.template.source, encoding="utf-8")
        write_tuning_report(draft, report)
        write_card(result.best.matcher, draft)
    remove_written(Path(output, PREDICTIONS))  # Those of a comparison whose report is now replaced.
    return report


def _llm(given: MatcherLike) -> LlmMatcher:
    if not isinstance(matcher := as_matcher(given), LlmMatcher):
        raise InputError(f"{matcher.name} is no LLM, so it has no prompt.")
    return matcher


def _read_dev(
    dev: Source,
    llm: LlmMatcher,
    catalogue: Source | None,
    retriever: MatcherLike | None,
    columns: Columns | None,
) -> Dev:
    if not holds_queries(dev := named(dev), columns, prefer_pairs=catalogue is None):
        file = PairFile(dev, with_fields_of(columns, llm))
        return Dev(display_name(dev), file.labelled(), file.roles.label)
    if catalogue is None:
        raise InputError(f"{display_name(dev)} holds labelled queries. Name their FAQ with --catalogue.")
    from pairwright.faq.mining import pairs_of_files

    return Dev(display_name(dev), pairs_of_files(dev, named(catalogue, "catalogue"), retriever, columns))
