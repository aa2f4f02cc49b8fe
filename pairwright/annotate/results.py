"""The files that the labels become. They are made from the store, and can be written again at any time."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from pairwright.annotate.gold import weights_of
from pairwright.annotate.project import Project
from pairwright.annotate.task import Sample, Split, Task
from pairwright.core.progress import log
from pairwright.storage.outputs import keeping_edits
from pairwright.tables.formats.writer import write_rows
from pairwright.tables.names import LABEL_NAMES, plain_name
from pairwright.tables.results import GOLD_SET, KEPT, STRATIFIED, STRATUM, WEIGHT, kept_name
from pairwright.tables.table import Row

FILES = DEV, TEST, GOLD, HISTORY = "dev.csv", "test.csv", "gold.csv", "history.csv"

_Table = tuple[list[str], Sequence[Row]]


def write_results(project: Project) -> dict[Path, int]:
    """Returns each file's count of rows. A file that would have none is not started."""
    labelled, task = project.labelled(), project.task
    label = "match" if task.kind == "queries" else "label"
    kept, renamed = _kept_columns(task)
    labels = [label, *(column for column in kept if column == task.label_column)]
    rows = {
        item: {renamed.get(column, column): cell for column, cell in project.items[item].row.items()}
        | dict.fromkeys(labels, value)
        | {"note": project.labels.note(item)}
        for item, value in labelled.items()
    }
    weighted = STRATIFIED.always if task.sample and task.sample.stratum_sizes else ()
    columns = list(dict.fromkeys([*kept, label, *weighted, "note"]))
    tables: dict[str, _Table] = {GOLD: (columns, list(rows.values()))}
    if task.sample:
        tables = {
            DEV: (columns, _split(task.sample, "dev", rows)),
            TEST: (columns, _split(task.sample, "test", rows)),
        }
    written = {}
    for name, (header, content) in (tables | {HISTORY: _history(project)}).items():
        path = project.store.folder / name
        if content or path.exists():
            with keeping_edits(path) as draft:
                write_rows(draft, header, content)
            written[path] = len(content)
    return written


def _kept_columns(task: Task) -> tuple[list[str], dict[str, str]]:
    """The input's columns, and new names for those that a command could read as labels.

    The column that `--label` named keeps its name and place, for the new labels.
    """
    if (task.kind, task.purpose) != ("pairs", "gold"):
        return task.columns, {}
    named = task.label_column if task.label_column not in GOLD_SET.optional else None
    renamed = {}
    for column in task.columns:
        if column == named or (plain_name(column) in LABEL_NAMES and column not in task.text_columns):
            renamed[column] = kept_name(column, task.columns)
    columns = [renamed.get(column, column) for column in task.columns]
    if named and (old := renamed.get(named, KEPT + named)) in columns:
        columns[columns.index(old)] = named
        columns.append(old)
    return columns, renamed


def _split(sample: Sample, split: Split, rows: Mapping[str, Row]) -> list[Row]:
    draws = [draw for draw in sample.draws if draw.split == split and draw.item in rows]
    if not sample.stratum_sizes:
        return [rows[draw.item] for draw in draws]
    if draws and len({draw.stratum for draw in draws}) < len(sample.stratum_sizes):
        log.warning(f"A stratum has no label in {split} yet, so figures on that file are biased. Label more.")
    return [
        rows[draw.item] | {STRATUM: draw.stratum, WEIGHT: round(weight, 6)}
        for draw, weight in zip(draws, weights_of(sample, draws), strict=True)
    ]


def _history(project: Project) -> _Table:
    texts = ["text"] if project.task.kind == "queries" else ["text_a", "text_b"]
    rows = [
        event._asdict()
        | dict(zip(texts, project.items[event.item].texts, strict=True))
        | {"time": datetime.fromtimestamp(event.time, UTC).isoformat()}
        for event in project.labels
        if event.item in project.items
    ]
    return ["item", *texts, "annotator", "action", "label", "note", "time"], rows
