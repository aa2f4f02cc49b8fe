"""Reading a filled sheet, and checking its rows."""

import os
from collections import Counter
from pathlib import Path

from pairwright.annotate.project import Project
from pairwright.annotate.sheet import Cell, Filled, cell_key
from pairwright.annotate.sources.pairs import pair_label
from pairwright.annotate.task import NO_ANSWER, Item
from pairwright.annotate.workbook import DISPUTED, SHEET_ID, WORDS, text_cells
from pairwright.core.errors import InputError, suggest
from pairwright.core.text import canonical, letters
from pairwright.tables.columns import Columns
from pairwright.tables.ids import KnownIds
from pairwright.tables.reader import Source, open_table
from pairwright.tables.results import ANNOTATION_SHEET
from pairwright.tables.table import cell_text

_LETTERS_CHECKED = 100


def read_sheet(project: Project, source: Source, encoding: str | None) -> list[Filled]:
    """Its rows may have been sorted, filtered or deleted, or pasted together from several sheets."""
    table = open_table(source, Columns(encoding=encoding, header=True, label="label"))
    if lacking := [column for column in ANNOTATION_SHEET.always if column not in table.columns]:
        raise InputError(
            f"{table.name} has no column '{lacking[0]}'. --import takes a sheet that --excel wrote."
        )
    file = str(Path(source).resolve()) if isinstance(source, str | os.PathLike) else table.name
    keys, settles = _keys_by_name(project), DISPUTED in table.columns
    sheets: dict[str, Filled] = {}
    for number, cells in table.rows():
        columns = (*ANNOTATION_SHEET.all, SHEET_ID)
        row = {column: cell_text(table.name, number, cells, column) for column in columns if column in cells}
        typed, note, name = (row.get(column, "") for column in ("label", "note", "annotator"))
        place = f"{table.name}, row {number}"
        if fault := _fault(project, row):
            if typed or note:
                raise InputError(f"{place}: {fault}")
            continue
        id_ = row.get(SHEET_ID) or ("conflicts" if settles else "labels")  # Version 1 wrote no id.
        filled = sheets.setdefault(id_, Filled(id_, file, settles, {}))
        key = cell_key(row["item"], name)
        cell = Cell(_label(project, keys, filled, key, typed, place) if typed else None, note, typed)
        earlier = filled.cells.get(key, Cell())
        if None not in (earlier.label, cell.label) and earlier.label != cell.label:
            raise InputError(f"{place}: an earlier row gives the same item another label.")
        filled.cells[key] = earlier if earlier.typed or not (typed or note) else cell
    return list(sheets.values())


def _fault(project: Project, row: dict[str, str]) -> str | None:
    if (item := project.items.get(row.get("item", ""))) is None:
        return f"this row is not one of those in {project.store.folder}."
    layouts = [item, *(item.model_copy(update={"fields": fields}) for fields in item.earlier_fields)]
    if all(edited := [_edited_column(each, row) for each in layouts]):
        return (
            f"'{edited[0]}' is not the text that was written there. Was it edited, or was the sheet sorted "
            "without its hidden first column?"
        )
    return None if row.get("annotator") else "'annotator' is empty."


def _edited_column(item: Item, row: dict[str, str]) -> str | None:
    for column, runs in text_cells(item).items():
        written = letters("".join(piece for piece, _ in runs))
        if column in row and letters(row[column])[:_LETTERS_CHECKED] != written[:_LETTERS_CHECKED]:
            return column
    return None


def _label(
    project: Project, keys: dict[str, str], filled: Filled, key: str, typed: str, place: str
) -> str | None:
    """A cell that was imported keeps its meaning, even if its key has left the catalogue since."""
    if (sheet := project.sheets.get(filled.id)) and (known := sheet.counted.get(key, Cell())).typed == typed:
        return known.label
    return (
        _key(keys, typed, place) if project.task.kind == "queries" else pair_label(project.task, typed, place)
    )


def _keys_by_name(project: Project) -> dict[str, str]:
    """A query's label may be a key, its title, or an entry's text that no other key has."""
    entries = project.task.entries
    texts = {(canonical(text), each.key) for each in entries for text in (*each.texts, each.key)}
    counts = Counter(text for text, _ in texts)
    return (
        {text: key for text, key in texts if counts[text] == 1}
        | {canonical(words[NO_ANSWER]): NO_ANSWER for words in WORDS.values()}
        | {each.title: each.key for each in entries}
        | {each.key: each.key for each in entries}
    )


def _key(keys: dict[str, str], cell: str, place: str) -> str:
    key = keys.get(cell, keys.get(canonical(cell)))
    if key is None and len(fitting := KnownIds(keys.values()).fitting(cell)) == 1:
        return fitting[0]
    if key is None:
        hint = suggest(cell, filter(None, set(keys.values())))
        advice = (
            hint if hint.endswith("?") else "Copy an option from the sheet 'catalogue', or write 'no answer'."
        )
        raise InputError(f"{place}: the catalogue has no '{cell[:40]}'. {advice}")
    return key
