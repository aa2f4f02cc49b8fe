"""`review.xlsx`: the teacher's labels that are most likely to be wrong, for the user to correct."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.matchers.base import Matcher
from pairwright.matchers.scoring import probability_table, score_with_progress
from pairwright.storage.outputs import keeping_edits
from pairwright.tables.columns import Columns
from pairwright.tables.formats.writer import XLSX_CELL_CHARACTERS, write_workbook
from pairwright.tables.labels import Scale
from pairwright.tables.reader import PairFile
from pairwright.tables.results import REVIEW, REVIEW_COLUMNS
from pairwright.tables.splits import SAMPLE_SIZE, PairKey, pair_key, sample_and_count
from pairwright.tables.table import Row

_TEXTS = ["text_a", "text_b"]
_SHARE = 0.1
_FEWEST, _MOST = 20, 200


def write_review(
    path: Path, student: Matcher, labelled: Sequence[Pair], run: Run, scale: Scale | None = None
) -> None:
    """Whatever the user has written into an earlier review stays at the top, and the edited file is kept."""
    try:
        columns, edited = _edited_rows(path)
    except InputError as error:
        log.warning(f"{path} is left as it is. {error}")
        return
    fitting = (p for p in labelled if max(len(p.text_a), len(p.text_b)) <= XLSX_CELL_CHARACTERS)
    done = {key for key, _ in edited}
    pairs = [pair for pair in sample_and_count(fitting, SAMPLE_SIZE)[0] if pair_key(pair) not in done]
    count = min(max(round(_SHARE * len(pairs)), _FEWEST), _MOST)
    doubted = _grades_by_doubt(student, pairs, run, scale) if scale else _by_doubt(student, pairs, run)
    rows = [row for _, row in edited] + doubted[:count]
    with keeping_edits(path) as draft:
        write_workbook(draft, columns, rows, wrapped=_TEXTS)


def _edited_rows(path: Path) -> tuple[list[str], list[tuple[PairKey, Row]]]:
    if not path.exists():
        return list(REVIEW.all), []
    file = PairFile(path, Columns(text_a="text_a", text_b="text_b", label="label"))
    theirs = [column for column in file.table.columns if column not in REVIEW_COLUMNS]
    edited = [pair for pair in file if any(pair.fields.get(column) not in (None, "") for column in theirs)]
    return [*REVIEW_COLUMNS, *theirs], [(pair_key(pair), dict(pair.fields)) for pair in edited]


def _by_doubt(student: Matcher, pairs: Sequence[Pair], run: Run) -> list[Row]:
    """Doubt is the student's probability that the label is wrong, scaled up where the teacher was unsure."""
    scores = score_with_progress(student, pairs, run, "Looking for wrong labels")
    table, rows = probability_table(student, scores), []
    for index in np.flatnonzero(scores.answered).tolist():
        pair = pairs[index]
        doubt = (
            1 - table[index, scores.classes.index(pair.hard_label)]
            if pair.hard_label in scores.classes
            else 1
        )
        if isinstance(pair.label, float):
            doubt += (1 - doubt) * min(pair.label, 1 - pair.label)
        cells = pair.text_a, pair.text_b, pair.hard_label, scores.predicted[index], round(float(doubt), 4)
        rows.append(dict(zip(REVIEW_COLUMNS, cells, strict=True)))
    return sorted(rows, key=lambda row: -row["doubt"])


def _grades_by_doubt(student: Matcher, pairs: Sequence[Pair], run: Run, scale: Scale) -> list[Row]:
    """The student's grade is the teacher's at the same rank. Doubt is their gap, as a share of the scale."""
    scores = score_with_progress(student, pairs, run, "Looking for wrong labels")
    answered, (low, high) = list(compress(pairs, scores.answered)), scale
    theirs = np.array([pair.label for pair in answered], dtype=np.float64)
    ours = np.sort(theirs)[scores.scores[scores.answered].argsort().argsort()]
    rows = []
    for pair, *both in zip(answered, theirs.tolist(), ours.tolist(), strict=True):
        grades = (round(low + each * (high - low), 2) for each in both)
        cells = pair.text_a, pair.text_b, *grades, round(abs(both[0] - both[1]), 4)
        rows.append(dict(zip(REVIEW_COLUMNS, cells, strict=True)))
    return sorted(rows, key=lambda row: -row["doubt"])
