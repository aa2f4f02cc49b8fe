"""The main job: a teacher labels a pool, a student learns from the labels, and a report compares them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pairwright.api.writing import writing
from pairwright.core.errors import InputError
from pairwright.core.metrics.classification import DecisionMetric
from pairwright.core.text import Language
from pairwright.distill.settings import DistillSettings
from pairwright.matchers.loading import MatcherLike, as_matcher
from pairwright.matchers.sides import with_fields_of
from pairwright.tables.columns import Columns
from pairwright.tables.reader import Source, named, named_sources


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
    from pairwright.distill.context import STUDENT
    from pairwright.distill.pipeline import run_pipeline
    from pairwright.distill.updating.earlier import check_updatable, recorded_teacher
    from pairwright.distill.updating.pipeline import run_update
    from pairwright.distill.updating.versions import SUBFOLDERS

    dev, test, catalogue = (
        None if source is None else named(source, role)
        for role, source in {"dev": dev, "test": test, "catalogue": catalogue}.items()
    )
    with writing(output, *SUBFOLDERS):
        if update:
            check_updatable(Path(output), with_catalogue=catalogue is not None)
        elif teacher is None:
            raise InputError("Name the teacher with --teacher, such as qwen:qwen-plus.")
        teacher = as_matcher(recorded_teacher(Path(output)) if teacher is None else teacher)
        if catalogue is None:
            learners = [student, Path(output, STUDENT) if update else None]
            columns = with_fields_of(columns, teacher, *map(as_matcher, filter(None, learners)))
        settings = DistillSettings(
            pool=named(pool, "pool"), teacher=teacher, folder=Path(output), student=student, dev=dev,
            test=test, gold=named_sources(gold, "gold"), catalogue=catalogue, retriever=retriever,
            budget=budget, max_labels=max_labels, select=select, metric=metric, currency=currency,
            hour_price=hour_price, columns=columns, retry_failed=retry_failed, language=language,
        )  # fmt: skip
        return run_update(settings) if update else run_pipeline(settings)


def restore(folder: str | os.PathLike[str], *, candidate: bool = False) -> None:
    """Put back the version that the last update of `folder` replaced. A second call undoes that.

    With `candidate`, put in use the update that was not taken instead.
    """
    from pairwright.distill.updating.versions import SUBFOLDERS, restore_version

    with writing(folder, *SUBFOLDERS):
        restore_version(Path(folder), candidate=candidate)
