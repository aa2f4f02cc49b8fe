"""Repeats, contradictions and leaks. Order, case and sentence punctuation do not make two pairs different."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from pairwright.core.checks import blank_error
from pairwright.core.pair import Pair
from pairwright.data.splits import PairKey, pair_key

EXAMPLES = 5


class FileAudit:
    def __init__(self, name: str, rows: Iterable[tuple[int, Pair]]) -> None:
        self.name = name
        self._labels: Counter[int | str | None] = Counter()
        self._blank = 0
        self.rows_of: dict[PairKey, list[tuple[int, int | str | None]]] = defaultdict(list)
        for number, pair in rows:
            self._labels[pair.hard_label] += 1
            if blank_error(pair):
                self._blank += 1
            else:
                self.rows_of[pair_key(pair)].append((int(number), pair.hard_label))

    def findings(self) -> dict[str, Any]:
        repeated = [rows for rows in self.rows_of.values() if len(rows) > 1]
        conflicting = [rows for rows in repeated if len({label for _, label in rows} - {None}) > 1]
        return {
            "name": self.name,
            "rows": self._labels.total(),
            "classes": {
                str(label): count for label, count in self._labels.most_common() if label is not None
            },
            "unlabelled": self._labels[None],
            "empty_texts": self._blank,
            "duplicates": sum(len(rows) - 1 for rows in repeated),
            "duplicate_examples": [[number for number, _ in rows[:EXAMPLES]] for rows in repeated[:EXAMPLES]],
            "conflicts": len(conflicting),
            "conflict_examples": [
                [number for number, _ in rows[:EXAMPLES]] for rows in conflicting[:EXAMPLES]
            ],
        }

    def shared_with(self, later: "FileAudit") -> dict[str, Any]:
        shared = [key for key in later.rows_of if key in self.rows_of]
        return {
            "files": [self.name, later.name],
            "pairs": len(shared),
            "rows": [sum(len(each.rows_of[key]) for key in shared) for each in (self, later)],
            "examples": [[each.rows_of[key][0][0] for each in (self, later)] for key in shared[:EXAMPLES]],
        }
