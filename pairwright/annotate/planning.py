"""Which items a folder gets. A rerun keeps those that it has, and may add more."""

from pathlib import Path

import numpy as np

from pairwright.annotate import gold
from pairwright.annotate.flags import Request, asks_nothing_new, flags_of
from pairwright.annotate.sources.items import Candidates
from pairwright.annotate.sources.pairs import add_answers, read_pairs, score_items
from pairwright.annotate.sources.queries import Catalogue, queries_to_label
from pairwright.annotate.task import Filled, Item, Sample, Task, item_and_annotator
from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.scores import Scores
from pairwright.matchers.base import Matcher
from pairwright.matchers.dry_run import end_dry_run
from pairwright.matchers.loading import load
from pairwright.matchers.sides import with_fields_of
from pairwright.search.index import Index

_GOLD_SIZE, _REVIEW_SIZE = 400, 1000
_RARE = 0.15
"""The share of predicted matches under which a sample is stratified."""
_UNRELATED = 0.1


def plan(
    request: Request, earlier: Task | None, kept: list[Item], folder: Path, run: Run
) -> tuple[Task, list[Item], Filled | None]:
    """The task, its items in the order of asking, and the labels that the file holds already."""
    if earlier and asks_nothing_new(request, earlier):
        end_dry_run(run, list)
        flags = earlier.flags and earlier.flags.model_copy(update={"overlap": request.overlap})
        return earlier.model_copy(update={"flags": flags}), kept, None
    matcher, catalogue = request.matcher if isinstance(request.matcher, Matcher) else None, None
    if request.catalogue is not None or isinstance(request.matcher, Index):
        catalogue = Catalogue(request.catalogue, request.matcher, request.columns)
        found = queries_to_label(request.source, request.columns, request.purpose, catalogue)
    else:
        found = read_pairs(
            request.source, with_fields_of(request.columns, *filter(None, [matcher])), request.purpose
        )
    task = found.task
    if request.stratify and (task.purpose, task.kind) != ("gold", "pairs"):
        raise InputError("--stratify is for a gold set of pairs.")
    if earlier and (earlier.purpose, earlier.kind) != (task.purpose, task.kind):
        what = "a gold set" if earlier.purpose == "gold" else "a review"
        raise InputError(f"{folder} holds {what} of {earlier.kind}, from {earlier.name}. Name a new folder.")

    # Version 1 did not store --sample, and an import must not grow its review to the default size.
    is_size_unknown = bool(earlier and not earlier.flags and request.imports and not request.sample)
    task.flags = None if is_size_unknown else flags_of(request, earlier)
    if task.purpose == "gold":
        items = _gold_items(request, found, earlier, kept, matcher, run)
    else:
        if catalogue and not found.is_scored:
            catalogue.add_answers(found.items, run)
        elif not found.is_scored:
            add_answers(found, matcher, run)
        size = len(kept) if is_size_unknown else request.sample or _REVIEW_SIZE
        items = _review_items(found, size, earlier, kept)
    if catalogue:
        task.suggested_by = catalogue.digest
        is_same = earlier is not None and earlier.suggested_by == catalogue.digest
        known = {(item.id, item.answer): item.suggestions for item in kept if is_same}
        for item in items:
            item.suggestions = known.get((item.id, item.answer), [])
        catalogue.suggest([item for item in items if (item.id, item.answer) not in known], run)
    end_dry_run(run, list)
    return task, items, found.labels


def _gold_items(
    request: Request,
    found: Candidates,
    earlier: Task | None,
    kept: list[Item],
    matcher: Matcher | None,
    run: Run,
) -> list[Item]:
    task, size = found.task, max(request.sample or len(kept) or _GOLD_SIZE, len(kept))
    items = {item.id: item for item in found.items}
    if earlier and (sample := earlier.sample):
        # A query may have moved into the catalogue since, so a few are allowed to be missing.
        if 2 * sum(item.id in items for item in kept) <= len(kept):
            raise InputError(
                f"The output folder holds a sample of another file, {earlier.name}. Name a new folder."
            )
        if request.stratify not in (None, bool(sample.stratum_sizes)):
            raise InputError(
                "The output folder's sample is drawn already. To draw another way, name a new folder."
            )
        if len(items) != sample.population:
            log.info(
                f"{task.name} has changed. The sample stays one of its earlier {sample.population:,} rows."
            )
        task.classes, task.columns = earlier.classes, earlier.columns
    else:
        task.classes = list(matcher.classes) if matcher and task.kind == "pairs" else []
        sample = _draw(found, size, matcher, request.stratify, run)
    task.sample = sample
    items |= {item.id: item for item in kept}
    opened = {item.id for item in kept}
    more = [items[draw.item] for draw in sample.draws if draw.item in items and draw.item not in opened]
    chosen = [*kept, *more][:size]
    if not chosen:
        raise InputError(f"{task.name} cannot be split into dev and test that share no text.")
    if len(chosen) < size and request.sample:
        log.info(f"The sample has {len(chosen):,} rows, since no more can be drawn.")
    ids = {item.id for item in chosen}
    if len({draw.split for draw in sample.draws if draw.item in ids}) < 2:
        log.warning(f"{task.name} has too few different texts to give both dev and test.")
    return chosen


def _draw(found: Candidates, size: int, matcher: Matcher | None, stratify: bool | None, run: Run) -> Sample:
    shuffled, population = gold.candidates(found.items, size), len(found.items)
    if stratify and not (found.task.is_binary and size >= gold.FEWEST_STRATIFIED):
        raise InputError(f"--stratify needs two classes, and a --sample of {gold.FEWEST_STRATIFIED} or more.")
    if not found.task.is_binary:
        return gold.draw_sample(shuffled, size, population, None, stratify=False)
    if not gold.FEWEST_STRATIFIED <= size < population:
        stratify = False
    # Without strata the scores serve only the estimate of the interval, which is not worth paying for.
    scorer = matcher if matcher and stratify is not False else load("tfidf")
    scores = score_items(scorer, shuffled, run)
    if stratify is None:
        share = sum(answer == 1 for answer in scores.predicted) / scores.answered.sum()
        stratify = bool(share < _RARE) and (matcher is not None or _are_candidates(found.items, scores))
        log.info(
            f"{scorer.name} takes {share:.0%} of the pairs for matches, so the sample is stratified."
            if stratify
            else "The sample is drawn at random."
        )
    sample = gold.draw_sample(shuffled, size, population, scores.scores, stratify=stratify)
    return sample.model_copy(update={"scored_by": scorer.name})


def _are_candidates(items: list[Item], tfidf: Scores) -> bool:
    """Low TF-IDF scores alone prove little, since paraphrases get them too.

    Matches are rare where each text is tried against several, or where most pairs have nothing in common.
    """
    fewest_texts = min(len({item.texts[side] for item in items}) for side in (0, 1))
    return 2 * fewest_texts < len(items) or bool(np.nanmedian(tfidf.scores) < _UNRELATED)


def _review_items(found: Candidates, size: int, earlier: Task | None, kept: list[Item]) -> list[Item]:
    """The most doubtful first. What the folder had from earlier results stays, after them."""
    task, ranked = found.task, sorted(found.items, key=lambda item: -item.doubt)
    cells = found.labels.cells if found.labels else {}
    wanted = {item_and_annotator(key)[0] for key, cell in cells.items() if cell.typed}
    wanted |= {item.id for item in (*ranked[:size], *kept)}
    items = {item.id: item for item in ranked if item.id in wanted}
    for old in kept:
        if new := items.get(old.id):
            new.earlier_fields = [each for each in (*old.earlier_fields, old.fields) if each != new.fields]
    if len(items) < len(ranked):
        log.info(
            f"The review holds the {len(items):,} most doubtful of {len(ranked):,}. --sample sets how many."
        )
    if earlier:
        if bool(earlier.classes) != bool(task.classes):
            raise InputError(
                f"The output folder's review of {earlier.name} has other classes. Name a new folder."
            )
        task.columns = list(dict.fromkeys([*earlier.columns, *task.columns]))
        task.classes = list(dict.fromkeys([*earlier.classes, *task.classes]))
    return [*items.values(), *(item for item in kept if item.id not in items)]
