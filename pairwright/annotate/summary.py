"""How far the labelling has come, and how exact the figures on its test set will be."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pairwright.annotate.gold import weights_of
from pairwright.annotate.project import Project
from pairwright.annotate.task import MATCH, Draw, Sample
from pairwright.core.usage import counted
from pairwright.eval.statistics import f1_interval

_FEWEST_FOR_AN_INTERVAL = 10
_FEWEST_TO_JUDGE_RARITY = 60
_RARE = 0.1
_Z = 1.96


def summarise(project: Project) -> dict[str, Any]:
    labelled, agreement, sample = project.labelled(), project.labels.agreement(), project.task.sample
    people = Counter(name for item in project.items for name in project.labels.votes(item))
    matches = sum(label == MATCH for label in labelled.values()) if project.task.is_binary else None
    is_simple = bool(sample and not sample.stratum_sizes and sample.population > 2 * len(project.items))
    are_rare = matches is not None and _FEWEST_TO_JUDGE_RARITY <= len(labelled) > matches / _RARE
    return {
        "items": len(project.items),
        "labelled": len(labelled),
        "matches": matches,
        "conflicts": len(project.conflicts()),
        "annotators": dict(people),
        "agreement": agreement and agreement._asdict(),
        "interval": sample and _interval(project, sample, labelled),
        "should_stratify": is_simple and are_rare,
    }


def _interval(project: Project, sample: Sample, labelled: Mapping[str, str]) -> dict[str, Any] | None:
    """Half the width of a 95% interval on test: now, and once the whole sample has labels."""
    planned = [draw for draw in sample.draws if draw.split == "test" and draw.item in project.items]
    test = [draw for draw in planned if draw.item in labelled]
    if len(test) < _FEWEST_FOR_AN_INTERVAL:
        return None
    if project.task.is_binary:
        is_match = [labelled[draw.item] == MATCH for draw in test]
        if not any(is_match):
            return None
        low, high = _f1_bounds(sample, test, is_match)
        metric, margin = "f1", (high - low) / 2
    else:  # Wilson's interval at its widest, so that the page says nothing of how good the suggestions are.
        metric, margin = "accuracy", _Z / 2 / (len(test) + _Z**2) ** 0.5
    return {
        "metric": metric,
        "test_labels": len(test),
        "margin": margin,
        "final_margin": margin * (len(test) / len(planned)) ** 0.5,
    }


def _f1_bounds(sample: Sample, test: Sequence[Draw], is_match: Sequence[bool]) -> tuple[float, float]:
    """For the matcher that scored the sample, at the threshold where precision equals recall."""
    weights = np.array(weights_of(sample, test)) if sample.stratum_sizes else np.ones(len(test))
    ranked = np.argsort([np.inf if draw.score is None else -draw.score for draw in test], kind="stable")
    predicted = np.zeros(len(test), dtype=bool)
    predicted[ranked] = np.cumsum(weights[ranked]) - weights[ranked] / 2 < weights @ is_match
    # Giving strata, even a single one, keeps the interval open when no error has been seen yet.
    return f1_interval(is_match, predicted, weights, [draw.stratum for draw in test])


def sentences(summary: Mapping[str, Any]) -> list[str]:
    lines = [f"Labelled: {summary['labelled']:,} of {summary['items']:,}."]
    if agreement := summary["agreement"]:
        alpha = "" if agreement["alpha"] is None else f" (Krippendorff's alpha {agreement['alpha']:.2f})"
        shared = counted(agreement["items"], "item")
        lines.append(f"Agreement on {shared} that several people labelled: {agreement['share']:.0%}{alpha}.")
    if count := summary["conflicts"]:
        lines.append(f"Left out until settled, on the page or with --excel: {counted(count, 'conflict')}.")
    if interval := summary["interval"]:
        metric = "F1" if interval["metric"] == "f1" else "accuracy"
        lines.append(
            f"With {interval['test_labels']:,} labels in test, the 95% interval of {metric} will be about "
            f"±{interval['margin']:.2f}."
        )
    if summary["should_stratify"]:
        lines.append("Matches are rare. A sample drawn with --stratify, into a new folder, would hold more.")
    return lines
