"""Repeats, contradictions and leaks. Order, case and sentence punctuation do not make two pairs different."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations
from statistics import fmean
from typing import Any, Protocol

from pairwright.core.checks import blank_error
from pairwright.core.errors import InputError
from pairwright.core.pair import Label, Pair
from pairwright.core.progress import log
from pairwright.core.text import canonical
from pairwright.tables.columns import Columns
from pairwright.tables.labels import Scale
from pairwright.tables.listing import Listing
from pairwright.tables.queries import holds_queries, labelled_rows, open_queries
from pairwright.tables.reader import PairFile, Source, peek_table
from pairwright.tables.splits import PairKey, pair_key
from pairwright.tables.table import RowNumber, Table

_EXAMPLES = 5
_NO_ANSWER = ""
_CONFLICTING_GAP = 0.25 + 1e-9
"""Of the scale. Two people often differ by one point on a scale from 1 to 5."""


class CatalogueKeys(Protocol):
    keys: set[str]
    texts: set[str]
    """In their canonical form."""

    def find(self, answer: str) -> str | None: ...


class FileAudit:
    def __init__(self, name: str, rows: Iterable[tuple[RowNumber, Pair]], scale: Scale | None = None) -> None:
        self.name, self._scale = name, scale
        self._grades: list[float] = []
        self._labels: Counter[int | str | None] = Counter()
        self._blank = 0
        self.rows_of: dict[PairKey, list[tuple[RowNumber, Label | None]]] = defaultdict(list)
        for number, pair in rows:
            self._labels[pair.hard_label] += 1
            if pair.graded and isinstance(pair.label, float):
                self._grades.append(pair.label)
            if blank_error(pair):
                self._blank += 1
            else:
                self.rows_of[pair_key(pair)].append((number, pair.label if pair.graded else pair.hard_label))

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
            "duplicate_examples": [
                [number for number, _ in rows[:_EXAMPLES]] for rows in repeated[:_EXAMPLES]
            ],
            "conflicts": len(conflicting),
            "conflict_examples": [
                [number for number, _ in rows[:_EXAMPLES]] for rows in conflicting[:_EXAMPLES]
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
            "examples": [[each.rows_of[key][0][0] for each in (self, later)] for key in shared[:_EXAMPLES]],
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


def audit_files(
    sources: Sequence[Source], catalogue: CatalogueKeys | None, columns: Columns | None
) -> dict[str, Any]:
    """Each file holds pairs or labelled queries. Queries are also checked against the `catalogue`."""
    of_queries = [holds_queries(source, columns, prefer_pairs=catalogue is None) for source in sources]
    if catalogue is not None and not any(of_queries):
        for source in sources:  # One that cannot be opened says why.
            peek_table(source, columns or Columns(), lone_texts=True)
        raise InputError("--catalogue is for labelled queries, and no file has a text column and a match.")
    findings, audits = [], []
    for index, source in enumerate(map(_by_position, sources)):
        if of_queries[index]:
            audit, found = _audit_queries(open_queries(source, columns), catalogue)
            audits.append({"texts": audit})
        else:
            file = PairFile(source, columns, main=index == 0)
            if file.roles.label is None and (advice := file.unnamed_labels()):
                log.info(f"{file.name}: no label column is found. {advice}")
            audits.append({"pairs": FileAudit(file.name, file.with_labels(), file.scale)})
            found = audits[-1]["pairs"].findings()
            if any(of_queries):  # A query leaks if it is either text of a pair.
                texts = ((n, Pair(t, t)) for n, p in file.with_labels() for t in (p.text_a, p.text_b))
                audits[-1]["texts"] = FileAudit(file.name, dict.fromkeys(texts))
        findings.append(found)
    leakage = []
    for first, second in combinations(audits, 2):
        unit = "pairs" if "pairs" in first and "pairs" in second else "texts"
        leakage.append(first[unit].shared_with(second[unit]))
    return {"files": findings, "leakage": leakage}


def _audit_queries(file: Listing, catalogue: CatalogueKeys | None) -> tuple[FileAudit, dict[str, Any]]:
    """A query counts as its text paired with itself, and its key as the class."""
    rows = [(file.numbered[row.at][0], row) for row in labelled_rows(file)]
    keys = [(catalogue.find(row.answer) if catalogue else None) or row.answer for _, row in rows]
    pairs = ((n, Pair(row.text, row.text, key)) for (n, row), key in zip(rows, keys, strict=True))
    found = (audit := FileAudit(file.name, pairs)).findings()
    found["no_answer"] = found["classes"].pop(_NO_ANSWER, 0)
    found |= {"rows": len(file.rows), "unlabelled": len(file.rows) - len(rows)}
    if catalogue:
        faults = {
            "unknown": [n for n, row in rows if row.answer and not catalogue.find(row.answer)],
            "in_catalogue": [n for n, row in rows if canonical(row.text) in catalogue.texts],
        }
        for name, numbers in faults.items():
            found |= {name: len(numbers), f"{name}_examples": [[n] for n in numbers[:_EXAMPLES]]}
        found["keys_without_a_query"] = len(catalogue.keys - set(keys))
    return audit, found


def _by_position(source: Source) -> Source:
    """Findings give a row's position, since a pandas index may repeat, and may be no JSON."""
    if not isinstance(source, Table) or source.index is None:
        return source
    return replace(source, rows=lambda: enumerate(row for _, row in source.rows()))
