"""The result of `link`, as pairs to review: each link, and each unlinked row with its best candidate."""

from collections.abc import Sequence

from pairwright.annotate.sources.items import Candidates, distinct, item_id, number_in, score_hint
from pairwright.annotate.task import MATCH, NO_MATCH, Item, Task
from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.records import parse_fields, record_text, right_name
from pairwright.core.tables.names import names_an_id
from pairwright.core.tables.sides import field_value
from pairwright.core.tables.table import Row, Table
from pairwright.core.usage import counted
from pairwright.data.columns import Columns

_Side = dict[str, str]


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
    partners = _by_candidate([b for _, b, _ in rows if b], shown)
    scores = [score for a, b, row in rows if a and b and (score := number_in(row["score"])) is not None]
    # The threshold is not in the file. It lies under the weakest link, and for a probability at one half.
    threshold = min([*scores, 0.5]) if max(scores, default=0) <= 1 else min(scores)
    items, alone = [], 0
    for a, linked, row in rows:
        b = linked or partners.get(field_value(table.name, 0, row, "candidate"))
        if not (a and b):
            alone += 1
            continue
        score = number_in(row["score"] if linked else row.get("candidate_score"))
        fields = [(title, a.get(x, ""), b.get(y, "")) for title, (x, y) in shown.items()]
        hints = {key: str(row[key]) for key in ("status", "decided_by", "explanation") if row.get(key)}
        item = Item(
            id=item_id([a, b]),
            texts=[record_text({field[0]: field[n] for field in fields}) for n in (1, 2)],
            fields=fields,
            row={f"left_{key}": a[key] for key in a} | {f"right_{key}": b[key] for key in b},
            answer=MATCH if linked else NO_MATCH,
            hints=score_hint(score) | hints,
            doubt=0 if score is None else -abs(score - threshold),
        )
        items.append(item)
    if alone:
        log.info(f"{table.name}: left out {counted(alone, 'row')} with neither a link nor a candidate.")
    columns = [*(f"left_{each}" for each in left), *(f"right_{each}" for each in right)]
    task = Task(name=name, kind="links", purpose="review", columns=columns)
    return Candidates(task, distinct(table.name, items, lambda item: item.id), is_scored=True)


def _shown_fields(file: str, left: list[str], right: list[str], given: Columns) -> dict[str, tuple[str, str]]:
    """Each line of the table on the page, with its left and its right column."""
    if not given.fields:
        names = [name for name in dict.fromkeys([*left, *right]) if not names_an_id(name)] or left
        return {name: (name, name) for name in names}
    fields = {str(name): (name, right_name(name)) for name in parse_fields(given.fields)}
    for a, b in fields.values():
        if a not in left or b not in right:
            lacking = f"left_{a}" if a not in left else f"right_{b}"
            raise InputError(f"{file} has no column '{lacking}' (--fields).")
    return fields


def _by_candidate(rights: Sequence[_Side], shown: dict[str, tuple[str, str]]) -> dict[str, _Side]:
    """The right rows, under each form in which `candidate` may name one."""
    found: dict[str, _Side] = {}
    for row in rights:
        found |= {value: row for name, value in row.items() if value and names_an_id(name)}
    for row in rights:
        for value in (record_text({title: row.get(b, "") for title, (_, b) in shown.items()}), *row.values()):
            if value:
                found.setdefault(value, row)
    return found
