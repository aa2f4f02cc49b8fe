"""A label in a list, as doccano, Argilla and Label Studio export it."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pairwright.core.errors import InputError
from pairwright.tables.table import RowNumber, cell_text

# In a CSV file or a workbook, the list is text, as JSON, Python or NumPy spells it.
_ITEM = re.compile(r"""("[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*')|(-?\d[\d.]*|[Tt]rue|[Ff]alse)""")
_STUDIO_ANSWER = re.compile(r'\[?\{"(choices|rating|number)": ?[^{}]{1,200}}]?')


def listed_labels(cell: Any) -> list[Any] | None:
    """None for a cell that is no list."""
    if isinstance(cell, str) and _STUDIO_ANSWER.fullmatch(cell):
        with suppress(ValueError):
            cell = json.loads(cell)
    if isinstance(cell, dict) and set(cell) == {"choices"}:
        cell = cell["choices"]
    if isinstance(cell, list | tuple):
        return [_bare(item) for item in cell if item not in (None, "")]
    if not (isinstance(cell, str) and (text := cell.strip()).startswith("[") and text.endswith("]")):
        return None
    if _ITEM.sub("", text[1:-1]).strip(", \n"):
        return None
    try:
        return listed_labels([bare or ast.literal_eval(quoted) for quoted, bare in _ITEM.findall(text)])
    except (SyntaxError, ValueError):
        return None


def _bare(item: Any) -> Any:
    """Label Studio's JSON-MIN and CSV wrap a rating, as in `[{"rating": 4}]`."""
    return item.get("rating", item.get("number", item)) if isinstance(item, dict) else item


def label_text(file: str, number: RowNumber, row: Mapping[str, Any], column: str) -> str:
    """As `cell_text`. A list of one label, however often, is that label, and an empty list is empty."""
    if (labels := listed_labels(row.get(column))) is None:
        return cell_text(file, number, row, column)
    if len(set(map(str, labels))) > 1:
        raise InputError(
            f"{file}, row {number}: '{column}' holds {len(labels)} labels, {labels!r:.60}. Keep one of them."
        )
    return cell_text(file, number, {column: next(iter(labels), None)}, column)
