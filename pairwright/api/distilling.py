"""The main job: a teacher labels a pool, a student learns from the labels, and a report compares them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pairwright.api.writing import writing
from pairwright.core.metrics.classification import DecisionMetric
from pairwright.core.text import Language
from pairwright.distill.settings import SUBFOLDERS, DistillSettings
from pairwright.matchers.loading import MatcherLike, as_matcher
from pairwright.tables.columns import Columns
from pairwright.tables.reader import Source, named, named_sources, with_fields_of


def distill(
    pool: Source,
    *,
    teacher: MatcherLike | None = None,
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
    update: bool = False,
) -> dict[str, Any]:
    """Write `labels.jsonl`, `student/`, `review.xlsx` and the report into `output`, and return the report.

    With a `catalogue`, `pool` holds texts, which are paired with its entries, and `index/` is written too.
    If the budget runs out, the student learns from what was bought, and then `StoppedEarly` is raised.
    With `update`, the new labels join those in `output`, and the result replaces what is there if it is no
    worse. The teacher and the student are then those of the last run, unless they are given.
    """
    from pairwright.distill.history import InUse, open_in_use
    from pairwright.distill.pipeline import run_pipeline
    from pairwright.distill.subject import PairSubject
    from pairwright.faq.learning import FaqSubject

    dev, test, catalogue = (
        None if source is None else named(source, role)
        for role, source in {"dev": dev, "test": test, "catalogue": catalogue}.items()
    )
    with writing(output, *SUBFOLDERS):
        in_use = open_in_use(Path(output), columns, with_index=catalogue is not None) if update else InUse()
        teacher = as_matcher(in_use.teacher() if teacher is None else teacher)
        if catalogue is None:
            columns = with_fields_of(
                columns, teacher, *map(as_matcher, filter(None, [student, in_use.student]))
            )
        settings = DistillSettings(
            pool=named(pool, "pool"), teacher=teacher, folder=Path(output), student=student, dev=dev,
            test=test, gold=named_sources(gold, "gold"), catalogue=catalogue, retriever=retriever,
            budget=budget, max_labels=max_labels, select=select, metric=metric, currency=currency,
            hour_price=hour_price, columns=columns, retry_failed=retry_failed, language=language,
        )  # fmt: skip
        return run_pipeline(settings, in_use, PairSubject if catalogue is None else FaqSubject)


def restore(folder: str | os.PathLike[str], *, candidate: bool = False) -> None:
    """Put back the version that the last update of `folder` replaced. A second call undoes that.

    With `candidate`, put in use the update that was not taken instead.
    """
    from pairwright.distill.folder import restore_version

    with writing(folder, *SUBFOLDERS):
        restore_version(Path(folder), candidate=candidate)
