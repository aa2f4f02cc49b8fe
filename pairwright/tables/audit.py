"""Repeats, contradictions and leaks. Order, case and sentence punctuation do not make two pairs different."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from pairwright.core.checks import blank_error
from pairwright.core.pair import Label, Pair
from pairwright.tables.grades import Scale
from pairwright.tables.splits import PairKey, pair_key

EXAMPLES = 5
_CONFLICTING_GAP = 0.25 + 1e-9
"""Of the scale. Two people often differ by one point on a scale from 1 to 5."""


class FileAudit:
    def __init__(self, name: str, rows: Iterable[tuple[int, Pair]], scale: Scale | None = None) -> None:
        self.name, self._scale = name, scale
        self._grades: list[float] = []
        self._labels: Counter[int | str | None] = Counter()
        self._blank = 0
        self.rows_of: dict[PairKey, list[tuple[int, Label | None]]] = defaultdict(list)
        for number, pair in rows:
            self._labels[pair.hard_label] += 1
            if pair.graded and isinstance(pair.label, float):
                self._grades.append(pair.label)
            if blank_error(pair):
                self._blank += 1
            else:
                self.rows_of[pair_key(pair)].append(
                    (int(number), pair.label if pair.graded else pair.hard_label)
                )

    def findings(self) -> dict[str, Any]:
        repeated = [rows for rows in self.rows_of.values() if len(rows) > 1]
        conflicting = [rows for rows in repeated if self._conflict([label for _, label in rows])]
        classes = {str(label): count for label, count in self._labels.most_common() if label is not None}
        return {
            "name": self.name,
            "rows": self._labels.total(),
            "classes": {} if self._scale else classes,
            **({"grades": _distribution(self._grades, self._scale)} if self._scale and self._grades else {}),
            "unlabelled": self._labels[None],
            "empty_texts": self._blank,
            "duplicates": sum(len(rows) - 1 for rows in repeated),
            "duplicate_examples": [[number for number, _ in rows[:EXAMPLES]] for rows in repeated[:EXAMPLES]],
            "conflicts": len(conflicting),
            "conflict_examples": [
                [number for number, _ in rows[:EXAMPLES]] for rows in conflicting[:EXAMPLES]
            ],
        }

    def _conflict(self, labels: Sequence[Label | None]) -> bool:
        if self._scale and (grades := [label for label in labels if isinstance(label, float)]):
            return max(grades) - min(grades) > _CONFLICTING_GAP
        return len(set(labels) - {None}) > 1

    def shared_with(self, later: "FileAudit") -> dict[str, Any]:
        shared = [key for key in later.rows_of if key in self.rows_of]
        return {
            "files": [self.name, later.name],
            "pairs": len(shared),
            "rows": [sum(len(each.rows_of[key]) for key in shared) for each in (self, later)],
            "examples": [[each.rows_of[key][0][0] for each in (self, later)] for key in shared[:EXAMPLES]],
        }


def _distribution(grades: Sequence[float], scale: Scale) -> dict[str, Any]:
    """On the file's own scale. Each grade counts for the nearest whole one, or else the nearest fifth."""
    low, span = scale[0], scale[1] - scale[0]
    steps = int(span) if span in range(2, 11) else 5
    nearest = Counter(int(grade * steps + 0.5 + 1e-9) for grade in grades)
    return {
        "mean": low + span * fmean(grades),
        "counts": {f"{low + span * step / steps:g}": nearest[step] for step in range(steps + 1)},
    }
