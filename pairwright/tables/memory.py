"""DataFrames, Arrow tables, data sets and lists as tables. No library is imported to recognise them."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pairwright.core.errors import InputError, first_line
from pairwright.core.installation import require
from pairwright.core.pair import Pair, Record, has_grades
from pairwright.core.records import JOINED_BY, Field, field_names, fields_of, right_names
from pairwright.tables.columns import SideColumns, listing
from pairwright.tables.labels import NO_LABEL
from pairwright.tables.table import (
    FEWEST_ROWS_IN_BULK,
    Row,
    RowNumber,
    RowsInBulk,
    Table,
    cell_text,
    distinct_names,
)
from pairwright.tables.twins import find_twins

if TYPE_CHECKING:
    from pairwright.tables.blocks import Block

_KINDS = {
    ("pandas", "DataFrame"): "DataFrame",
    ("polars", "DataFrame"): "DataFrame",
    ("pandas", "Series"): "Series",
    ("polars", "Series"): "Series",
    ("pyarrow", "Table"): "Arrow table",
    ("pyarrow", "RecordBatch"): "Arrow table",
    ("datasets", "Dataset"): "Dataset",
}
_ROWS_AT_ONCE = 4096
_HF_SOURCE = re.compile(r"hf:(?P<path>.+):(?P<split>[^:]+|[^:]+\[[^]]*\])")


def _is_a(value: object, library: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), name, ()))


def frame_kind(value: object) -> str | None:
    """What messages call it. None for anything but a frame, a series, an Arrow table or a data set."""
    return next((kind for key, kind in _KINDS.items() if _is_a(value, *key)), None)


def plain_value(value: Any) -> Any:
    """As a Python value, with None for each way to write a missing one."""
    if value is None or type(value) in (str, int):
        return value
    if isinstance(value, np.floating):
        value = float(str(value))  # So that 0.1 in 32 bits stays 0.1.
    elif isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    elif isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    elif _is_a(value, "pyarrow", "Scalar"):
        value = value.as_py()
    return None if value is getattr(sys.modules.get("pandas"), "NA", None) or value != value else value


def pair_of(a: Any, b: Any, label: Any = None, *, fields: Sequence[Field] = (), number: int = 0) -> Pair:
    """A side is a text, which stays as it is, or a mapping, which becomes a record of `fields`."""

    def side(given: Any, *, right: bool) -> tuple[str, Record | None]:
        given = given.to_dict() if _is_a(given, "pandas", "Series") else given
        if not isinstance(given, Mapping):
            value = plain_value(given)
            return value if type(value) is str else cell_text(
                "the list", number, {"text": value}, "text"
            ), None
        row = {str(key): plain_value(value) for key, value in given.items()}
        keys = {each.left: keys_of(each, row, right=right) for each in fields or map(Field.named, row)}
        if row and not any(keys.values()):
            wanted = listing(field_names(fields))
            raise InputError(f"A record has {listing(list(row))}, and none of the fields {wanted}.")
        return SideColumns(record=keys).read("the list", number, row) if keys else ("", {})

    (text_a, record_a), (text_b, record_b) = side(a, right=False), side(b, right=True)
    return Pair(text_a, text_b, label, record_a=record_a, record_b=record_b, right_names=right_names(fields))


def keys_of(field: Field, record: Row, *, right: bool) -> list[str]:
    """A record may lack a field, or some of the parts that `+` joins."""
    for name in (field.right, field.left) if right else (field.left,):
        if keys := [name] if name in record else [part for part in name.split(JOINED_BY) if part in record]:
            return keys
    return []


def memory_table(source: Any, role: str = "") -> Table:
    """`role`, such as "dev", becomes part of its name."""
    kind = frame_kind(source)
    name = " ".join(filter(None, ["the", role, kind or ("dict" if isinstance(source, Mapping) else "list")]))
    if kind == "Dataset":
        table = _dataset_table(name, source, first=0)
    elif kind == "Series":
        index = getattr(source, "index", None)
        column = "text" if source.name in (None, "") else str(source.name)
        table = _list_table(name, source.to_list(), column, index)
    elif _is_a(source, "pandas", "DataFrame"):
        table = _pandas_table(name, source)
    elif kind:
        table = _arrow_table(name, _polars_to_arrow(source) if kind == "DataFrame" else source)
    elif isinstance(source, Mapping):
        table = _list_table(name, _rows_of_columns(name, source))
    elif isinstance(source, Iterable) and not isinstance(source, bytes):
        table = _list_table(name, list(source))
    else:
        raise InputError(
            f"Cannot read a value of the type {type(source).__name__}. Give a file, a DataFrame or a list."
        )
    return replace(table, in_memory=True)


def _numbers(index: Any, count: int) -> Iterable[RowNumber]:
    if index is None:
        return range(count)
    return (repr(label) if isinstance(label, str) else str(label) for label in index)


def _pandas_table(name: str, frame: Any) -> Table:
    names = ("_".join(map(str, each)) if isinstance(each, tuple) else str(each) for each in frame.columns)
    columns = distinct_names(names)

    def values(column: Any) -> Iterator[Any]:
        is_narrow = str(column.dtype) in ("float16", "float32")
        return map(plain_value, column.to_numpy() if is_narrow else column.tolist())

    def cells() -> Iterator[Row]:
        for start in range(0, len(frame), _ROWS_AT_ONCE):
            part = frame.iloc[start : start + _ROWS_AT_ONCE]
            for row in zip(*(values(column) for _, column in part.items()), strict=True):
                yield dict(zip(columns, row, strict=True))

    def rows() -> Iterator[tuple[RowNumber, Row]]:
        return zip(_numbers(frame.index, len(frame)), cells(), strict=False)

    def blocks() -> Iterator["Block"]:
        from pairwright.tables.blocks import Block, as_column

        numbers = frame.index if frame.index.dtype.kind == "i" else list(_numbers(frame.index, len(frame)))
        given = (
            each if str(each.dtype) in ("str", "string") else list(values(each)) for _, each in frame.items()
        )
        cells = dict(zip(columns, map(as_column, given), strict=True))
        yield Block(name, numbers, cells)

    reader = rows if len(frame) < FEWEST_ROWS_IN_BULK else RowsInBulk(rows, blocks)
    return Table(name, columns, reader, index=frame.index, to_pandas=lambda: frame)


def _polars_to_arrow(frame: Any) -> Any:
    """Arrow has no integers of 128 bits, so they become text."""
    return frame.cast(
        {name: str for name, kind in frame.schema.items() if str(kind).endswith("Int128")}
    ).to_arrow()


def _arrow_table(name: str, given: Any) -> Table:
    columns = distinct_names(given.schema.names)
    table = given if columns == given.schema.names else given.rename_columns(columns)

    def rows() -> Iterator[tuple[int, Row]]:
        parts = (table.slice(start, _ROWS_AT_ONCE) for start in range(0, len(table), _ROWS_AT_ONCE))
        return enumerate(row for part in parts for row in part.to_pylist())

    def blocks() -> Iterator["Block"]:
        from pairwright.tables.blocks import Block

        yield Block.of_arrow(name, table, first=0)

    reader = rows if len(table) < FEWEST_ROWS_IN_BULK else RowsInBulk(rows, blocks)
    return Table(name, columns, reader, to_pandas=lambda: _arrow_to_pandas(table))


def _arrow_to_pandas(table: Any) -> Any:
    """Left to itself, pyarrow turns integers beside a null into floats, and a long id loses digits."""
    import pandas
    import pyarrow as pa

    # Without `ignore_metadata`, a stored pandas index would leave the columns.
    frame = table.to_pandas(ignore_metadata=True, integer_object_nulls=True)
    for name, column in zip(table.schema.names, table.columns, strict=True):
        if pa.types.is_integer(column.type) and column.null_count:
            values = column.fill_null(0).to_numpy()
            frame[name] = pandas.arrays.IntegerArray(values.copy(), frame[name].isna().to_numpy(copy=True))
    return frame


def _rows_of_columns(name: str, columns: Mapping[Any, Any]) -> list[Row]:
    if any(frame_kind(each) == "Dataset" for each in columns.values()):
        raise InputError(f"Choose one split of the data set: {', '.join(map(str, columns))}.")
    lengths = {
        None if isinstance(each, str) or not hasattr(each, "__len__") else len(each)
        for each in columns.values()
    }
    if None in lengths or len(lengths) > 1:
        raise InputError(f"{name}: each value must be a column, and all must have the same length.")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _list_table(name: str, items: Sequence[Any], text_column: str = "text", index: Any = None) -> Table:
    numbers = list(_numbers(index, len(items)))
    items = [pair_of(*item, number=n) if _holds_records(item) else item for n, item in enumerate(items)]
    pairs = [item for item in items if isinstance(item, Pair)]
    # Pairs among which some are plain texts are read from their texts.
    fields = (
        fields_of(pairs) if len(pairs) == len(items) and all(p.record_a and p.record_b for p in pairs) else []
    )
    rows = [_row(f"{name}, row {n}", item, text_column) for n, item in zip(numbers, items, strict=True)]
    for field in fields:
        left, right = (
            find_twins(list(pairs[0].fields), field) or [(f"{field.left}_left", f"{field.left}_right")]
        )[0]
        for row, pair in zip(rows, pairs, strict=True):
            row[left], row[right] = (
                (record or {}).get(field.left, "") for record in (pair.record_a, pair.record_b)
            )
    columns = list({column: None for row in rows for column in row}) or [text_column]
    table = Table(name, columns, lambda: zip(numbers, rows, strict=True), index=index, fields=tuple(fields))
    return replace(table, graded=has_grades(pairs))


def _holds_records(item: Any) -> bool:
    return (
        isinstance(item, tuple | list)
        and len(item) in (2, 3)
        and any(isinstance(each, Mapping) for each in item)
    )


def _row(place: str, item: Any, text_column: str) -> Row:
    item = item if isinstance(item, Mapping | Pair) else plain_value(item)
    if isinstance(item, Pair):
        known = {
            "label": item.label,
            "group": item.group,
            "sample_weight": None if item.weight == 1 else item.weight,
        }
        texts = {"text_a": item.text_a, "text_b": item.text_b}
        item = {**item.fields, **texts, **{key: value for key, value in known.items() if value is not None}}
    elif isinstance(item, tuple | list):
        if len(item) not in (2, 3):
            raise InputError(f"{place} has {len(item)} values. Give two texts, and optionally a label.")
        item = dict(zip(("text_a", "text_b", "label"), item, strict=False))
    elif not isinstance(item, Mapping):
        return {} if item is None else {text_column: item}
    return {str(key): plain_value(value) for key, value in item.items()}


def names_a_hub_set(source: object) -> bool:
    return isinstance(source, str) and source.startswith("hf:")


def hub_table(source: str) -> Table:
    """`hf:NAME/CONFIG:SPLIT`. NAME is `owner/name`, a bare name or a folder; CONFIG may be left out."""
    require(source, "datasets")
    import datasets

    parts = _HF_SOURCE.fullmatch(source)
    if not parts:
        raise InputError(f"{source}: write hf:NAME/CONFIG:SPLIT, as in hf:nyu-mll/glue/mrpc:validation.")
    name, _, config = parts["path"].rpartition("/")
    # `a/b` is either an owner's data set, or a bare name with its configuration.
    readings = [(parts["path"], None), (name, config)]
    if Path(parts["path"]).is_dir() or not name:
        del readings[1]
    elif "/" in name or Path(name).is_dir():
        del readings[0]
    faults = []
    for reading in readings:
        try:
            dataset = datasets.load_dataset(*reading, split=parts["split"])
            break
        except (OSError, ValueError, RuntimeError, datasets.exceptions.DatasetsError) as error:
            faults.append(first_line(error))
    else:
        raise InputError(f"Cannot load {source}: {faults[0]}")
    return _dataset_table(source, dataset, first=1)


def _dataset_table(name: str, dataset: Any, *, first: int) -> Table:
    """`first` is the number of the first row."""
    # Two classes are a binary label. More are only meaningful by name.
    features = dataset.features.items()
    class_names = {column: kind.names for column, kind in features if len(getattr(kind, "names", ())) > 2}
    coded = [column for column, kind in features if hasattr(kind, "names")]
    for column, kind in features:
        if getattr(kind, "names", None) == ["entailment", "not_entailment"]:  # Here 0 is the match.
            class_names[column] = kind.names

    def rows() -> Iterator[tuple[int, Row]]:
        for number, row in enumerate(dataset.with_format(None), first):
            named = {key: names[row[key]] for key, names in class_names.items() if row[key] is not None}
            yield number, row | named | {key: NO_LABEL for key in coded if row[key] == -1}

    return Table(name, list(dataset.column_names), rows)
