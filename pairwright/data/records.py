"""Formats whose rows carry their own names: JSON, JSON Lines, Parquet and Hugging Face datasets."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from pairwright.core.errors import InputError, first_line
from pairwright.data.table import Row, Table, open_bytes, open_text, read_lines

_HF_SOURCE = re.compile(r"hf:(?P<path>.+):(?P<split>[^:]+|[^:]+\[[^]]*\])")
_HALF_A_CHARACTER = re.compile(r"\\u[dD][89a-fA-F]")

Values = Callable[[], Iterator[tuple[int, Any]]]


def json_table(path: Path, encoding: str) -> Table:
    values = (
        _document(path, encoding) if _is_one_document(path, encoding) else partial(_lines, path, encoding)
    )

    def rows() -> Iterator[tuple[int, Row]]:
        for number, value in values():
            if isinstance(value, list) and len(value) in (2, 3):
                value = dict(zip(("text_a", "text_b", "label"), value, strict=False))
            if not isinstance(value, dict):
                raise InputError(f"{path}, row {number}: expected a JSON object with the two texts.")
            yield number, value

    columns = list({key: None for _, row in rows() for key in row})
    if not columns:
        raise InputError(f"{path} is empty.")
    return Table(str(path), columns, rows)


def _is_one_document(path: Path, encoding: str) -> bool:
    """The extension does not tell: JSON Lines are often named .json."""
    with open_text(path, encoding) as text:
        start = text.read(4096).lstrip("\ufeff \t\r\n")
    return bool(re.match(r'\[\s*[\[{\]]|\{\s*\n|\{\s*"[^"]*"\s*:\s*\[\s*\{', start))


def _parse(text: str, path: Path, first_line_number: int) -> Any:
    try:
        value = json.loads(text)
        if _HALF_A_CHARACTER.search(text):
            json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        number = first_line_number + error.lineno - 1
        raise InputError(f"{path}, row {number}: not valid JSON ({error.msg}).") from None
    except UnicodeEncodeError as error:
        near = ascii(error.object[max(error.start - 20, 0) : error.end])
        raise InputError(f"{path}, row {first_line_number}: a character is cut in half, at {near}.") from None
    return value


def _lines(path: Path, encoding: str) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(read_lines(path, encoding), 1):
        if content := line.strip():
            yield number, _parse(content, path, number)


def _document(path: Path, encoding: str) -> Values:
    with open_text(path, encoding) as text:
        document = _parse(text.read().removeprefix("\ufeff"), path, 1)
    if isinstance(document, dict):
        lists = [value for value in document.values() if isinstance(value, list)]
        if len(lists) > 1:
            raise InputError(f"{path} holds {len(lists)} lists. Save the one with the pairs on its own.")
        document = lists[0] if lists else [document]
    return lambda: enumerate(document, 1)


def parquet_table(path: Path) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def read(what: Callable[[Any], Iterator[Any]]) -> Iterator[Any]:
        with open_bytes(path) as stream:
            try:
                yield from what(pq.ParquetFile(stream))
            except pa.ArrowException as error:
                raise InputError(f"{path} is not a readable Parquet file: {first_line(error)}") from error

    def rows(file: Any) -> Iterator[tuple[int, Row]]:
        return enumerate((row for batch in file.iter_batches(4096) for row in batch.to_pylist()), 1)

    return Table(str(path), list(read(lambda file: iter(file.schema_arrow.names))), partial(read, rows))


def hub_table(source: str) -> Table:
    """`hf:NAME/CONFIG:SPLIT`. NAME is `owner/name`, a bare name or a folder; CONFIG may be left out."""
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
    # Two classes are a binary label. More are only meaningful by name.
    features = dataset.features.items()
    class_names = {column: kind.names for column, kind in features if len(getattr(kind, "names", ())) > 2}
    for column, kind in features:
        if getattr(kind, "names", None) == ["entailment", "not_entailment"]:  # Here 0 is the match.
            class_names[column] = kind.names

    def rows() -> Iterator[tuple[int, Row]]:
        for number, row in enumerate(dataset, 1):
            named = {key: names[row[key]] if row[key] >= 0 else None for key, names in class_names.items()}
            yield number, row | named

    return Table(source, list(dataset.column_names), rows)
