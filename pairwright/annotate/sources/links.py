"""The result of `link`, as pairs to review: each link, and each unlinked row with its best candidate."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product

from pairwright.annotate.sources.items import Candidates, distinct, item_id, number_in, score_hint
from pairwright.annotate.task import MATCH, NO_MATCH, Item, Task
from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.records import BETWEEN_FIELDS, parse_fields, parse_record, record_text, right_name
from pairwright.core.text import tokenize
from pairwright.core.usage import counted
from pairwright.tables.columns import Columns, find_column
from pairwright.tables.names import names_an_id
from pairwright.tables.result_notes import ResultNotes
from pairwright.tables.sides import field_value
from pairwright.tables.table import Row, Table

_Side = dict[str, str]
_Field = tuple[str, str]
"""Its column on the left, and on the right."""

_KNOWN = -1e6
"""The doubt of a pair that a gold label decided."""
_LINKS_COMPARED = 200
_ALIKE = 0.2
"""The share of words that two columns have in common in the links, if they hold the same field."""


def is_link_result(columns: Sequence[str]) -> bool:
    has_sides = all(any(column.startswith(side) for column in columns) for side in ("left_", "right_"))
    return has_sides and {"score", "error"} <= set(columns) and "predicted" not in columns


def read_links(table: Table, name: str, given: Columns, notes: ResultNotes | None) -> Candidates:
    left, right = ([c.removeprefix(s) for c in table.columns if c.startswith(s)] for s in ("left_", "right_"))

    def side(prefix: str, names: Sequence[str], number: int, row: Row) -> _Side:
        values = {each: field_value(table.name, number, row, f"{prefix}_{each}") for each in names}
        return values if any(values.values()) else {}

    rows = [(side("left", left, *each), side("right", right, *each), each[1]) for each in table.rows()]

    def candidate(row: Row) -> str:
        return field_value(table.name, 0, row, "candidate")

    lefts = _Partners([a for a, _, _ in rows if a], {candidate(r) for a, _, r in rows if not a} - {""}, left)
    rights = _Partners([b for _, b, _ in rows if b], {candidate(r) for _, b, r in rows if not b} - {""}, left)
    if given.fields:
        pairs = _named_fields(table.name, left, right, given.fields)
    elif noted := _noted_fields(left, right, notes):
        pairs = noted
    else:
        pairs = _guessed_fields(left, right, [(a, b) for a, b, _ in rows if a and b][:_LINKS_COMPARED])
    shown = {x if x == y else f"{x} / {y}": (x, y) for x, y in pairs}
    threshold = notes.threshold if notes else _guessed_threshold(rows)
    items, alone = [], 0
    for a, b, row in rows:
        linked = bool(a and b)
        a, b = a or lefts.find(candidate(row)), b or rights.find(candidate(row))
        if not (a and b):
            alone += 1
            continue
        score = number_in(row["score"] if linked else row.get("candidate_score"))
        fields = [(title, a.get(x, ""), b.get(y, "")) for title, (x, y) in shown.items()]
        hints = {key: str(row[key]) for key in ("status", "decided_by", "explanation") if row.get(key)}
        gap = 0 if score is None else abs(score - threshold)
        item = Item(
            id=item_id([a, b]),
            texts=[record_text({field[0]: field[n] for field in fields}) for n in (1, 2)],
            fields=fields,
            row={f"left_{key}": a[key] for key in a} | {f"right_{key}": b[key] for key in b},
            answer=MATCH if linked else NO_MATCH,
            hints=score_hint(score) | hints,
            doubt=_KNOWN if row.get("decided_by") == "gold" else -gap,
        )
        items.append(item)
    if alone:
        hint = "" if "candidate" in table.columns else " To review candidates too, run link with --explain."
        log.info(f"{table.name}: left out {counted(alone, 'row')} with neither a link nor a candidate.{hint}")
    columns = [*(f"left_{each}" for each in left), *(f"right_{each}" for each in right)]
    task = Task(name=name, kind="links", purpose="review", columns=columns)
    # Two unlinked rows often name each other.
    once = {item.id: item for item in items}.values()
    return Candidates(task, distinct(table.name, once, lambda item: item.id), is_scored=True)


def _named_fields(file: str, left: list[str], right: list[str], specs: Sequence[str]) -> list[_Field]:
    fields = [(str(name), right_name(name)) for name in parse_fields(specs)]
    for a, b in fields:
        if a not in left or b not in right:
            lacking = f"left_{a}" if a not in left else f"right_{b}"
            raise InputError(f"{file} has no column '{lacking}' (--fields).")
    return fields


def _noted_fields(left: list[str], right: list[str], notes: ResultNotes | None) -> list[_Field]:
    """`link` takes a field's column in any spelling, by position, or by its name in the other table."""

    def find(columns: list[str], *names: str) -> str:
        return next(filter(None, (find_column("", columns, "", name, strict=False) for name in names)), "")

    names = [(str(name), right_name(name)) for name in parse_fields(notes.fields if notes else ())]
    fields = [(find(left, a, b), find(right, b, a)) for a, b in names]
    return fields if all(map(all, fields)) else []


def _guessed_fields(left: list[str], right: list[str], links: Sequence[tuple[_Side, _Side]]) -> list[_Field]:
    """Two columns are one field if the links give them the same words, or if no other is left over."""

    def likeness(field: _Field) -> float:
        words = [(set(tokenize(a[field[0]], "word")), set(tokenize(b[field[1]], "word"))) for a, b in links]
        shares = [len(a & b) / len(a | b) for a, b in words if a and b]
        return sum(shares) / max(len(shares), 1)

    names = [name for name in dict.fromkeys([*left, *right]) if not names_an_id(name)] or left
    only_left, only_right = ([name for name in names if name not in other] for other in (right, left))
    candidates = {field: likeness(field) for field in product(only_left, only_right)}
    partners: dict[str, str] = {}
    for a, b in sorted(candidates, key=lambda field: -candidates[field]):
        if (candidates[a, b] >= _ALIKE or len(candidates) == 1) and not (
            a in partners or b in partners.values()
        ):
            partners[a] = b
    return [(name, partners.get(name, name)) for name in names if name not in partners.values()]


def _guessed_threshold(rows: Sequence[tuple[_Side, _Side, Row]]) -> float:
    """It lies between the best rejected candidate and the weakest link. A probability's is one half."""
    own = [(bool(a and b), row) for a, b, row in rows if row.get("decided_by") not in ("gold", "teacher")]
    links = (number_in(row["score"]) for linked, row in own if linked)
    rejected = (number_in(row.get("candidate_score")) for _, row in own if row.get("status") == "rejected")
    high = min((score for score in links if score is not None), default=1)
    low = max((score for score in rejected if score is not None and score < high), default=0)
    return 0.5 if low < 0.5 <= high <= 1 else (low + high) / 2


class _Partners:
    """One table's rows, found by a `candidate` cell. That holds a row's id, or else its text."""

    def __init__(self, rows: Sequence[_Side], candidates: set[str], fields: Sequence[str]) -> None:
        self._rows, self._fields = rows, fields
        columns = sorted(rows[0] if rows else (), key=lambda column: not names_an_id(column))
        named = next((c for c in columns if candidates <= {row[c] for row in rows}), None)
        self._holding: dict[str, set[int]] = defaultdict(set)
        for number, row in enumerate(rows):
            for value in [row[named]] if named else row.values():
                self._holding[value].add(number)

    def find(self, candidate: str) -> _Side:
        """Empty unless exactly one row fits."""
        record = parse_record(candidate, self._fields)
        parts = filter(None, record.values()) if record else candidate.split(BETWEEN_FIELDS)
        values = [candidate] if candidate in self._holding else parts
        holders = sorted((self._holding.get(value, set()) for value in values), key=len)
        numbers = set.intersection(*holders) if candidate and holders else set()
        fitting = {tuple(self._rows[number].items()) for number in numbers}
        return dict(fitting.pop()) if len(fitting) == 1 else {}
