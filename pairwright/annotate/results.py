"""The files that the labels become. They are made from the store, and can be written again at any time."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from pairwright.annotate.gold import weights_of
from pairwright.annotate.project import Project
from pairwright.annotate.task import Sample, Split
from pairwright.core.progress import log
from pairwright.core.storage.outputs import keeping_edits
from pairwright.data.formats.writer import write_rows
from pairwright.data.table import Row

FILES = DEV, TEST, GOLD, HISTORY = "dev.csv", "test.csv", "gold.csv", "history.csv"
ADDED = ["label", "stratum", "weight", "note"]
"""The columns that a pair's row may get."""

_Table = tuple[list[str], Sequence[Row]]


def write_results(project: Project) -> dict[Path, int]:
    """Returns each file's count of rows. A file that would have none is not started."""
    labelled, task = project.labelled(), project.task
    label = "match" if task.kind == "queries" else "label"
    rows = {
        item: project.items[item].row | {label: value, "note": project.labels.note(item)}
        for item, value in labelled.items()
    }
    weighted = ["stratum", "weight"] if task.sample and task.sample.stratum_sizes else []
    columns = [*task.columns, label, *weighted, "note"]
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


def _split(sample: Sample, split: Split, rows: Mapping[str, Row]) -> list[Row]:
    draws = [draw for draw in sample.draws if draw.split == split and draw.item in rows]
    if not sample.stratum_sizes:
        return [rows[draw.item] for draw in draws]
    if draws and len({draw.stratum for draw in draws}) < len(sample.stratum_sizes):
        log.warning(f"A stratum has no label in {split} yet, so figures on that file are biased. Label more.")
    return [
        rows[draw.item] | {"stratum": draw.stratum, "weight": round(weight, 6)}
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
