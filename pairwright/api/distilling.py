"""The main job: a teacher labels a pool, a student learns from the labels, and a report compares them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pairwright.core.matchers.loading import MatcherLike, as_matcher
from pairwright.core.metrics.classification import DecisionMetric
from pairwright.core.text import Language
from pairwright.data.columns import Columns
from pairwright.data.reader import Source, named, named_sources, with_fields_of
from pairwright.distill.settings import DistillSettings


def distill(
    pool: Source,
    *,
    teacher: MatcherLike,
    output: str | os.PathLike[str],
    student: MatcherLike | None = None,
    dev: Source | None = None,
    test: Source | None = None,
    gold: Source | Sequence[Source] | None = None,
    catalogue: Source | None = None,
    retriever: MatcherLike | None = None,
    budget: float | None = None,
    max_labels: int | None = None,
    select: Literal["active", "random"] | None = None,
    metric: DecisionMetric | None = None,
    currency: str | None = None,
    hour_price: float | None = None,
    language: Language | None = None,
    columns: Columns | None = None,
    retry_failed: bool = False,
) -> dict[str, Any]:
    """Write `labels.jsonl`, `student/`, `review.xlsx` and the report into `output`, and return the report.

    With a `catalogue`, `pool` holds texts, which are paired with its entries, and `index/` is written too.
    If the budget runs out, the student learns from what was bought, and then `StoppedEarly` is raised.
    """
    from pairwright.distill.pipeline import run_pipeline

    dev, test, catalogue = (
        None if source is None else named(source, role)
        for role, source in {"dev": dev, "test": test, "catalogue": catalogue}.items()
    )
    teacher = as_matcher(teacher)
    if catalogue is None:
        columns = with_fields_of(columns, teacher, *map(as_matcher, filter(None, [student])))
    settings = DistillSettings(
        pool=named(pool, "pool"), teacher=teacher, folder=Path(output), student=student, dev=dev, test=test,
        gold=named_sources(gold, "gold"),
        catalogue=catalogue, retriever=retriever, budget=budget, max_labels=max_labels, select=select,
        metric=metric, currency=currency, hour_price=hour_price, columns=columns, retry_failed=retry_failed,
        language=language,
    )  # fmt: skip
    return run_pipeline(settings)
