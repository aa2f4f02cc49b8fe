"""The result of `link`, as pairs to review: each link, and each unlinked row with its best candidate."""

from collections import defaultdict
from collections.abc import Sequence

from pairwright.annotate.sources.items import Candidates, distinct, item_id, number_in, score_hint
from pairwright.annotate.task import MATCH, NO_MATCH, Item, Task
from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.records import BETWEEN_FIELDS, parse_fields, parse_record, record_text, right_name
from pairwright.core.tables.names import names_an_id
from pairwright.core.tables.sides import field_value
from pairwright.core.tables.table import Row, Table
from pairwright.core.usage import counted
from pairwright.data.columns import Columns

_Side = dict[str, str]

_KNOWN = -1e6
"""The doubt of a pair that a gold label decided."""


def is_link_result(columns: Sequence[str]) -> bool:
    has_sides = all(any(column.startswith(side) for column in columns) for side in ("left_", "right_"))
    return has_sides and {"score", "error"} <= set(columns) and "predicted" not in columns


def read_links(table: Table, name: str, given: Columns) -> Candidates:
    left, right = ([c.removeprefix(s) for c in table.columns if c.startswith(s)] for s in ("left_", "right_"))
    shown = _shown_fields(table.name, left, right, given)

    def side(prefix: str, names: Sequence[str], number: int, row: Row) -> _Side:
        values = {each: field_value(table.name, number, row, f"{prefix}_{each}") for each in names}
        return values if any(values.values()) else {}

    rows = [(side("left", left, *each), side("right", right, *each), each[1]) for each in table.rows()]

    def candidate(row: Row) -> str:
        return field_value(table.name, 0, row, "candidate")

    lefts = _Partners([a for a, _, _ in rows if a], {candidate(r) for a, _, r in rows if not a} - {""}, left)
    rights = _Partners([b for _, b, _ in rows if b], {candidate(r) for _, b, r in rows if not b} - {""}, left)
    scores = [score for a, b, row in rows if a and b and (score := number_in(row["score"])) is not None]
    # The threshold is not in the file. It lies under the weakest link, and for a probability at one half.
    threshold = min([*scores, 0.5]) if max(scores, default=0) <= 1 else min(scores)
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


def _shown_fields(file: str, left: list[str], right: list[str], given: Columns) -> dict[str, tuple[str, str]]:
    """Each line of the table on the page, with its left and its right column."""
    if not given.fields:
        names = [name for name in dict.fromkeys([*left, *right]) if not names_an_id(name)] or left
        shown = {name: (name, name) for name in names}
        only_left, only_right = ([name for name in names if name not in other] for other in (right, left))
        if len(only_left) == len(only_right) == 1:
            del shown[only_left[0]], shown[only_right[0]]
            return {f"{only_left[0]} / {only_right[0]}": (only_left[0], only_right[0]), **shown}
        return shown
    fields = {str(name): (name, right_name(name)) for name in parse_fields(given.fields)}
    for a, b in fields.values():
        if a not in left or b not in right:
            lacking = f"left_{a}" if a not in left else f"right_{b}"
            raise InputError(f"{file} has no column '{lacking}' (--fields).")
    return fields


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
