"""Rows of an anchor with its matches and non-matches, as one row for each pair."""

import re
from collections.abc import Iterator
from dataclasses import replace

from pairwright.core.progress import log
from pairwright.tables.columns import Columns, find_column, listing
from pairwright.tables.layout import Layout
from pairwright.tables.names import ANCHORS, POSITIVES, TEXT_NAMES, plain_name
from pairwright.tables.table import Row, Table

_NEGATIVE = re.compile(r"((hard)?neg(ative)?s?(passages|texts?)?|负例|负样本)\d*")


def expand_triplets(table: Table, given: Columns) -> Table | None:
    """Each pair keeps its whole row, and gets `text_a`, `text_b` and `label`. None for other tables."""
    by_name = {plain_name(column): column for column in reversed(table.columns)}

    def column(wanted: str | None) -> str | None:
        return find_column(table.name, table.columns, "", wanted, strict=False)

    anchor = column(given.text_a) or next((by_name[name] for name in ANCHORS if name in by_name), None)
    positive = column(given.text_b) or next((by_name[name] for name in POSITIVES if name in by_name), None)
    if not anchor or not positive or anchor == positive or plain_name(positive) not in POSITIVES:
        return None
    has_pairs = any(a in by_name and b in by_name and b not in POSITIVES for a, b in TEXT_NAMES)
    if column(given.label) or (has_pairs and not column(given.text_b)):
        return None
    negatives = [each for each in table.columns if _NEGATIVE.fullmatch(plain_name(each))]
    listed = isinstance(next(table.rows(), (0, {}))[1].get(positive), list)
    if not listed and (column(given.text_b) or not negatives):
        return None
    others = f", and with those in {listing(negatives)} as non-matches" if negatives else ""
    log.info(f"{table.name}: '{anchor}' is paired with the texts in '{positive}' as matches{others}.")
    layout = Layout(table.columns, ["text_a", "text_b", "label"])

    def rows() -> Iterator[tuple[int, Row]]:
        for number, row in table.rows():
            # A row with no other text gives a pair with an empty one, so that it is not dropped in silence.
            pairs = [(text, 1) for text in _texts(row, positive)]
            pairs += [(text, 0) for each in negatives for text in _texts(row, each)]
            for text, label in pairs or [(None, 1)]:
                yield number, layout.row(row, {"text_a": row.get(anchor), "text_b": text, "label": label})

    expanded = replace(table, columns=layout.columns, rows=rows)
    if not (to_pandas := table.to_pandas):
        return expanded
    taken = [int(number) for number, _ in rows()]
    index = None if table.index is None else table.index.take(taken)
    return replace(expanded, index=index, to_pandas=lambda: to_pandas().take(taken))


def _texts(row: Row, column: str) -> list[object]:
    cell = row.get(column)
    texts = cell if isinstance(cell, list) else [cell]
    return [text for text in texts if text is not None and text == text and str(text).strip()]
