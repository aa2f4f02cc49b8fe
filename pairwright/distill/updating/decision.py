"""Whether a candidate is no worse than what is in use, and which answers it changed."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from pairwright.core.pair import Pair
from pairwright.core.run import Run
from pairwright.eval.comparison import headline_metric
from pairwright.eval.statistics import measure
from pairwright.eval.terms import shortened
from pairwright.eval.truth import Truth, failures_as_wrong
from pairwright.faq.learning.report import Answers, key_names
from pairwright.faq.learning.teaching import QuerySet, unseen_by
from pairwright.matchers.base import Matcher
from pairwright.matchers.scoring import score_with_progress
from pairwright.search.index import Index

Answer = int | str | None


@dataclass(frozen=True)
class Change:
    texts: list[str]
    """A query, or a pair's two texts."""
    right: Answer
    before: Answer
    after: Answer


@dataclass(frozen=True)
class Decision:
    subject: Literal["index", "student"]
    measured_on: str
    """`dev`, or `teacher` for its held-out labels."""
    metric: str = "accuracy"
    compared: int = 0
    before: float | None = None
    after: float | None = None
    fixed: list[Change] = field(default_factory=list)
    broke: list[Change] = field(default_factory=list)

    @property
    def no_worse(self) -> bool:
        return (self.after or 0) >= (self.before or 0) - 1e-12

    def as_section(self) -> dict[str, Any]:
        return {"replaced": self.no_worse, **asdict(self)}


def compare_indexes(current: Index, candidate: Index, dev: QuerySet, run: Run) -> Decision:
    if not (rows := unseen_by(current, dev.queries)):
        return Decision("index", dev.role)
    old, new = (Answers.of(index, rows, run) for index in (current, candidate))
    queries = new.queries
    if any(each.error for each in (*old.found, *new.found)):  # A paid reranker may have run out of money.
        run.raise_if_stopped()
    names = key_names(current) | key_names(candidate)
    changes: dict[tuple[bool, bool], list[Change]] = {(False, True): [], (True, False): []}
    for query, before, after, *outcome in zip(
        queries, old.found, new.found, old.right, new.right, strict=True
    ):
        answers = (key and names.get(key, key) for key in (query.key, before.match, after.match))
        changes.get((outcome[0], outcome[1]), []).append(Change([shortened(query.text)], *answers))
    before_share, after_share = (sum(each.right) / len(queries) for each in (old, new))
    return Decision("index", dev.role, "accuracy", len(queries), before_share, after_share, *changes.values())


def compare_matchers(
    current: Matcher, candidate: Matcher, pairs: Sequence[Pair], role: str, metric: str | None, run: Run
) -> Decision:
    if not pairs:
        return Decision("student", role)
    truth = Truth.of(pairs, [*current.classes, *candidate.classes])
    metric = metric or headline_metric(truth)
    old, new = (score_with_progress(each, pairs, run, "Comparing") for each in (current, candidate))
    changes = [
        Change([shortened(pair.text_a), shortened(pair.text_b)], pair.hard_label, before, after)
        for pair, before, after in zip(pairs, old.predicted, new.predicted, strict=True)
        if before != after
    ]
    fixed = [each for each in changes if each.after == each.right]
    broke = [each for each in changes if each.before == each.right]
    qualities = [measure(truth, failures_as_wrong(scores, truth))[0][metric] for scores in (old, new)]
    return Decision("student", role, metric, len(pairs), qualities[0], qualities[1], fixed, broke)
