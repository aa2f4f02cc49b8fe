"""Rows, held column by column. A column of texts is an Arrow array, and any other is a list."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, zip_longest
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pairwright.core.text import is_blank
from pairwright.core.threads import slices
from pairwright.tables.table import Row, RowNumber, clean_text, field_value

Texts = Any
"""An Arrow array of `large_string`."""
Column = Any
"""A list, or an Arrow array, in which a null is a missing cell."""

TEXT = pa.large_string()
_ROWS_AT_ONCE = 4096
_VISIBLE = "!-~À-ÿ一-鿿、-〠！-～"
_MAY_BE_UNCLEAN = f"^ | $|[^ {_VISIBLE}]"


class Block:
    def __init__(self, name: str, numbers: Any, cells: dict[str, Column]) -> None:
        """`numbers` has a `RowNumber` for each row."""
        self.name, self.numbers, self.cells = name, numbers, cells
        self._texts: dict[str, Texts] = {}

    @classmethod
    def of_rows(cls, name: str, columns: Sequence[str], rows: Sequence[tuple[RowNumber, Row]]) -> Self:
        cells = {column: as_column([row.get(column) for _, row in rows]) for column in columns}
        return cls(name, [number for number, _ in rows], cells)

    @classmethod
    def of_arrow(cls, name: str, table: Any, first: int) -> Self:
        def column(cells: Any) -> Column:
            is_text = pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)
            return as_column(cells if is_text else cells.to_pylist())

        cells = dict(zip(table.schema.names, map(column, table.columns), strict=True))
        return cls(name, np.arange(first, first + len(table)), cells)

    def __len__(self) -> int:
        return len(self.numbers)

    def row(self, index: int) -> tuple[RowNumber, Row]:
        row = {
            name: each[index] if isinstance(each, list) else each[index].as_py()
            for name, each in self.cells.items()
        }
        return self.numbers[index], row

    def rows(self) -> Iterator[tuple[RowNumber, Row]]:
        for part in slices(len(self), _ROWS_AT_ONCE):
            columns = [as_list(each[part]) for each in self.cells.values()]
            rows = (dict(zip(self.cells, row, strict=True)) for row in zip(*columns, strict=True))
            yield from zip(as_list(self.numbers[part]), rows, strict=True)

    def texts(self, column: str, read: Callable[..., str] = field_value) -> Texts:
        """The `field_value` of each row, or its `cell_text`."""
        if column not in self._texts:
            if isinstance(cells := self.cells[column], list):
                rows = zip(self.numbers, cells, strict=True)
                found = as_texts([read(self.name, number, {column: cell}, column) for number, cell in rows])
            else:
                found = rewritten(
                    cells.fill_null(""), _MAY_BE_UNCLEAN, lambda t: "" if is_blank(t) else clean_text(t)
                )
            self._texts[column] = found
        return self._texts[column]

    def taken(self, rows: NDArray[np.int64]) -> dict[str, Column]:
        """The cells of these rows. The row -1 has none."""
        places = pa.array(rows, mask=rows < 0)
        return {
            name: [each[row] if row >= 0 else None for row in rows.tolist()]
            if isinstance(each, list)
            else each.take(places)
            for name, each in self.cells.items()
        }


def joined(blocks: Sequence[Block]) -> Block:
    def column(parts: list[Column]) -> Column:
        if any(isinstance(each, list) for each in parts):
            return list(chain.from_iterable(map(as_list, parts)))
        return pa.concat_arrays(parts)

    if len(blocks) == 1:
        return blocks[0]
    cells = {name: column([each.cells[name] for each in blocks]) for name in blocks[0].cells}
    return Block(blocks[0].name, np.concatenate([each.numbers for each in blocks]), cells)


def as_column(cells: Any) -> Column:
    """From a list, or from a pandas or Arrow column of texts."""
    if isinstance(cells, list):
        return as_texts(cells) if set(map(type, cells)) <= {str, type(None)} else cells
    texts = (cells if isinstance(cells, pa.ChunkedArray | pa.Array) else pa.array(cells)).cast(TEXT)
    return texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts


def as_texts(texts: Iterable[str | None]) -> Texts:
    return pa.array(texts if isinstance(texts, list) else list(texts), TEXT)


def as_numbers(numbers: NDArray[Any], missing: NDArray[np.bool_] | None = None) -> Column:
    """NaN is missing too."""
    return pa.array(numbers, mask=np.isnan(numbers) if missing is None else missing)


def as_list(cells: Any) -> list[Any]:
    return cells if isinstance(cells, list) else cells.tolist()


def matching(texts: Texts, pattern: str) -> NDArray[np.bool_]:
    """Whether each has the pattern, which is in RE2's syntax."""
    return pc.match_substring_regex(texts, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def is_filled(texts: Texts) -> NDArray[np.bool_]:
    return pc.binary_length(texts).to_numpy() > 0


def rewritten(texts: Texts, pattern: str, function: Callable[[str], str]) -> Texts:
    """Python sees only the texts that have `pattern`. So that must find all that `function` would change."""
    if not (chosen := matching(texts, pattern)).any():
        return texts
    return pc.replace_with_mask(texts, chosen, as_texts(map(function, texts.filter(chosen).to_pylist())))


def encoded(values: Any) -> tuple[NDArray[np.int32], Any]:
    """A code for each value, and the distinct values that the codes name, in order of appearance."""
    found = pc.dictionary_encode(values)
    return found.indices.to_numpy(), found.dictionary


def combined(columns: Sequence[NDArray[Any]]) -> NDArray[np.int32]:
    """One code for each distinct row of codes, in order of appearance."""
    rows = np.zeros(len(columns[0]), dtype=np.int64)
    for codes in columns:
        if (int(rows.max()) + 1) * (size := int(codes.max()) + 1) >= 2**63:
            rows = encoded(rows)[0].astype(np.int64)
        rows = rows * size + codes
    return encoded(rows)[0]


def joined_texts(columns: Sequence[Texts], separator: str, prefixes: Sequence[str] = ()) -> Texts:
    """Each row's texts, without the empty ones. A column's prefix stands before each of its texts."""

    def where(chosen: NDArray[np.bool_], text: str) -> Texts:
        return pc.if_else(chosen, pa.scalar(text, TEXT), pa.scalar("", TEXT))

    if len(columns) == 1 and not prefixes:
        return columns[0]
    parts, has_begun = [], np.zeros(len(columns[0]), dtype=bool)
    for texts, prefix in zip_longest(columns, prefixes, fillvalue=""):
        filled = is_filled(texts)
        parts += [where(filled & has_begun, separator), where(filled, prefix), texts]
        has_begun = has_begun | filled
    return pc.binary_join_element_wise(*parts, pa.scalar("", TEXT))


def first_repeat(texts: Texts) -> tuple[int, int] | None:
    """The places of the first text that comes again, unless it is empty."""
    codes, _ = encoded(texts)
    again = np.flatnonzero((codes[1:] <= np.maximum.accumulate(codes)[:-1]) & is_filled(texts)[1:]) + 1
    return (int(np.argmax(codes == codes[again[0]])), int(again[0])) if len(again) else None
